//go:build !linux

package gocmd

import "syscall"

// ownGroup lets a command be ended with its children.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
