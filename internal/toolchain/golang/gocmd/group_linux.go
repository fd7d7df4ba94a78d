package gocmd

import "syscall"

// OwnGroup lets a command be ended with its children, and ends it if assay is killed.
func OwnGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
