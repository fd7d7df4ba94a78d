package selection

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/workspace"
)

// Test is one top-level test of a run.
type Test struct {
	ID, Name string
	// File is from the root.
	File string
	Line int
	// Implicit says that it stands for a whole process, and shows only if that fails.
	Implicit bool
	// Unselected says that it only shares a file with those that were asked for.
	Unselected bool
}

// Listed reports whether a report shows the test even if it passes.
func (t Test) Listed() bool { return !t.Implicit && !t.Unselected }

// Applying has a byte for each rule, which is 1 if the rule applies.
type Applying string

// Has reports whether the rule at an index applies.
func (a Applying) Has(rule int) bool { return a[rule] == 1 }

// Choice is a selected test with the rules that apply to it.
type Choice struct {
	Test  Test
	Rules Applying
}

// Selector is what a user asked for.
type Selector struct {
	Root    string
	Targets []toolchain.Target
	// Typed says that the user gave the targets. Failed is --failed, which takes any suite.
	Typed, Failed bool
	// Name is a part of every name to take, and Suite the only suite.
	Name, Suite string
	Rules       []config.Rule
	// Matches holds the target of each rule. It is nil for one that names nothing.
	Matches []*toolchain.Target
	// Groups are all that were found: one file's tests can be in several units.
	Groups []toolchain.Group
}

// CheckSuite fails if the suite that was asked for does not exist.
func (s *Selector) CheckSuite() error {
	var names []string
	for _, rule := range s.Rules {
		if rule.Suite != nil {
			names = append(names, rule.Suite.Name)
		}
	}
	if s.Suite == "" || slices.Contains(names, s.Suite) {
		return nil
	}
	help := "name one of " + strings.Join(names, ", ")
	if names == nil {
		help = "add a [suite.NAME] section"
	}
	return event.Errorf(event.UsageInvalid, "%s has no suite named %s", config.Name, s.Suite).WithHelp(help)
}

// Choose returns the tests of a group that are selected. For an open group that is the
// one which stands for the whole file, if any target enters it.
func (s *Selector) Choose(group *toolchain.Info) (chosen []Choice) {
	switch {
	case group.Open && len(s.askingFor(group)) > 0:
		return []Choice{{s.Whole(group), s.unitRules(group, "")}}
	case group.Open:
	case group.File != "":
		for _, test := range s.Mark(group, group.Tests) {
			if !test.Unselected {
				chosen = append(chosen, Choice{test, s.unitRules(group, test.Name)})
			}
		}
	default:
		for _, test := range group.Tests {
			takes := func(t toolchain.Target) bool { return t.Selects(group, test) }
			if !group.Options.Selects(test.Name) || !strings.Contains(test.Name, s.Name) {
				continue
			}
			rules := s.applying(takes, test.Name, false)
			if slices.ContainsFunc(s.Targets, func(t toolchain.Target) bool { return takes(t) && s.admits(t, rules) }) {
				chosen = append(chosen, Choice{s.test(group, test), rules})
			}
		}
	}
	return chosen
}

// Takes reports whether a target is one by which a test was chosen.
func (s *Selector) Takes(t toolchain.Target, group *toolchain.Info, test Test) bool {
	if group.File != "" {
		return Enters(t, group.File) && (group.Open || names(t, test.Name))
	}
	return slices.ContainsFunc(group.Tests, func(own toolchain.Test) bool { return own.Name == test.Name && t.Selects(group, own) })
}

// Whole returns the test that stands for all of an open unit.
func (s *Selector) Whole(group *toolchain.Info) Test { return s.test(group, group.Tests[0]) }

func (s *Selector) test(group *toolchain.Info, t toolchain.Test) Test {
	file := workspace.Name(s.Root, cmp.Or(t.File, group.File))
	if group.File == "" && filepath.IsAbs(file) {
		file, _ = filepath.Rel(s.Root, file) // as its package's id is spelt
	}
	return Test{ID: group.ID + ":" + t.Name, Name: t.Name, File: file, Line: t.Line, Implicit: t.StartUp && !group.HasSetUp}
}

// applying does not let a rule that names tests apply to a whole file.
func (s *Selector) applying(takes func(toolchain.Target) bool, test string, whole bool) Applying {
	applies := make([]byte, len(s.Matches))
	for i, match := range s.Matches {
		takesAny := s.Rules[i].Match != "" || !s.Rules[i].Suite.Invokes()
		if name := s.Rules[i].Name; match != nil && takesAny && takes(*match) && (name == nil || !whole && name.MatchString(test)) {
			applies[i] = 1
		}
	}
	return Applying(applies)
}

