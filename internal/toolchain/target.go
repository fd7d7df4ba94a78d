package toolchain

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/workspace"
)

// Target is a part of the workspace's tests, as the user named it.
type Target struct {
	// Text is the target as typed.
	Text string
	// Tool, if set, is the Planner's tool that read it. No other tool's tests match it.
	Tool string
	// Dir is where its groups are found: there alone, unless Below is set.
	Dir   string
	Below bool
	// Folders or Paths, if set, must match a group's folder or its import path instead.
	Folders, Paths *regexp.Regexp
	// File is absolute. It, Line and Test narrow the target to some tests.
	File string
	Line int
	Test string
}

// Holds reports whether the target takes in the group with some folder and import path.
func (t Target) Holds(dir, path string) bool {
	switch {
	case t.Paths != nil:
		return t.Paths.MatchString(path)
	case t.Folders != nil:
		return t.Folders.MatchString(dir)
	}
	return dir == t.Dir || t.Below && workspace.Within(t.Dir, dir)
}

// Missing is the error for a target that names nothing.
func (t Target) Missing() error {
	return event.Errorf(event.UsageInvalid, "%s is not a folder, file, package or test here", t.Text).
		WithHelp("a target is a folder, a pattern such as ./pkg/..., a file, file:line or a test id: see `assay list`")
}

// Wildcard matches any of some patterns, in which ... stands for any text, and a
// final /... for none as well.
func Wildcard(patterns ...string) *regexp.Regexp {
	var choices []string
	for _, pattern := range patterns {
		expression := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD"))
		if before, ok := strings.CutSuffix(expression, `/\.\.\.`); ok {
			expression = before + `(/.*)?`
		}
		choices = append(choices, strings.ReplaceAll(expression, `\.\.\.`, `.*`))
	}
	return regexp.MustCompile(`(?s)^(` + strings.Join(choices, "|") + `)$`)
}

// Locate finds a path from a folder. It resolves the links in the path's folders,
// as those of the workspace's root are.
func Locate(dir, path string) (string, os.FileInfo, bool) {
	path = workspace.Path(dir, path)
	info, err := os.Stat(path)
	if err != nil {
		return "", nil, false
	}
	name := ""
	if !info.IsDir() {
		path, name = filepath.Split(path)
	}
	path, err = filepath.EvalSymlinks(path)
	return filepath.Join(path, name), info, err == nil
}
