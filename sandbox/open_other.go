//go:build !linux

package sandbox

import "syscall"

func takeOver() {}

func openBest(_ Level, scratch string) (*Sandbox, error) {
	return &Sandbox{level: None, reason: "isolation and observation need Linux", runner: plain{scratch}}, nil
}

// ownSession keeps the terminal and its signals from the command.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
