package gocmd

import "syscall"

// ownGroup lets a command be ended with its children, and ends it if assay is killed.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
