//go:build !race

package sandbox

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Copying the helper's memory, and faulting it in again, costs more than all of
// a sandbox's mounts. So both forks share it, each on a stack of its own.
//
// A -race build must copy instead. Assembly reaches a Go function through a
// wrapper, which calls the detector in spite of go:norace. In a fork that shares
// memory, that corrupts the detector's state for the helper's thread.

// stackSize is ample: the linker allows a chain of nosplit calls under 1 KiB.
const stackSize = 4096

type stacks struct{ reaper, first [stackSize]byte }

// clone is the system call. The child calls beFirst or beReaper, on the stack
// that ends at top.
//
//go:noescape
func clone(flags, top uintptr, pidfd *int32, s *script, first bool) (pid uintptr, errno syscall.Errno)

func forkReaper(s *script) (pid uintptr, errno syscall.Errno) {
	return clone(s.cloneFlags|unix.CLONE_VM, uintptr(unsafe.Pointer(&s.stacks.reaper))+stackSize, &s.pidfd, s, false)
}

// forkFirst returns once the child has let go of the script.
//
//go:nosplit
//go:norace
//go:nocheckptr
func forkFirst(s *script) (pid uintptr, errno syscall.Errno) {
	flags := uintptr(unix.SIGCHLD)
	if !s.changesUser {
		flags |= unix.CLONE_VM | unix.CLONE_VFORK
	}
	return clone(flags, uintptr(unsafe.Pointer(&s.stacks.first))+stackSize, nil, s, true)
}

// The assembly calls these, which tools that read only Go cannot see.
var _ = [...]func(*script){beReaper, beFirst}
