package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// locked says whether any process still holds the lock on path. It follows a
// tree's processes whatever their ids are inside the sandbox.
func locked(path string) bool {
	file := must(os.Open(path))
	defer func() { _ = file.Close() }()
	return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}

// holdLock starts two processes that inherit a lock, one in a session of its own.
const holdLock = `exec 5>"$1"; flock 5; setsid sleep 600 & sleep 600 & `

func (f *fixture) lockHolder(then string) (c Command, lock string) {
	c = f.shell(holdLock + then)
	c.Shared = []string{tempDir(f)}
	lock = c.Shared[0] + "/lock"
	c.Args = append(c.Args, "sh", lock)
	return c, lock
}

func TestTreeEndsWithItsFirstProcess(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		c, lock := f.lockHolder("exit 0")
		if outcome, _ := f.run(c); outcome.Leaked != 2 || locked(lock) {
			f.Errorf("leaked %d, locked %v", outcome.Leaked, locked(lock))
		}
		if outcome, _ := f.run(f.shell("true & wait")); outcome.Leaked != 0 {
			f.Errorf("leaked %d", outcome.Leaked)
		}
	})
}

func TestTreeEndsOnCancel(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		c, lock := f.lockHolder("echo; wait")
		c.Output = onWrite(cancel)
		if _, err := f.box.Run(ctx, c); err == nil || locked(lock) {
			f.Errorf("error %v, locked %v", err, locked(lock))
		}
	})
}

func TestCommandKillsItsGroup(t *testing.T) {
	atLevels(t, allLevels, func(f *fixture) {
		if outcome, _ := f.try(f.shell("kill -KILL 0")); outcome.Signal != "SIGKILL" || outcome.TimedOut {
			f.Errorf("got %+v", outcome)
		}
		f.prints(f.shell("echo next"), "next")
	})
}

func init() {
	acts["caller"] = func(args []string) error {
		box := must(Open(Level(args[0]), args[1]))
		_, err := box.Run(context.Background(), Command{
			Args: []string{"/bin/sh", "-ec", holdLock + "echo started; wait", "sh", args[2] + "/lock"},
			Env:  []string{"PATH=/usr/bin:/bin"}, Shared: args[2:], Output: os.Stdout,
		})
		return err
	}
	acts["level"] = func([]string) error {
		box := must(Open(Namespaces, must(os.MkdirTemp("", ""))))
		fmt.Println(box.Level(), box.Reason())
		return box.Close()
	}
}

func TestTreeEndsWithItsCaller(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		scratch, shared := tempDir(f), tempDir(f)
		caller := exec.Command(self(), actFlag, "caller", string(f.box.Level()), scratch, shared)
		caller.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		output := must(caller.StdoutPipe())
		check(f, caller.Start())
		if line := must(bufio.NewReader(output).ReadString('\n')); line != "started\n" || !locked(shared+"/lock") {
			f.Errorf("got %q", line)
		}
		check(f, unix.Kill(-caller.Process.Pid, unix.SIGKILL))
		_ = caller.Wait()
		eventually(f, "the tree ends", func() bool { return !locked(shared + "/lock") })
		eventually(f, "the folders go", func() bool { return len(must(os.ReadDir(scratch))) == 0 })
	})
}

func TestDeadHelper(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		p := f.box.runner.(*pool)
		idle := func() *os.Process { return p.idle[p.users][0].process }
		check(f, idle().Kill())
		check(f, unix.Waitid(unix.P_PID, idle().Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
		f.prints(f.shell("echo replaced"), "replaced")

		busy := idle()
		c := f.shell("echo; exec sleep 600")
		c.Output = onWrite(func() { _ = busy.Kill() })
		if _, err := f.box.Run(f.Context(), c); err == nil {
			f.Error("the helper's death was not an error")
		}
		removeTree(f.scratch)
		check(f, os.Mkdir(f.scratch, 0o700))
	})
}

func TestNothingLeaksIntoTheCommand(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		f.prints(f.command(must(exec.LookPath("ls")), "/proc/self/fd"), "0\n1\n2\n3")
		f.prints(f.command(must(exec.LookPath("grep")), "-cE", "^Sig(Blk|Ign):.0*$", "/proc/self/status"), "2")
	})
}

func TestSandboxInSandbox(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		if _, out := f.run(f.act("level")); !strings.HasPrefix(out, "none another sandbox") {
			f.Errorf("got %q", out)
		}
	})
}
