package e2e

import (
	"flag"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/assay-build/assay/internal/event"
)

// editCase is one file of testdata/cases. Files named edit/PATH replace or add
// PATH after the first run. Its header has these lines:
//
//	args, args-after   extra arguments for both runs, or for the second
//	env, env-after     a variable passed to both runs, or to the second
//	setup              a command before the first run
//	remove, shell      more parts of the edit
//	fails              the tests that fail after the edit; all others pass
//	broken             the edit breaks a package: the code of the error, and words from its message
//	cached             tests that must come from the cache after the edit
//	notice             the code of a notice that one of the runs must give
//	go                 the oldest release of Go that can run the case
type editCase struct {
	header        map[string][]string
	files, edited map[string]string
}

// runsOn reports whether a toolchain, such as go1.23.12, is new enough for the case.
func (c editCase) runsOn(toolchain string) bool {
	return c.header["go"] == nil || version.Compare(toolchain, "go"+c.header["go"][0]) >= 0
}

// lowerGoLines makes the case's modules ask for no later Go than a toolchain is.
func (c editCase) lowerGoLines(toolchain string) {
	goLine := regexp.MustCompile(`(?m)\bgo 1\.[\d.]+$`)
	for _, files := range []map[string]string{c.files, c.edited} {
		for name, text := range files {
			if !slices.Contains([]string{"go.mod", "go.work", "modules.txt"}, filepath.Base(name)) {
				continue
			}
			files[name] = goLine.ReplaceAllStringFunc(text, func(line string) string {
				if version.Compare(strings.Replace(line, " ", "", 1), toolchain) > 0 {
					return strings.Replace(version.Lang(toolchain), "go", "go ", 1)
				}
				return line
			})
		}
	}
}

func readCase(t *testing.T, path string) editCase {
	t.Helper()
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	c := editCase{map[string][]string{}, map[string]string{}, map[string]string{}}
	for line := range strings.Lines(string(archive.Comment)) {
		if key, value, ok := strings.Cut(line, ":"); ok && line[0] != '#' {
			c.header[key] = append(c.header[key], strings.TrimSpace(value))
		}
	}
	for _, file := range archive.Files {
		if name, ok := strings.CutPrefix(file.Name, "edit/"); ok {
			c.edited[name] = string(file.Data)
		} else {
			c.files[name] = string(file.Data)
		}
	}
	return c
}

func (c editCase) words(key string) []string { return strings.Fields(strings.Join(c.header[key], " ")) }

func (c editCase) args(args string, env ...string) []string {
	words := c.words(args)
	for _, key := range env {
		for _, pair := range c.header[key] {
			words = append(words, "--env", pair)
		}
	}
	return words
}

// blames reports whether a diagnostic or a test's failure has this code and these words.
func (e envelope) blames(code event.Code, words string) bool {
	messages := e.said(code)
	for _, test := range e.Data.Tests {
		if f := test.Failure; f != nil && f.Code == code {
			messages = append(messages, f.Message)
		}
	}
	return slices.ContainsFunc(messages, func(message string) bool { return strings.Contains(message, words) })
}

