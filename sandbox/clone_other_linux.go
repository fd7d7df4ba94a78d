//go:build !amd64 || race

package sandbox

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// stacks is empty: each fork has a copy of the helper's memory, and of its stack.
type stacks struct{}

//go:nosplit
//go:norace
//go:nocheckptr
func forkReaper(s *script) (pid uintptr, errno syscall.Errno) {
	pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, s.cloneFlags, 0, uintptr(unsafe.Pointer(&s.pidfd)), 0, 0, 0)
	if errno == 0 && pid == 0 {
		beReaper(s)
	}
	return pid, errno
}

//go:nosplit
//go:norace
func forkFirst(s *script) (pid uintptr, errno syscall.Errno) {
	pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if errno == 0 && pid == 0 {
		beFirst(s)
	}
	return pid, errno
}
