package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

// build runs `assay build`, and returns each action's outcome and the diagnostics.
func (p *project) build(args ...string) (outcomes, said string) {
	var stdout bytes.Buffer
	cmd := p.command(append([]string{"build", "--json"}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stdout
	_ = cmd.Run() // The exit code is among the outcomes.
	var e struct {
		Data        event.Built
		Diagnostics []event.Diagnostic
	}
	if err := json.Unmarshal(stdout.Bytes(), &e); err != nil {
		return "no report", stdout.String()
	}
	var words []string
	for _, a := range e.Data.Actions {
		word := "ran"
		switch {
		case a.Failed:
			word = "failed"
		case a.Restored:
			word = "restored"
		case a.Cached:
			word = "cached"
		}
		if a.Where == "remote" {
			word += "*"
		}
		words, said = append(words, a.Name+"="+word), said+a.Reason+"\n"
	}
	slices.Sort(words)
	if code := cmd.ProcessState.ExitCode(); code != 0 {
		words = append(words, fmt.Sprint("exit=", code))
	}
	return strings.Join(words, " "), said + fmt.Sprint(e.Diagnostics)
}

func (p *project) expectBuild(want, saying string, args ...string) {
	p.t.Helper()
	if got, said := p.build(args...); got != want || !strings.Contains(said, saying) {
		p.t.Fatalf("got %s, want %s saying %q\n%s", got, want, saying, said)
	}
}

func compiledFiles() map[string]string {
	return map[string]string{
		"assay.toml": `[action.app]
run = ["cc", "-DEXTRA=0", "-o", "build/my app", "app.c"]
outputs = ["build/my app"]

[action.answer]
run = ["sh", "-c", "'build/my app' >build/réponse"]
outputs = ["build/réponse"]
needs = ["app"]
`,
		"app.c":      "#include <stdio.h>\n#include \"value.h\"\nint main(void) { printf(\"%d\", VALUE + EXTRA); }\n",
		"value.h":    "#define VALUE 1\n",
		".gitignore": "build\n",
	}
}

func (p *project) wantAnswer(want string) {
	p.t.Helper()
	if got, err := os.ReadFile(filepath.Join(p.dir, "build/réponse")); string(got) != want {
		p.t.Fatalf("the output is %q, want %q: %v", got, want, err)
	}
}

func TestActionRebuildsForWhatItRead(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "gcc")
	t.Parallel()
	p := newProject(t, compiledFiles())
	p.write(map[string]string{"../../tools/cc": "#!/bin/sh\nexec gcc \"$@\"\n"})
	p.shell("chmod +x ../../tools/cc")
	p.env = []string{"PATH=" + filepath.Join(p.dir, "../../tools") + ":" + os.Getenv("PATH")}
	p.expectBuild("answer=ran app=ran", "")
	p.wantAnswer("1")
	p.shell("touch app.c value.h ../../tools/cc")
	p.expectBuild("answer=cached app=cached", "")

	p.replace("value.h", "1", "2")
	p.expectBuild("answer=ran app=ran", "value.h changed")
	p.replace("assay.toml", "EXTRA=0", "EXTRA=10")
	p.expectBuild("answer=ran app=ran", "")
	p.wantAnswer("12")
	// The same bytes come out, so what needs them stays cached.
	p.replace("../../tools/cc", "exec", ": ; exec")
	p.expectBuild("answer=cached app=ran", "tools/cc changed")

	p.shell("rm 'build/my app'; printf 99 >build/réponse")
	p.expectBuild("answer=restored app=restored", "")
	p.wantAnswer("12")
	p.shell("chmod -x 'build/my app'")
	p.expectBuild("app=restored", "", "app")

	p.replace("value.h", "2", "?")
	p.expectBuild("app=failed exit=1", "value.h:1")
	p.expectBuild("app=failed exit=1", "")
	p.shell("test $('build/my app') = 12 && test $(ls -A build | wc -l) = 2")
}

func TestActionMistakesAreNamed(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	p := newProject(t, map[string]string{"../elsewhere/keep": ""})
	p.write(map[string]string{"assay.toml": ""})
	p.shell("ln -s ../elsewhere link")
	for _, c := range []struct{ section, want, saying string }{
		{`run = ["true"]; outputs = ["out"]`, "a=failed exit=1", "did not produce out"},
		{`run = ["true"]; outputs = ["../out"]`, "exit=2", "cannot be an output"},
		{`run = ["touch", "link/out"]; outputs = ["link/out"]`, "a=failed exit=1", "is a link"},
		{`run = ["mkfifo", "out"]; outputs = ["out"]`, "a=failed exit=1", "not a file"},
		{`run = ["no-such-compiler"]`, "a=failed exit=1", "no-such-compiler"},
		{`run = ["sleep", "60"]; timeout = "50ms"`, "a=failed exit=1", "timed out"},
		{`run = ["true"]; needs = ["b"]; [action.b]; run = ["true"]; needs = ["a"]`, "exit=2", "need each other: a, b"},
		{`run = ["sh", "-c", "echo $API_TOKEN >out"]; outputs = ["out"]; pass_env = ["API_TOKEN"]`, "a=ran", "secret"},
	} {
		p.write(map[string]string{"assay.toml": "[action.a]\n" + strings.ReplaceAll(c.section, "; ", "\n")})
		p.env = []string{"API_TOKEN=abcdefghijklmnopqrst"}
		p.expectBuild(c.want, c.saying)
	}
	p.expectBuild("exit=2", "no action named b", "b")
	p.shell("! grep -r abcdefghijklmnopqrst ../../store")
}

func TestActionOutputsStayTrue(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	p := newProject(t, map[string]string{"in/a": "1", "in/b": "2", "source": "1", "mine": "kept", "assay.toml": `[action.looks]
run = ["sh", "-c", "test -f source && touch looked"]
outputs = ["looked"]
[action.copy]
run = ["cp", "-r", "in", "gen"]
outputs = ["gen"]
[action.fails]
run = ["sh", "-c", "echo partial | tee mine >new; false"]
outputs = ["mine", "new"]
[action.leaks]
run = ["sh", "-c", "printf '%s\\0' \"${#PATH}$API_TOKEN\" >leak"]
outputs = ["leak"]
pass_env = ["API_TOKEN"]
`})
	p.expectBuild("copy=ran looks=ran", "", "copy", "looks")
	p.write(map[string]string{"source": "2"})
	p.expectBuild("looks=ran", "source changed", "looks")

	p.shell("rm -r in/b ../../store")
	p.expectBuild("copy=ran", "did not make gen/b", "copy")

	p.expectBuild("fails=failed exit=1", "", "fails", "--sandbox", "off")
	p.shell("test $(cat mine) = kept && test ! -e new")

	p.env = []string{"API_TOKEN=" + strings.Repeat("hunter2", 9)}
	if _, said := p.build("leaks", "--check-determinism"); !strings.Contains(said, "leak differs") || strings.Contains(said, "hunter2") {
		t.Errorf("got %s", said)
	}
}

func TestInterruptedSuiteSaysThatItWasNotChecked(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "make")
	t.Parallel()
	p := newProject(t, map[string]string{"Makefile": "test:\n\tsh -c 'sleep 1000; : $(CURDIR)'\n", "assay.toml": "[suite.s]\nmatch = \"./...\"\nunchanged = [\"true\"]\n"})
	var stdout bytes.Buffer
	cmd := p.command("test")
	cmd.Stdout, cmd.Stderr = &stdout, &stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the test to hang", func() bool { return strings.Contains(fmt.Sprint(processesWith(p.dir)), "sleep 1000") })
	_, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() // What it printed is checked next.
	if !strings.Contains(stdout.String(), "unchanged check was skipped") {
		t.Errorf("got %s", &stdout)
	}
}

