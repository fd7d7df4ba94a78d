package sandbox

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func unshare(namespaces int) error {
	if err := unix.Unshare(namespaces); err != nil {
		return fmt.Errorf("cannot make namespaces: %w", err)
	}
	return nil
}

// keptNetwork is a network and an IPC namespace that no command has used. It
// outlasts a cell, because many more commands write a file than open a socket.
type keptNetwork struct {
	proc       int
	namespaces descriptors
}

func (k *keptNetwork) close() { k.namespaces.close() }

// enter moves the calling thread to those namespaces, which it makes if there are none.
func (k *keptNetwork) enter() error {
	if len(k.namespaces) == 2 && unix.Setns(k.namespaces[0], unix.CLONE_NEWNET) == nil && unix.Setns(k.namespaces[1], unix.CLONE_NEWIPC) == nil {
		return nil
	}
	k.close()
	if err := unshare(unix.CLONE_NEWNET | unix.CLONE_NEWIPC); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("cannot raise the loopback interface: %w", err)
	}
	for _, name := range []string{"net", "ipc"} {
		// Without both, the next command gets new ones.
		_, _ = k.namespaces.keep(unix.Openat(k.proc, "thread-self/ns/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0))
	}
	return nil
}
