package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// refuse is a filter rule: the call fails if its argument has a bit of mask,
// or always if mask is zero.
func refuse(call, argument, mask uint32, errno unix.Errno) []unix.SockFilter {
	test := jump(unix.BPF_JSET, mask, 0, 1)
	if mask == 0 {
		test = jump(unix.BPF_JGE, 0, 0, 1)
	}
	return []unix.SockFilter{
		load(offsetNumber), jump(unix.BPF_JEQ, call, 0, 3), load(16 + 8*argument), test,
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
	}
}

func restrict(rules ...[]unix.SockFilter) error {
	program := append(slices.Concat(rules...), verdict(false))
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		return errno
	}
	return nil
}

// machines make the calling thread, and what it then runs, like another machine.
var machines = map[string]func() error{
	"container": func() error {
		return restrict(refuse(unix.SYS_UNSHARE, 0, 0, unix.EPERM), refuse(unix.SYS_CLONE, 0, unix.CLONE_NEWUSER, unix.EPERM),
			refuse(unix.SYS_CLONE3, 0, 0, unix.ENOSYS), refuse(unix.SYS_PIDFD_GETFD, 0, 0, unix.EPERM))
	},
	"old kernel": func() error {
		return restrict(refuse(unix.SYS_SECCOMP, 1, unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, unix.EINVAL),
			refuse(unix.SYS_SETXATTR, 0, 0, unix.ENOTSUP))
	},
	"no observer": func() error { return restrict(refuse(unix.SYS_PROCESS_VM_READV, 0, 0, unix.EPERM)) },
	"nobody": func() error {
		return errors.Join(syscall.Setgroups(nil), syscall.Setgid(nobody), syscall.Setuid(nobody))
	},
	"root that cannot mount": func() error { return unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_SYS_ADMIN, 0, 0, 0) },
	"few files": func() error {
		var limit syscall.Rlimit
		err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
		limit.Cur = 300
		return errors.Join(err, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	},
}

const nestedVariable = "SANDBOX_TEST_NESTED"

func init() {
	acts["on"] = func(args []string) error {
		runtime.LockOSThread()
		if err := machines[args[0]](); err != nil {
			return err
		}
		return syscall.Exec(self(), append([]string{self()}, args[1:]...), os.Environ())
	}
}

// on runs a copy of the test binary that any user may read, on a machine.
func on(t *testing.T, machine string, args ...string) string {
	t.Helper()
	if os.Getenv(nestedVariable) != "" {
		t.Skip("this is already a repeated run")
	}
	folder := must(os.MkdirTemp("/tmp", ""))
	t.Cleanup(func() { removeTree(folder) })
	check(t, errors.Join(os.Chmod(folder, 0o777), os.WriteFile(folder+"/test", must(os.ReadFile(self())), 0o755)))
	var output []byte
	err := retryBusy(func() (err error) {
		command := exec.Command(folder+"/test", append([]string{actFlag, "on", machine}, args...)...)
		command.Dir = folder
		command.Env = append(os.Environ(), nestedVariable+"=1", "TMPDIR=/tmp", "GOCOVERDIR="+folder)
		if args[0] == actFlag {
			command.Env = append(command.Env, "TMPDIR="+folder)
		}
		output, err = command.CombinedOutput()
		return err
	})
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return string(output)
}

func TestOnOtherMachines(t *testing.T) {
	for _, m := range []struct {
		name, tests string
		needsRoot   bool
	}{
		{"nobody", ".", true},
		{"root that cannot mount", "Privileges|CopyOnWrite|Server$|Endpoints|KeptSandboxFits", true},
		{"container", "((Own|Host)Servers|Datagrams|Tree|Watch)/observed", false},
		{"old kernel", "Ending|ProgramAndLoader", false},
		{"few files", "ProcessState", false},
	} {
		t.Run(m.name, func(t *testing.T) {
			if m.needsRoot && os.Geteuid() != 0 {
				t.Skip("only root can become this")
			}
			on(t, m.name, "-test.run="+m.tests)
		})
	}
}

func TestLevelFalls(t *testing.T) {
	newFixture(t, Observed)
	for machine, want := range map[string]string{
		"container": "observed namespaces are not available", "no observer": "none reads cannot be observed",
	} {
		if got := on(t, machine, actFlag, "level"); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q", machine, got)
		}
	}
}

func init() {
	acts["mounts inside"] = func(args []string) error {
		workspace := args[1]
		box := must(Open(Namespaces, args[0]))
		// What this command leaves has no mount inside.
		must(box.Run(context.Background(), Command{Args: []string{"/bin/sh", "-c", ""}, Dir: workspace, Workspace: workspace}))
		err := errors.Join(unix.Mount("tmpfs", workspace+"/a/mounted", "tmpfs", 0, ""), os.WriteFile(workspace+"/a/mounted/f", []byte("1"), 0o644))
		if err != nil {
			return err
		}
		_, err = box.Run(context.Background(), Command{
			Args: []string{"/bin/sh", "-ec", "echo 2 >> a/mounted/f; echo 3 >> b/f; cat top a/mounted/f b/f"},
			Dir:  workspace, Workspace: workspace, Output: os.Stdout,
		})
		fmt.Printf("%s %s", must(os.ReadFile(workspace+"/a/mounted/f")), must(os.ReadFile(workspace+"/b/f")))
		return errors.Join(err, box.Close())
	}
}

func TestMountsInsideWorkspace(t *testing.T) {
	f := newFixture(t, Namespaces)
	f.write("a/mounted/", "b/f=b", "top=t")
	command := exec.Command(self(), actFlag, "mounts inside", tempDir(t), f.workspace)
	command.SysProcAttr = oneUser.attributes()
	command.SysProcAttr.Cloneflags |= unix.CLONE_NEWNS
	if output, err := command.CombinedOutput(); err != nil || string(output) != "t12\nb3\n1 b" {
		t.Errorf("%v: %q", err, output)
	}
}
