package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// script is the system calls that lead from a fork of the helper to the
// command's program. The reaper takes the steps up to the fork, and the
// command's first process takes the rest.
type script struct {
	steps      []step
	cloneFlags uintptr
	newsPipe   uintptr
	// changesUser says that the first process must not share the helper's memory,
	// which the kernel would then close to its observer.
	changesUser bool
	stacks      stacks
	// pinned keeps in place what the steps' arguments point to.
	pinned runtime.Pinner

	// The kernel and the forked processes write here.
	pidfd, status int32
	fork          int
	said          news
}

type step struct {
	role role
	// purpose completes "cannot ...".
	purpose string
	call    uintptr
	args    [5]uintptr
}

type role uint8

const (
	roleNeeded role = iota
	roleOptional
	roleFilter
	roleFork
	roleExec
)

const (
	lastSignal    = 64
	signalSetSize = lastSignal / 8
)

func (s *script) add(r role, purpose string, call uintptr, args ...uintptr) {
	added := step{role: r, purpose: purpose, call: call}
	copy(added.args[:], args)
	s.steps = append(s.steps, added)
}

func pin[T any](s *script, value *T) uintptr {
	s.pinned.Pin(value)
	return uintptr(unsafe.Pointer(value))
}

func (s *script) text(text string) uintptr { return pin(s, &append([]byte(text), 0)[0]) }

func (s *script) explain(n news) error {
	failed, errno := s.steps[n.detail], syscall.Errno(n.value)
	return &failure{fmt.Sprintf("cannot %s: %v", failed.purpose, errno), errno, failed.role == roleExec}
}

func writeScript(j *job, l *layout, newsPipe int) (*script, error) {
	args, argsErr := syscall.SlicePtrFromStrings(j.Args)
	env, envErr := syscall.SlicePtrFromStrings(withPrivateFolders(j.Env, l.home, l.tmp))
	dir, dirErr := syscall.BytePtrFromString(cmp.Or(j.Dir, "/"))
	if cmp.Or(argsErr, envErr, dirErr) != nil {
		return nil, fmt.Errorf("cannot start %s: an argument, a variable or the folder holds a zero byte", j.Args[0])
	}
	s := &script{
		cloneFlags: unix.CLONE_FILES | unix.CLONE_PIDFD | uintptr(unix.SIGCHLD),
		newsPipe:   uintptr(newsPipe), steps: make([]step, 0, 2*lastSignal),
	}
	s.pinned.Pin(s)
	s.prepareReaper(j)
	s.add(roleFork, "fork", unix.SYS_CLONE)

	for standard, fd := range j.streams {
		// The helper's own standard input is /dev/null.
		if fd != standard {
			s.add(roleNeeded, "redirect a standard file", unix.SYS_DUP3, uintptr(fd), uintptr(standard))
		}
	}
	s.dropPrivileges(j)
	s.dieWithParent()
	s.add(roleNeeded, "enter "+j.Dir, unix.SYS_CHDIR, pin(s, dir))
	// All zeros is both the default action and the empty set.
	zeros := pin(s, new([4]uint64))
	for signal := uintptr(1); signal <= lastSignal; signal++ {
		s.add(roleOptional, "", unix.SYS_RT_SIGACTION, signal, zeros, 0, signalSetSize)
	}
	s.add(roleNeeded, "unblock signals", unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, zeros, 0, signalSetSize)
	s.add(roleExec, "start "+j.Args[0], unix.SYS_EXECVE, pin(s, args[0]), pin(s, &args[0]), pin(s, &env[0]))
	return s, nil
}

func (s *script) dieWithParent() {
	s.add(roleNeeded, "tie the command to the helper", unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
}

func (s *script) prepareReaper(j *job) {
	s.dieWithParent()
	s.add(roleNeeded, "start a session", unix.SYS_SETSID)
	if j.Terminal {
		s.add(roleNeeded, "take the terminal", unix.SYS_IOCTL, uintptr(j.streams[0]), unix.TIOCSCTTY)
	}
	if j.Isolated {
		s.cloneFlags |= unix.CLONE_NEWPID
		proc := s.text("proc")
		s.add(roleNeeded, "mount /proc", unix.SYS_MOUNT, proc, s.text("/proc"), proc, unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC)
	} else {
		s.add(roleNeeded, "adopt orphans", unix.SYS_PRCTL, unix.PR_SET_CHILD_SUBREAPER, 1)
	}
	if j.Server || j.Attended {
		return
	}
	if !capable(unix.CAP_SYS_ADMIN) {
		s.add(roleNeeded, "give up new privileges", unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	}
	// Without SPEC_ALLOW, older kernels slow a filtered process down with
	// mitigations that are meant for hostile code.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW |
		unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	s.add(roleFilter, "install the seccomp filter", unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, pin(s, filter()))
}

func (s *script) dropPrivileges(j *job) {
	root := os.Geteuid() == 0
	if !j.Isolated {
		if s.changesUser = j.Server && root; s.changesUser {
			s.add(roleOptional, "", unix.SYS_SETGROUPS)
			s.add(roleNeeded, "change the server's group", unix.SYS_SETGID, nobody)
			s.add(roleNeeded, "change the server's user", unix.SYS_SETUID, nobody)
		}
		return
	}
	var kept uint64
	if root {
		// Root regains at each exec whatever its bounding set holds.
		held := effectiveCapabilities()
		kept = held & rootCapabilities
		for capability := range uintptr(64) {
			if (held&^kept)&(1<<capability) != 0 {
				s.add(roleNeeded, "drop capabilities", unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability)
			}
		}
	}
	low, high := uint32(kept), uint32(kept>>32)
	s.add(roleNeeded, "drop capabilities", unix.SYS_CAPSET,
		pin(s, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}),
		pin(s, &[2]unix.CapUserData{{Effective: low, Permitted: low}, {Effective: high, Permitted: high}}))
}
