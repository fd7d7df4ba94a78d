package output_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
)

var binaries string

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "fixtures"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binaries) }()
	m.Run()
}

// fixture is a package under testdata/fixture, built on first use.
type fixture struct {
	folder string
	binary func() (string, error)
}

var (
	// The runtime detects no deadlock in a binary with cgo.
	plain = newFixture("plain", ".", "CGO_ENABLED=0")
	racy  = newFixture("racy", "race", "CGO_ENABLED=1", "-race")
)

func fixtureRoot() string {
	root, _ := filepath.Abs("testdata/fixture")
	root, _ = filepath.EvalSymlinks(root)
	return root
}

func newFixture(name, folder, variable string, flags ...string) fixture {
	return fixture{folder, sync.OnceValues(func() (string, error) {
		binary := filepath.Join(binaries, name)
		cmd := exec.Command("go", append([]string{"test", "-c", "-vet=off", "-o", binary}, flags...)...)
		cmd.Dir = filepath.Join(fixtureRoot(), folder)
		cmd.Env = append(cmd.Environ(), "GOWORK=off", "GOFLAGS=-buildvcs=false", variable)
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w\n%s", err, out)
		}
		return binary, nil
	})}
}

// run runs the named tests in one process. An option is a flag or a variable.
func (f fixture) run(t *testing.T, tests string, options ...string) output.Process {
	t.Helper()
	binary, err := f.binary()
	if err != nil {
		t.Fatal(err)
	}
	root := fixtureRoot()
	p := output.Process{
		Tests: strings.Fields(tests),
		Root:  root,
		Locate: func(base string) string {
			if _, err := os.Stat(filepath.Join(root, f.folder, base)); err != nil {
				return ""
			}
			return filepath.Join(f.folder, base)
		},
		Source: func(file string, line int) string {
			data, _ := os.ReadFile(filepath.Join(root, file))
			return strings.Split(string(data), "\n")[line-1]
		},
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, "-test.v=test2json", "-test.paniconexit0", "-test.timeout=1m", "-test.parallel=4",
		"-test.run=^("+strings.Join(p.Tests, "|")+")$")
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	for _, option := range options {
		if strings.HasPrefix(option, "-") {
			cmd.Args = append(cmd.Args, option)
		} else {
			cmd.Env = append(cmd.Env, option)
		}
	}
	p.Output, err = cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		p.ExitCode = exit.ExitCode()
		if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
			p.Signal = status.Signal().String()
		}
	} else if err != nil {
		t.Fatal(err)
	}
	return p
}

// outline gives a line for each test and subtest: its name, its status, and its
// skip reason or its failure's code, first line and "here" comment.
func outline(results []output.Result) string {
	var b strings.Builder
	var write func(v event.Verdict, depth int)
	write = func(v event.Verdict, depth int) {
		fmt.Fprintf(&b, "\n%s%s %s", strings.Repeat("  ", depth), v.Name, v.Status)
		if v.SkipReason != "" {
			fmt.Fprintf(&b, " %q", v.SkipReason)
		}
		if f := v.Failure; f != nil {
			headline, _, _ := strings.Cut(f.Message, "\n")
			fmt.Fprintf(&b, " %s: %s", strings.TrimPrefix(string(f.Code), "test."), headline)
			if _, here, ok := strings.Cut(f.Source, "// here: "); ok {
				fmt.Fprintf(&b, " @%s", here)
			}
		}
		for _, sub := range v.Subtests {
			write(sub, depth+1)
		}
	}
	for _, r := range results {
		write(r.Verdict, 0)
	}
	return b.String()
}

// scenario is one process and the outline of its results.
type scenario struct{ tests, options, want string }

func (f fixture) check(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(strings.TrimSpace(s.tests+" "+s.options), func(t *testing.T) {
			t.Parallel()
			p := f.run(t, s.tests, strings.Fields(s.options)...)
			if got, want := outline(output.Read(p)), strings.ReplaceAll(s.want, "\t", ""); got != want {
				t.Errorf("got:%s\nwant:%s\nfrom exit status %d and:\n%s", got, want, p.ExitCode, p.Output)
			}
		})
	}
}