// unitRules gives all the tests of an open unit the same rules.
func (s *Selector) unitRules(group *toolchain.Info, name string) Applying {
	applies := []byte(s.applying(func(t toolchain.Target) bool { return Enters(t, group.File) && (group.Open || names(t, name)) }, name, group.Open))
	for i, rule := range s.Rules {
		// A suite with a command of its own has just what that found.
		if rule.Suite != nil && rule.Suite.Name == group.Suite {
			applies[i] = 1
		} else if rule.Suite.Invokes() {
			applies[i] = 0
		}
	}
	return Applying(applies)
}

// ProjectRules returns those that may apply to some test of the project in a folder.
func (s *Selector) ProjectRules(dir string) Applying {
	return s.applying(func(t toolchain.Target) bool {
		return Enters(t, dir+"/") || t.Tool == "" && workspace.Within(dir, t.Dir)
	}, "", true)
}

// FolderRules returns those that apply to every test in a folder.
func (s *Selector) FolderRules(dir string) Applying {
	return s.applying(func(t toolchain.Target) bool { return t.Test == "" && t.File == "" && t.Holds(dir, "") }, "", true)
}

// admits reports whether a target may take a test that it selects, given the test's
// suites. A suite that is no default must be asked for: by its name, or by a typed target
// that names one test or lies wholly in the suite.
func (s *Selector) admits(t toolchain.Target, rules Applying) bool {
	taken := s.Suite == ""
	for i, rule := range s.Rules {
		if !rules.Has(i) || rule.Suite == nil {
			continue
		}
		if rule.Suite.Name == s.Suite {
			return true
		}
		asked := s.Typed && (t.Line > 0 || t.Test != "" || rule.Name == nil && inside(t, *s.Matches[i]))
		taken = taken && (rule.Suite.Default || s.Failed || asked)
	}
	return taken
}

// askingFor returns the targets that take tests of an open unit.
func (s *Selector) askingFor(group *toolchain.Info) []toolchain.Target {
	rules := s.unitRules(group, "")
	return slices.DeleteFunc(slices.Clone(s.Targets), func(t toolchain.Target) bool { return !Enters(t, group.File) || !s.admits(t, rules) })
}

// NamePart returns what the names of an open unit's selected tests all contain. It may be "".
func (s *Selector) NamePart(group *toolchain.Info) string {
	name := s.Name
	if own := s.askingFor(group); len(own) == 1 && own[0].Test != group.Tests[0].Name {
		name = cmp.Or(own[0].Test, name)
	}
	name, _, _ = strings.Cut(name, toolchain.RepeatMark)
	return name
}

// Line returns the line of an open unit's own file that its only target names, or 0.
func (s *Selector) Line(group *toolchain.Info) int {
	if own := s.askingFor(group); len(own) == 1 && own[0].File == group.File {
		return own[0].Line
	}
	return 0
}

// Mark returns all of some tests of a unit, and marks those that the targets and names leave out.
func (s *Selector) Mark(group *toolchain.Info, found []toolchain.Test) []Test {
	chosen := make([]bool, len(found))
	for _, t := range s.Targets {
		line := s.startOf(t, group, found)
		for i, test := range found {
			file := cmp.Or(test.File, group.File)
			takes := NamesUnit(t) && file == t.File && test.Line == line
			if t.Line == 0 {
				takes = (Enters(t, group.File) || Enters(t, file)) && (names(t, test.Name) || group.Open && t.Test == group.Tests[0].Name || isRedacted(test.Name))
			}
			chosen[i] = chosen[i] || takes && s.admits(t, s.unitRules(group, test.Name))
		}
	}
	tests := make([]Test, len(found))
	for i, test := range found {
		tests[i] = s.test(group, test)
		tests[i].Unselected = !chosen[i] || !isRedacted(test.Name) && (!strings.Contains(test.Name, s.Name) || !group.Options.Selects(test.Name))
	}
	return tests
}

// startOf gives a target's line to the last test that starts at or before it.
func (s *Selector) startOf(t toolchain.Target, group *toolchain.Info, found []toolchain.Test) (line int) {
	if t.Line == 0 {
		return 0
	}
	consider := func(tests []toolchain.Test, unitFile string) {
		for _, test := range tests {
			if test.Line <= t.Line && cmp.Or(test.File, unitFile) == t.File {
				line = max(line, test.Line)
			}
		}
	}
	consider(found, group.File)
	for _, other := range s.Groups {
		consider(other.Info().Tests, "")
	}
	return line
}

// isRedacted reports whether a test's name has lost a part, so that any name that was asked for may be its own.
func isRedacted(name string) bool { return strings.Contains(name, secret.Redacted) }
