//go:build !linux

package gocmd

import "syscall"

// OwnGroup lets a command be ended with its children.
func OwnGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