func TestTwoRunsTakeTurns(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	p := newProject(t, map[string]string{"assay.toml": "[action.a]\nrun = [\"sh\", \"-c\", \"sleep 0.3; echo x >out\"]\noutputs = [\"out\"]\n"})
	var both sync.WaitGroup
	outcomes := make([]string, 2)
	for i := range outcomes {
		both.Go(func() { outcomes[i], _ = p.build() })
	}
	both.Wait()
	if slices.Sort(outcomes); fmt.Sprint(outcomes) != "[a=cached a=ran]" {
		t.Errorf("got %v", outcomes)
	}
}

func TestDeterminismAndOtherCheckouts(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	files := map[string]string{"assay.toml": `[action.steady]
run = ["sh", "-c", "echo x >steady"]
outputs = ["steady"]
[action.scratch]
run = ["sh", "-c", "echo $TMPDIR >scratch"]
outputs = ["scratch"]
[action.path]
run = ["sh", "-c", "printf '%s\\0' \"$PATH\" >path"]
outputs = ["path"]
[action.place]
run = ["sh", "-c", "pwd >place"]
outputs = ["place"]
`}
	p := newProject(t, files)
	p.expectBuild("place=ran scratch=failed steady=ran exit=1", "second-build", "--check-determinism", "steady", "scratch", "place")
	p.expectBuild("path=failed exit=1", "path differs from byte", "--check-determinism", "path")

	other := newProject(t, files)
	other.store = p.store
	other.expectBuild("place=ran steady=restored", "", "steady", "place")
}

func TestActionsRunRemotely(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "gcc")
	t.Parallel()
	w := startWorker(t)
	checkout := func() *project {
		p := newProject(t, compiledFiles())
		p.shell("git init -q")
		return p
	}
	p := checkout()
	p.expectBuild("answer=ran* app=ran*", "", w.executor()...)
	p.wantAnswer("1")
	p.expectBuild("answer=cached app=cached", "", w.executor()...)

	second := checkout()
	second.expectBuild("answer=restored* app=restored*", "", "--remote-cache="+w.url)
	second.wantAnswer("1")

	// What git ignores is not sent, so the worker's result cannot count.
	p.write(map[string]string{".gitignore": "build\nvalue.h\n", "value.h": "#define VALUE 5\n"})
	p.expectBuild("answer=ran* app=ran", "the worker lacks value.h", w.executor()...)
	p.wantAnswer("5")
}
