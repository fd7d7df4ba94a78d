package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

// binary is assay, built from this checkout.
var binary string

func TestMain(m *testing.M) {
	// In a background job these are ignored, and assay would keep them so. A signal
	// that has a handler here gets its default in a child.
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGHUP} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	dir, err := os.MkdirTemp("", "assay-e2e")
	if err == nil {
		binary = filepath.Join(dir, "assay")
		build := exec.Command("go", "build", "-race="+strconv.FormatBool(underRace()), "-o", binary, "github.com/assay-build/assay/cmd/assay")
		build.Stderr = os.Stderr
		// Some tests run it as another user.
		err = errors.Join(build.Run(), os.Chmod(dir, 0o755))
	}
	code := 1
	if err == nil {
		code = m.Run()
	}
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// underRace reports whether these tests were built with -race. Then assay is too.
func underRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// goSettings keeps the go command's caches in use where HOME is changed.
var goSettings = sync.OnceValue(func() []string {
	names := []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOPROXY", "GOTOOLCHAIN"}
	out, _ := exec.Command("go", append([]string{"env"}, names...)...).Output()
	values := strings.Split(string(out), "\n")
	for i := range names {
		names[i] += "=" + values[i]
	}
	return append(names, "GOFLAGS=-buildvcs=false")
})

// envelope is the output of --json.
type envelope struct {
	OK          bool
	Data        event.Summary
	Diagnostics []event.Diagnostic
}

// project is a folder with a store of its own.
type project struct {
	t          testing.TB
	dir, store string
	env        []string
	// wrapper comes before the binary on each command line.
	wrapper []string
}

func newProject(t testing.TB, files map[string]string) *project {
	t.Helper()
	top := t.TempDir()
	p := &project{t: t, dir: filepath.Join(top, "outer", "module"), store: filepath.Join(top, "store")}
	p.write(files)
	return p
}

func (p *project) write(files map[string]string) {
	p.t.Helper()
	for name, text := range files {
		path := filepath.Join(p.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			p.t.Fatal(err)
		}
	}
}

func (p *project) shell(command string) {
	p.t.Helper()
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir = p.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", command, err, out)
	}
}

func (p *project) command(args ...string) *exec.Cmd {
	line := append(append(append([]string{}, p.wrapper...), binary), args...)
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir = p.dir
	cmd.Env = append(append(cmd.Environ(), "ASSAY_CACHE_DIR="+p.store, "ASSAY_TEST_DATABASE_URL="), p.env...)
	return cmd
}

// test runs `assay test --json`, and returns its exit code and report.
func (p *project) test(args ...string) (int, envelope) {
	p.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := p.command(append([]string{"test", "--json"}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run() // The exit code is the caller's to judge.
	var e envelope
	if err := json.Unmarshal(stdout.Bytes(), &e); err != nil {
		p.t.Fatalf("no report: %v\n%s%s", err, &stdout, &stderr)
	}
	return cmd.ProcessState.ExitCode(), e
}

// outcome is a test's status in one word: a pass is "ran" or "cached".
func outcome(test event.Test) string {
	switch {
	case test.Status == event.Passed && test.Cached:
		return "cached"
	case test.Status == event.Passed:
		return "ran"
	case test.Cached:
		return "cached_" + string(test.Status)
	}
	return string(test.Status)
}

func (e envelope) outcomes() map[string]string {
	outcomes := map[string]string{}
	for _, test := range e.Data.Tests {
		outcomes[test.Name] = outcome(test)
	}
	return outcomes
}

// level is the sandbox level that this machine gives.
var level = sync.OnceValue(func() string {
	out, _ := exec.Command(binary, "doctor").Output()
	for _, name := range []string{"namespaces", "observed"} {
		if bytes.Contains(out, []byte(name+":")) {
			return name
		}
	}
	return "none"
})

// lacks skips a test on a user's machine, and fails it in CI.
func lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this machine lacks %s", what)
	}
	t.Skipf("this machine lacks %s", what)
}

func needNamespaces(t testing.TB) {
	t.Helper()
	if level() != "namespaces" {
		lacks(t, "user namespaces")
	}
}

func needProgram(t testing.TB, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		lacks(t, name)
	}
}
