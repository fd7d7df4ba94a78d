package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// inWorkspace spells the accesses below the workspace as "path:ops". Every
// access has Stat, so that is left out. A "?" marks a missing path.
func (f *fixture) inWorkspace(o Outcome) string {
	var spelled []string
	for _, a := range o.Accesses {
		name, ok := strings.CutPrefix(a.Path, f.workspace+"/")
		if !ok {
			continue
		}
		if a.Ops&Stat == 0 {
			f.Errorf("%s lacks Stat", name)
		}
		name += ":"
		for i, op := range []Op{Read, List, Exec, Write} {
			if a.Ops&op != 0 {
				name += "rlxw"[i : i+1]
			}
		}
		if a.Missing {
			name += "?"
		}
		spelled = append(spelled, name)
	}
	return strings.Join(spelled, " ")
}

func accessTo(o Outcome, path string) Access {
	if i := slices.IndexFunc(o.Accesses, func(a Access) bool { return a.Path == path }); i >= 0 {
		return o.Accesses[i]
	}
	return Access{}
}

// A case runs script in a shell, or else do in a copy of the test binary.
type accessCase struct {
	name, files, script string
	do                  func() error
	want                string
}

func opens(path string, flags int) func() error {
	return func() error {
		_, err := unix.Open(path, flags, 0o644)
		return err
	}
}

func fails(do func() error) func() error {
	return func() error {
		if do() == nil {
			return errors.New("it should have failed")
		}
		return nil
	}
}