// play checks the verdicts after the edit, and returns them.
func (c editCase) play(t *testing.T, p *project, level string) map[string]string {
	t.Helper()
	for _, command := range c.header["setup"] {
		p.shell(command)
	}
	code, first := p.test(c.args("args", "env")...)
	if slices.Contains(c.words("args"), "--sandbox") {
		level = "none"
	}
	if code != 0 || first.Data.Sandbox != level {
		t.Fatalf("before the edit: exit %d at level %s: %+v", code, first.Data.Sandbox, first)
	}
	p.write(c.edited)
	for _, name := range c.header["remove"] {
		if err := os.Remove(filepath.Join(p.dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, command := range c.header["shell"] {
		p.shell(command)
	}
	args := "args"
	if c.header["args-after"] != nil {
		args = "args-after"
	}
	code, second := p.test(c.args(args, "env", "env-after")...)
	fails, broken := c.words("fails"), c.header["broken"] != nil
	if want := min(len(fails)+len(c.header["broken"]), 1); code != want {
		t.Errorf("exit %d, want %d: %+v", code, want, second)
	}
	for _, why := range c.header["broken"] {
		if code, words, _ := strings.Cut(why, " "); !second.blames(event.Code(code), words) {
			t.Errorf("it should be broken by %s: %+v", why, second)
		}
	}
	for name, got := range second.outcomes() {
		if !broken && (got == "failed") != slices.Contains(fails, name) {
			t.Errorf("%s: %s, and the failures should be %v", name, got, fails)
		}
	}
	// Keys must not widen in silence, nor where the case does not expect it.
	diagnostics := slices.Concat(first.Diagnostics, second.Diagnostics)
	for _, code := range []event.Code{event.NoFunctionKeys, event.UnknownGo} {
		given := slices.ContainsFunc(diagnostics, func(d event.Diagnostic) bool { return d.Code == code })
		if given != slices.Contains(c.words("notice"), string(code)) {
			t.Errorf("the notices should be %v: %+v", c.words("notice"), diagnostics)
		}
	}
	return second.outcomes()
}

// eachCase plays the cases that the Go which built these tests can run.
func eachCase(t *testing.T, play func(*testing.T, editCase)) {
	t.Helper()
	eachCaseOn(t, strings.Fields(runtime.Version())[0], play)
}

func eachCaseOn(t *testing.T, toolchain string, play func(*testing.T, editCase)) {
	t.Helper()
	paths, err := filepath.Glob("testdata/cases/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		c := readCase(t, path)
		if !c.runsOn(toolchain) {
			continue
		}
		c.lowerGoLines(toolchain)
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			play(t, c)
		})
	}
}

// playInFull also checks what comes from the cache.
func (c editCase) playInFull(t *testing.T, env ...string) {
	t.Helper()
	p := newProject(t, c.files)
	p.env = env
	outcomes := c.play(t, p, "namespaces")
	for _, name := range c.words("cached") {
		if outcomes[name] != "cached" {
			t.Errorf("%s: %s, want cached", name, outcomes[name])
		}
	}
}

func TestEditsRerunWhatTheyReachAndNoMore(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "gcc")
	eachCase(t, func(t *testing.T, c editCase) { c.playInFull(t) })
}

var allOnOldGo = flag.Bool("all-on-old-go", false, "play every case on the oldest Go, not only those about building")

func TestCasesOnTheOldestAndNewestGo(t *testing.T) {
	if os.Getenv("CI") != "true" && !*allOnOldGo {
		t.Skip("it takes minutes, so only CI=true or -all-on-old-go runs it")
	}
	aboutBuilding := regexp.MustCompile(`vet|compile|link-|cgo|embed|flags|pgo|init-|probe|generic|build|precise|runtime-caller`)
	needNamespaces(t)
	needProgram(t, "gcc")
	list, err := os.ReadFile("testdata/toolchains.txt")
	if err != nil {
		t.Fatal(err)
	}
	for toolchain := range strings.FieldsSeq(string(list)) {
		t.Run(toolchain, func(t *testing.T) {
			env := needToolchain(t, toolchain)
			old := version.Compare(toolchain, strings.Fields(runtime.Version())[0]) < 0
			eachCaseOn(t, toolchain, func(t *testing.T, c editCase) {
				if old && !*allOnOldGo && !aboutBuilding.MatchString(filepath.Base(t.Name())) {
					t.Skip("it does not depend on the go command: see -all-on-old-go")
				}
				c.playInFull(t, env...)
			})
		})
	}
}

// needToolchain returns the variables that choose an installed toolchain. With it first
// on PATH, no go command has to start another.
func needToolchain(t *testing.T, toolchain string) []string {
	t.Helper()
	cmd := exec.Command("go", "env", "GOROOT")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "GOTOOLCHAIN="+toolchain, "GOPROXY=off", "GOROOT=")
	out, err := cmd.Output()
	if err != nil {
		lacks(t, toolchain)
	}
	bin := filepath.Join(strings.TrimSpace(string(out)), "bin")
	return []string{"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "GOTOOLCHAIN=local", "GOROOT="}
}
