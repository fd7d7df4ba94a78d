package sandbox

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// actFlag makes the test binary the program inside a sandbox. The next
// argument names an entry of acts.
const actFlag = "act"

var acts = map[string]func(args []string) error{}

func TestMain(m *testing.M) {
	Init()
	if len(os.Args) > 2 && os.Args[1] == actFlag {
		if err := acts[os.Args[2]](os.Args[3:]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	if why := whyNoExample(); why != "" && os.Getenv("CI") != "true" {
		fmt.Println("skipping the example:", why)
		_ = flag.Set("test.skip", "^Example") // An example cannot skip itself.
	}
	os.Exit(m.Run())
}

func whyNoExample() string {
	scratch := must(os.MkdirTemp("", ""))
	defer func() { _ = os.RemoveAll(scratch) }()
	box := must(Open(Observed, scratch))
	defer func() { _ = box.Close() }()
	if box.Level() == None {
		return box.Reason()
	}
	return ""
}

// unavailable skips a test that this machine cannot run, except in CI.
func unavailable(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func self() string { return must(filepath.EvalSymlinks(must(os.Executable()))) }

func tempDir(t testing.TB) string { return must(filepath.EvalSymlinks(t.TempDir())) }

// fixture is an open sandbox and a workspace inside the folder top.
type fixture struct {
	testing.TB
	box                     *Sandbox
	scratch, top, workspace string
}

// newFixture gives the workspace a name that mount options would trip over.
func newFixture(t testing.TB, level Level) *fixture {
	t.Helper()
	f := &fixture{TB: t, scratch: must(filepath.EvalSymlinks(must(os.MkdirTemp("", "")))), top: tempDir(t)}
	t.Cleanup(func() { check(t, os.RemoveAll(f.scratch)) })
	f.workspace = filepath.Join(f.top, `w s,é:\`)
	check(t, os.Mkdir(f.workspace, 0o755))
	f.box = must(Open(level, f.scratch))
	t.Cleanup(func() {
		check(t, f.box.Close())
		if left := must(os.ReadDir(f.scratch)); len(left) > 0 {
			t.Errorf("the scratch folder still holds %v", left)
		}
	})
	if f.box.Level() != level {
		unavailable(t, f.box.Reason())
	}
	return f
}

func atLevels(t *testing.T, levels []Level, test func(f *fixture)) {
	for _, level := range levels {
		t.Run(string(level), func(t *testing.T) { test(newFixture(t, level)) })
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.workspace, name) }

// write makes files in the workspace. "a/" is a folder, "a -> b" a link and
// "a=text" an executable file.
func (f *fixture) write(files ...string) {
	f.Helper()
	for _, file := range files {
		name, text, _ := strings.Cut(file, "=")
		name, link, isLink := strings.Cut(name, " -> ")
		check(f, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
		switch {
		case isLink:
			check(f, os.Symlink(link, f.path(name)))
		case strings.HasSuffix(name, "/"):
			check(f, os.MkdirAll(f.path(name), 0o755))
		default:
			check(f, os.WriteFile(f.path(name), []byte(text), 0o755))
		}
	}
}

func (f *fixture) command(args ...string) Command {
	return Command{
		Args: args, Dir: f.workspace, Workspace: f.workspace, Readable: []string{self()}, Timeout: 2 * time.Minute,
		Env: []string{"PATH=/usr/bin:/bin", "W=" + f.workspace, "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=/tmp"},
	}
}

func (f *fixture) shell(script string) Command { return f.command("/bin/sh", "-ec", script) }

func (f *fixture) act(args ...string) Command {
	return f.command(slices.Concat([]string{self(), actFlag}, args)...)
}

// try returns how c ended and what it printed.
func (f *fixture) try(c Command) (Outcome, string) {
	f.Helper()
	var output bytes.Buffer
	c.Output = &output
	outcome, err := f.box.Run(f.Context(), c)
	check(f, err)
	return outcome, strings.TrimSpace(output.String())
}

// run is try for a command that must succeed, and be fully observed.
func (f *fixture) run(c Command) (Outcome, string) {
	f.Helper()
	outcome, output := f.try(c)
	if outcome.ExitCode != 0 || outcome.Unobserved != "" {
		f.Fatalf("exit %d %s, unobserved %q:\n%s", outcome.ExitCode, outcome.Signal, outcome.Unobserved, output)
	}
	return outcome, output
}

func (f *fixture) prints(c Command, want string) Outcome {
	f.Helper()
	outcome, got := f.run(c)
	if got != want {
		f.Errorf("printed %q, want %q", got, want)
	}
	return outcome
}

// eventually waits for something that another process is about to do.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}
