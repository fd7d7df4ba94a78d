package toolchain

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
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
	// OtherTests are taken beside Test, and Part narrows each of them.
	OtherTests []string
	Part       Part
	// Variant, if set, is the label of the only combination of a matrix that it takes.
	Variant string
}

// Part is a piece of a top-level test. The zero Part is all of it.
type Part struct {
	// Subtests are named from below the test. Args tell the test's own framework what to run.
	Subtests, Args []string
}

// IsWhole reports whether it leaves nothing out.
func (p Part) IsWhole() bool { return p.Subtests == nil && p.Args == nil }

// Selects reports whether the target takes in a test of a package, or a part of it.
func (t Target) Selects(group *Info, test Test) bool {
	return (t.Tool == group.Tool || t.Tool == "" && t.File == "") && t.Holds(group.Dir, group.Path) &&
		(t.Test == "" || t.Test == test.Name || slices.Contains(t.OtherTests, test.Name)) &&
		(t.File == "" || t.File == test.File) && (t.Line == 0 || test.Line <= t.Line && t.Line <= test.End)
}

// PartsAsked returns, for each test of a package that no target takes whole, what the targets take of it.
func PartsAsked(targets []Target, group *Info) map[string]Part {
	if !slices.ContainsFunc(targets, func(t Target) bool { return !t.Part.IsWhole() }) {
		return nil
	}
	parts := map[string]Part{}
	for _, test := range group.Tests {
		var all Part
		whole := false
		for _, t := range targets {
			if t.Selects(group, test) {
				all, whole = Part{append(all.Subtests, t.Part.Subtests...), append(all.Args, t.Part.Args...)}, whole || t.Part.IsWhole()
			}
		}
		if !whole && !all.IsWhole() {
			parts[test.Name] = all
		}
	}
	return parts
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
