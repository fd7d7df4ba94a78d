package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// onWrite calls a function whenever a command prints.
type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestEnding(t *testing.T) {
	atLevels(t, allLevels, func(f *fixture) {
		if o, out := f.try(f.shell("echo a; echo b >&2; echo c; exit 7")); o.ExitCode != 7 || o.Signal != "" || out != "a\nb\nc" {
			f.Errorf("exit: %+v, %q", o, out)
		}
		if o, _ := f.try(f.shell("kill -TERM $$; sleep 600")); o.ExitCode != -1 || o.Signal != "SIGTERM" || o.TimedOut {
			f.Errorf("signal: %+v", o)
		}
		slow := f.shell("sleep 600 & sleep 600")
		slow.Timeout = 20 * time.Millisecond
		if o, _ := f.try(slow); !o.TimedOut || o.Signal != "SIGKILL" {
			f.Errorf("timeout: %+v", o)
		}
	})
}

// A fork that disturbs its helper crashes only now and then, as one that calls the race detector did.
func TestManyStarts(t *testing.T) {
	atLevels(t, allLevels, func(f *fixture) {
		for range 100 {
			f.prints(f.command("/bin/echo", "started"), "started")
		}
	})
}

func TestCancel(t *testing.T) {
	atLevels(t, allLevels, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		c := f.shell("echo started; sleep 600")
		c.Output = onWrite(cancel)
		if _, err := f.box.Run(ctx, c); !errors.Is(err, context.Canceled) {
			f.Errorf("got %v", err)
		}
		// A cancellation that races with the end must not reach the next command.
		for range 20 {
			ctx, cancel := context.WithCancel(f.Context())
			c := f.shell("echo done")
			c.Output = onWrite(cancel)
			if _, err := f.box.Run(ctx, c); err != nil && !errors.Is(err, context.Canceled) {
				f.Fatal(err)
			}
			f.prints(f.shell("echo next"), "next")
		}
	})
}

func TestCannotStart(t *testing.T) {
	atLevels(t, allLevels, func(f *fixture) {
		if _, err := f.box.Run(f.Context(), f.command(f.path("absent"))); !errors.Is(err, syscall.ENOENT) {
			f.Errorf("missing program: %v", err)
		}
		lost := f.shell("true")
		lost.Dir = f.path("absent")
		for name, c := range map[string]Command{"no program": {}, "zero byte": f.shell("\x00"), "missing folder": lost} {
			if _, err := f.box.Run(f.Context(), c); err == nil {
				f.Errorf("%s: no error", name)
			}
		}
		f.prints(f.shell("echo still works"), "still works")
		check(f, f.box.Close())
		if _, err := f.box.Run(f.Context(), f.shell("true")); err == nil {
			f.Error("a closed sandbox ran a command")
		}
	})
}

func TestOpenRefusesBadArguments(t *testing.T) {
	if _, err := Open("strict", t.TempDir()); err == nil {
		t.Error("an unknown level was accepted")
	}
	if _, err := Open(None, t.TempDir()+"/absent"); err == nil {
		t.Error("a missing scratch folder was accepted")
	}
}

func TestPrivateFolders(t *testing.T) {
	atLevels(t, allLevels, func(f *fixture) {
		for range 2 {
			f.prints(f.shell(`ls -A "$HOME"; test ! -e "$TMPDIR/left"; mkdir -p "$HOME/a/b" "$TMPDIR/left"; chmod 0 "$HOME/a"`), "")
		}
		c := f.shell(`echo "$HOME $TMPDIR"`)
		c.Env = append(c.Env, "HOME=/h", "TMPDIR=/t")
		f.prints(c, "/h /t")
	})
}

func TestProcessStateIsOrdinary(t *testing.T) {
	const script = "ulimit -Sn; ulimit -Hn; ulimit -s; umask; id -u; id -g; id -un; cat"
	want := strings.TrimSpace(string(must(exec.Command("/bin/sh", "-ec", script).Output())))
	atLevels(t, allLevels, func(f *fixture) { f.prints(f.shell(script), want) })
}

func TestLongOutputArrivesWhole(t *testing.T) {
	atLevels(t, allLevels, func(f *fixture) {
		if _, out := f.run(f.shell("sleep 600 & head -c 3000000 /dev/zero")); len(out) != 3000000 {
			f.Errorf("got %d bytes", len(out))
		}
	})
}

func TestBusyProgramIsRetried(t *testing.T) {
	atLevels(t, allLevels, func(f *fixture) {
		f.write("tool=#!/bin/sh\necho ran")
		held := must(os.OpenFile(f.path("tool"), os.O_WRONLY, 0))
		time.AfterFunc(30*time.Millisecond, func() { _ = held.Close() })
		c := f.command(f.path("tool"))
		c.WriteWorkspace = true
		f.prints(c, "ran")
	})
}

func TestConcurrentRuns(t *testing.T) {
	atLevels(t, allLevels, func(f *fixture) {
		var runs sync.WaitGroup
		for i := range 12 {
			runs.Go(func() {
				for range 5 {
					var out strings.Builder
					c := f.shell(`echo ` + strconv.Itoa(i) + ` >> "$TMPDIR/n"; cat "$TMPDIR/n"`)
					c.Output = &out
					if _, err := f.box.Run(f.Context(), c); err != nil || out.String() != strconv.Itoa(i)+"\n" {
						f.Errorf("run %d: %v, %q", i, err, &out)
					}
				}
			})
		}
		runs.Wait()
	})
}

// BenchmarkOpen includes Close, since a fully cached run pays for both.
func BenchmarkOpen(b *testing.B) {
	for _, level := range allLevels {
		b.Run(string(level), func(b *testing.B) {
			scratch := b.TempDir()
			for b.Loop() {
				check(b, must(Open(level, scratch)).Close())
			}
		})
	}
}

// BenchmarkRun shows what a level adds, as the difference from level None. The
// last two scripts leave the mounts, and then everything, unfit for the next.
func BenchmarkRun(b *testing.B) {
	for _, level := range allLevels {
		for _, use := range [][2]string{{"clean", ":"}, {"file", ": > $TMPDIR/file"}, {"device", ": > /dev/full"}} {
			b.Run(string(level)+"/"+use[0], func(b *testing.B) {
				f, before := newFixture(b, level), processorTime()
				c := f.shell(use[1])
				for b.Loop() {
					f.run(c)
				}
				check(b, f.box.Close())
				b.ReportMetric(float64(processorTime()-before)/float64(b.N), "cpu-ns/op")
			})
		}
	}
}

// processorTime is that of this process and of its ended children. It lacks the kernel's
// own threads, which take a network apart.
func processorTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage)
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// BenchmarkStat is the cost of one system call that the observer hears.
func BenchmarkStat(b *testing.B) {
	for _, level := range allLevels {
		b.Run(string(level), func(b *testing.B) {
			f := newFixture(b, level)
			f.write("a/b/c=")
			b.ResetTimer()
			f.run(f.act("stat", f.path("a/b/c"), strconv.Itoa(b.N)))
		})
	}
}

func init() {
	acts["stat"] = func(args []string) error {
		for range must(strconv.Atoi(args[1])) {
			must(os.Stat(args[0]))
		}
		return nil
	}
}
