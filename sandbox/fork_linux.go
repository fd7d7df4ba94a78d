package sandbox

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The functions here run in forks of the helper, which have one thread and no
// working Go runtime, and may share its memory. They must not allocate, grow
// the stack, store a pointer or call anything but each other and
// syscall.RawSyscall6. All that they need is prepared in a script.

// news is what the forked processes tell the helper, in one atomic write.
type news struct{ kind, value, detail int32 }

const (
	newsListener = iota // value is the filter's listener
	newsFailed          // value is the errno, detail the index of the step
	newsEnded           // value is the wait status, detail says if any process is left
)

// beReaper is the life of the parent of the command's first process. It is pid 1
// if there is a pid namespace, and has every signal blocked. It shares the
// helper's descriptors: that is how the helper gets the filter's listener.
//
//go:nosplit
//go:norace
//go:nocheckptr
func beReaper(s *script) {
	s.fork = takeSteps(s, 0)
	first, errno := forkFirst(s)
	if errno != 0 {
		tell(s, newsFailed, int32(errno), int32(s.fork))
		exit()
	}
	reap(s, first)
}

// beFirst leads to the command's program.
//
//go:nosplit
//go:norace
func beFirst(s *script) {
	takeSteps(s, s.fork+1)
	exit()
}

// takeSteps returns the place of the fork, if it comes to one.
//
//go:nosplit
//go:norace
//go:nocheckptr
func takeSteps(s *script, from int) int {
	for i := range s.steps {
		step := &s.steps[i]
		if i < from {
			continue
		} else if step.role == roleFork {
			return i
		}
		result, _, errno := syscall.RawSyscall6(step.call, step.args[0], step.args[1], step.args[2], step.args[3], step.args[4], 0)
		if errno == unix.EINVAL && step.role == roleFilter {
			// Before Linux 5.19, a signal makes the observer hear a call twice.
			flags := step.args[1] &^ unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
			result, _, errno = syscall.RawSyscall6(step.call, step.args[0], flags, step.args[2], 0, 0, 0)
		}
		if errno != 0 && step.role != roleOptional {
			tell(s, newsFailed, int32(errno), int32(i))
			exit()
		}
		if step.role == roleFilter {
			tell(s, newsListener, int32(result), 0)
		}
	}
	return len(s.steps)
}

// reap collects orphans until the first process ends. If any process is left,
// it stays to be their parent until the helper has counted them.
//
//go:nosplit
//go:norace
//go:nocheckptr
func reap(s *script, first uintptr) {
	const anyChild = ^uintptr(0)
	var pid uintptr
	var errno syscall.Errno
	for pid != first {
		pid, _, errno = syscall.RawSyscall6(unix.SYS_WAIT4, anyChild, uintptr(unsafe.Pointer(&s.status)), unix.WALL, 0, 0, 0)
		if errno == unix.ECHILD {
			exit()
		}
	}
	for pid != 0 && errno == 0 {
		pid, _, errno = syscall.RawSyscall6(unix.SYS_WAIT4, anyChild, 0, unix.WALL|unix.WNOHANG, 0, 0, 0)
	}
	if errno != 0 {
		tell(s, newsEnded, s.status, 0)
		exit()
	}
	tell(s, newsEnded, s.status, 1)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, 0, 0, 0, 0, 0, 0)
	}
}

//go:nosplit
//go:norace
//go:nocheckptr
func tell(s *script, kind, value, detail int32) {
	s.said = news{kind, value, detail}
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, s.newsPipe, uintptr(unsafe.Pointer(&s.said)), unsafe.Sizeof(s.said), 0, 0, 0)
}

//go:nosplit
//go:norace
func exit() {
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 127, 0, 0, 0, 0, 0)
	}
}