var accessCases = []accessCase{
	{name: "read", files: "d/a=,d/b=", script: "cat d/a", want: "d/a:r"},
	{name: "grandchild", files: "a=", script: `env -i /bin/sh -c '/bin/cat a; :'`, want: "a:r"},
	{name: "stat", files: "a=,b=", script: "test -e a; test -x b", want: "a: b:"},
	{name: "missing", files: "d/", script: "! cat d/x/y/z 2>&-", want: "d/x/y/z:?"},
	{name: "missing before dots", files: "d/", script: "! cat d/x/../z 2>&-", want: "d/x:?"},
	{name: "missing parent", files: "d/", script: "! mkdir d/x/y 2>&-", want: "d/x:?"},
	{name: "file as folder", files: "a=", script: "! cat a/b 2>&-", want: "a:"},
	{name: "list", files: "d/a=", do: func() error { must(os.ReadDir("d")); return nil }, want: "d:l"},
	{name: "open folder", files: "d/a=", do: opens("d", unix.O_RDONLY), want: "d:"},
	{name: "chdir", files: "d/a=", script: "cd d; cat a", want: "d: d/a:r"},
	{name: "dot dot", files: "d/,a=", script: "cat d/../a", want: "a:r d:"},
	{name: "link chain", files: "l -> m,m -> d/a,d/a=", script: "cat l", want: "d/a:r l:r m:r"},
	{name: "dot dot after link", files: "l -> d/e,d/e/,d/a=,a=", script: "cat l/../a", want: "d/a:r d/e: l:r"},
	{name: "link itself", files: "l -> a,a=", do: func() error { must(os.Lstat("l")); return nil }, want: "l:"},
	{name: "link with slash", files: "l -> d,d/", do: func() error { must(os.Lstat("l/")); return nil }, want: "d: l:r"},
	{name: "link text", files: "l -> a,a=", script: "readlink l", want: "l:r"},
	{name: "dangling link", files: "l -> x", script: "! test -e l", want: "l:r x:?"},
	{name: "link loop", files: "l -> l", script: "! test -e l", want: "l:r"},
	{name: "create through link", files: "l -> x", script: ": > l", want: "l:r x:w?"},
	{name: "temporary link", files: "d/a=", script: `ln -s "$W/d" "$TMPDIR/l"; cat "$TMPDIR/l/a"`, want: "d/a:r"},
	{name: "folder becomes link", files: "d/a=", want: "d/a:r",
		script: `cd "$TMPDIR"; mkdir l; test ! -e l/a; rmdir l; ln -s "$W/d" l; cat l/a`},
	{name: "folder is renamed over", files: "d/a=", want: "d/a:r",
		script: `cd "$TMPDIR"; mkdir -p x/l y; test ! -e x/l/a; ln -s "$W/d" y/l; mv x z; mv y x; cat x/l/a`},
	{name: "script without a first line", files: "s=cat a\n,a=", script: "./s", want: "a:r s:rx"},
	{name: "link in new folder", files: "a=", script: "mkdir n; ln -s ../a n/l; cat n/l", want: "a:r n:w?"},
	{name: "proc", files: "a=,b=,c=,d=", want: "a:r b:r c:r d:r",
		script: `cat /proc/self/cwd/a "/proc/self/root$W/b" /proc/$$/cwd/c /proc/thread-self/cwd/d`},
	{name: "proc descriptor", files: "d/a=", script: "exec 5<d; cat /dev/fd/5/a", want: "d: d/a:r"},
	{name: "reopen removed file", files: "a=", want: "a:rw", do: func() error {
		fd := must(unix.Open("a", unix.O_PATH, 0))
		return errors.Join(os.Remove("a"), opens(fmt.Sprint("/proc/self/fd/", fd), unix.O_RDONLY)())
	}},
	{name: "relative to descriptor", files: "d/a=", want: "d: d/a:r", do: func() error {
		must(unix.Openat(must(unix.Open("d", unix.O_PATH, 0)), "a", unix.O_RDONLY, 0))
		return nil
	}},
	{name: "openat2 in root", files: "d/l -> /a,d/a=", want: "d: d/a:r d/l:r", do: func() error {
		must(unix.Openat2(must(unix.Open("d", unix.O_PATH, 0)), "/../l", &unix.OpenHow{Resolve: unix.RESOLVE_IN_ROOT}))
		return nil
	}},
	{name: "other lookups", files: "a=,b=,c=,d=", want: "a: b: c: d:", do: func() error {
		_, _ = unix.Getxattr("a", "user.x", nil)
		must(unix.InotifyAddWatch(must(unix.InotifyInit1(0)), "b", unix.IN_MODIFY))
		return errors.Join(unix.Statfs("c", new(unix.Statfs_t)), unix.Statx(unix.AT_FDCWD, "d", 0, 0, new(unix.Statx_t)))
	}},
	{name: "odd bytes", files: "\xff\n (deleted)/a=", script: "cd ?*; cat a", want: "\xff\n (deleted): \xff\n (deleted)/a:r"},
	{name: "long name", files: strings.Repeat("n/", 200) + "a=", script: "cat " + strings.Repeat("n/", 200) + "a",
		want: strings.Repeat("n/", 200) + "a:r"},
	{name: "bad arguments", want: "", do: func() error {
		_, _, _ = unix.Syscall(unix.SYS_CHDIR, 8, 0, 0)
		_, _ = unix.Openat(99, "a", 0, 0)
		return fails(opens(strings.Repeat("x", 300), 0))()
	}},
	{name: "script", files: "s=#! t -x\n,t=#!l\n,l -> /bin/true", script: "./s", want: "l:r s:x t:x"},
	{name: "missing interpreter", files: "s=#!gone\n", do: fails(func() error { return exec.Command("./s").Run() }), want: "gone:? s:x"},
	{name: "read and write", files: "a=", do: opens("a", unix.O_RDWR), want: "a:rw"},
	{name: "truncate", files: "a=", do: opens("a", unix.O_RDWR|unix.O_TRUNC), want: "a:w"},
	{name: "append and read", files: "a=", script: "echo >> a; cat a", want: "a:rw"},
	{name: "exclusive", files: "a=", do: fails(opens("a", unix.O_RDWR|unix.O_CREAT|unix.O_EXCL)), want: "a:w"},
	{name: "below new folder", script: "mkdir n; echo > n/a; cat n/a", want: "n:w?"},
	{name: "existing folder", files: "d/", do: fails(func() error { return os.Mkdir("d", 0o755) }), want: "d:"},
	{name: "remove", files: "a=,d/", script: "rm -f a x; rmdir d", want: "a:w d:lw x:?"},
	{name: "chmod by descriptor", files: "a=", do: func() error { return must(os.Open("a")).Chmod(0o600) }, want: "a:rw"},
	{name: "rename file", files: "a=", script: "mv a b", want: "a:rw b:w?"},
	{name: "hard link", files: "a=", script: "ln a b", want: "a:r b:w?"},
	{name: "exchange", files: "a=,b=", want: "a:rw b:rw", do: func() error {
		return unix.Renameat2(unix.AT_FDCWD, "a", unix.AT_FDCWD, "b", unix.RENAME_EXCHANGE)
	}},
	{name: "rename folder", files: "d/e/a=", want: "d:lw d/e:l d/e/a:r n:w?", do: func() error {
		_ = unix.Rename("d", "n")
		return nil
	}},
}

func init() {
	for _, c := range accessCases {
		acts["access "+c.name] = func([]string) error { return c.do() }
	}
	for name, do := range blindingCases {
		acts["blind "+name] = func([]string) error { do(); return nil }
	}
	acts["again"] = func(args []string) error {
		if len(args) == 0 {
			return nil
		}
		return syscall.Exec("/proc/self/exe", append([]string{"again", actFlag, "again"}, args[1:]...), os.Environ())
	}
}

