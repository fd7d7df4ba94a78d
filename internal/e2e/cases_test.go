package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

// editCase is one file of testdata/cases. Files named edit/PATH replace or add
// PATH after the first run. Its header has these lines:
//
//	args, args-after   extra arguments for both runs, or for the second
//	env, env-after     a variable passed to both runs, or to the second
//	setup              a command before the first run
//	remove, shell      more parts of the edit
//	fails              the tests that fail after the edit; all others pass
//	broken             the edit breaks compiling, linking or vet
//	cached             tests that must come from the cache after the edit
type editCase struct {
	header        map[string][]string
	files, edited map[string]string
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
	for name, got := range second.outcomes() {
		if !broken && (got == "failed") != slices.Contains(fails, name) {
			t.Errorf("%s: %s, and the failures should be %v", name, got, fails)
		}
	}
	return second.outcomes()
}

func eachCase(t *testing.T, play func(*testing.T, editCase)) {
	t.Helper()
	paths, err := filepath.Glob("testdata/cases/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			play(t, readCase(t, path))
		})
	}
}

func TestEditsRerunWhatTheyReachAndNoMore(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "gcc")
	eachCase(t, func(t *testing.T, c editCase) {
		outcomes := c.play(t, newProject(t, c.files), "namespaces")
		for _, name := range c.words("cached") {
			if outcomes[name] != "cached" {
				t.Errorf("%s: %s, want cached", name, outcomes[name])
			}
		}
	})
}