func TestAccesses(t *testing.T) {
	for _, c := range accessCases {
		t.Run(c.name, func(t *testing.T) {
			atLevels(t, observingLevels, func(f *fixture) {
				if c.files != "" {
					f.write(strings.Split(c.files, ",")...)
				}
				command := f.shell(c.script)
				if c.do != nil {
					command = f.act("access " + c.name)
				}
				outcome, _ := f.run(command)
				if got := f.inWorkspace(outcome); got != c.want {
					f.Errorf("got %q, want %q", got, c.want)
				}
			})
		})
	}
}

func TestProgramAndLoaderAreReported(t *testing.T) {
	shell := must(filepath.EvalSymlinks("/bin/sh"))
	file := must(os.Open(shell))
	defer func() { _ = file.Close() }()
	loader := must(filepath.EvalSymlinks(must(interpreter(file))))
	atLevels(t, observingLevels, func(f *fixture) {
		outcome, _ := f.run(f.shell(":"))
		if accessTo(outcome, shell).Ops&accessTo(outcome, loader).Ops&Exec == 0 || outcome.Spawned {
			f.Errorf("got %+v", outcome)
		}
	})
}

func TestScratchIsNotReported(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		c := f.shell(`for d in "$TMPDIR" "$HOME" "$S"; do echo > "$d/own"; realpath "$d/own"; done; cat /dev/null /proc/self/stat; ls /sys`)
		c.Shared = []string{tempDir(f), f.path("absent")}
		c.Env = append(c.Env, "S="+c.Shared[0])
		outcome, _ := f.run(c)
		for _, a := range outcome.Accesses {
			if slices.ContainsFunc([]string{f.scratch, c.Shared[0], "/dev", "/proc", "/sys"}, func(p string) bool { return within(a.Path, p) }) ||
				filepath.Base(a.Path) == "own" {
				f.Errorf("reported %+v", a)
			}
		}
	})
}

func TestWatch(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		c := f.act("again", "1", "2")
		c.Readable, c.Shared, c.Watch = nil, []string{filepath.Dir(self())}, []string{self()}
		outcome, _ := f.run(c)
		if a := accessTo(outcome, self()); a.Execs != 3 || a.Ops != Stat|Exec || !outcome.Spawned {
			f.Errorf("got %+v, spawned %v", a, outcome.Spawned)
		}
	})
}

// Each of these fails or changes nothing, and is enough to lose the observer's trust.
var blindingCases = map[string]func(){
	"io_uring":     func() { _, _, _ = unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0) },
	"chroot":       func() { _ = unix.Chroot("absent") },
	"mount":        func() { _ = unix.Mount("", "absent", "tmpfs", 0, "") },
	"unknown call": func() { _, _, _ = unix.Syscall(100_000, 0, 0, 0) },
	"foreign program": func() {
		_ = os.WriteFile("p", []byte("\x7fELF\x01"), 0o755)
		_ = exec.Command("./p").Run()
	},
	"unknown format": func() {
		_ = os.WriteFile("p", []byte("\x00unknown"), 0o755)
		_ = exec.Command("./p").Run()
	},
	"path beyond the kernel's limit": func() {
		for range 20 {
			name := strings.Repeat("d", 250)
			_, _ = os.Mkdir(name, 0o755), os.Chdir(name)
		}
	},
}

func TestUnobserved(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		for name := range blindingCases {
			if outcome, out := f.try(f.act("blind " + name)); outcome.Unobserved == "" {
				f.Errorf("%s went unnoticed: %s", name, out)
			}
		}
	})
}

func TestNodeIsRefusedARing(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		c := f.act("ring")
		c.Args[0] = f.path("node")
		if err := os.WriteFile(c.Args[0], must(os.ReadFile(self())), 0o755); err != nil {
			f.Fatal(err)
		}
		if outcome, _ := f.run(c); outcome.Unobserved != "" {
			f.Errorf("unobserved: %s", outcome.Unobserved)
		}
	})
}

func init() {
	acts["ring"] = func([]string) error {
		if _, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0); errno != unix.ENOSYS {
			return fmt.Errorf("got %w, want ENOSYS", errno)
		}
		return nil
	}
	acts["undumpable"] = func([]string) error {
		return errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), opens("a", unix.O_RDONLY)())
	}
}

func TestUnreadableMemoryIsNeverSilent(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		f.write("a=")
		if outcome, _ := f.try(f.act("undumpable")); outcome.Unobserved == "" && f.inWorkspace(outcome) != "a:r" {
			f.Errorf("got %+v", outcome)
		}
	})
}

func TestPathLimit(t *testing.T) {
	o := observer{record: newRecord(&job{}, &layout{}), network: &network{}}
	for i := range pathLimit + 1 {
		o.record.add(target{path: fmt.Sprint("/", i)}, Stat)
	}
	var outcome Outcome
	if o.describe(&outcome); outcome.Unobserved == "" || len(outcome.Accesses) != pathLimit {
		t.Errorf("%d accesses, unobserved %q", len(outcome.Accesses), outcome.Unobserved)
	}
}
