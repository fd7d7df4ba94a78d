package discover

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/workspace"
)

// suite is one that may have tests which the projects' usual commands do not find.
type suite struct {
	toolchain.Invocation
	line int
	// match is nil if it takes whatever its own command finds.
	match *toolchain.Target
	// wanted says that the run may take some of its tests.
	wanted bool
	// named, if not nil, lists the only files that the run may take of it.
	named []string
}

func suitesOf(s *selection.Selector) (suites []suite) {
	for i, rule := range s.Rules {
		if rule.Suite == nil || s.Matches[i] == nil || s.Matches[i].Tool != "" || rule.Match == "" && !rule.Suite.Invokes() {
			continue
		}
		one := suite{Invocation: toolchain.Invocation{Name: rule.Suite.Name, Script: rule.Suite.Script, Args: rule.Suite.Args}, line: rule.Line}
		if rule.Match != "" {
			one.match = s.Matches[i]
		}
		if one.match != nil && filepath.Base(one.match.File) == config.Name {
			continue // It has declared commands.
		} else if !rule.Suite.Invokes() {
			one.Within = cmp.Or(one.match.File, one.match.Dir)
		}
		one.wanted = s.Suite == one.Name || s.Suite == "" && (rule.Suite.Default || s.Failed || s.Typed && one.match != nil)
		one.wanted = one.wanted && slices.ContainsFunc(s.Targets, one.meets)
		for _, target := range s.Targets {
			if !one.wanted && s.Suite == "" && selection.NamesUnit(target) && (target.Test != "" || target.Line > 0) {
				one.named = append(one.named, target.File)
			}
		}
		suites = append(suites, one)
	}
	return suites
}

// meets reports whether a target can take any of the suite's tests.
func (s suite) meets(t toolchain.Target) bool {
	return s.match == nil || workspace.Within(t.Dir, s.match.Dir) && t.File == "" || workspace.Within(s.match.Dir, t.Dir)
}

// isCompiled reports whether a planner has found the tests of a suite that has only a match.
func (s suite) isCompiled(groups []toolchain.Group) bool {
	return s.Within != "" && slices.ContainsFunc(groups, func(g toolchain.Group) bool { return s.match.Holds(g.Info().Dir, g.Info().Path) })
}

func (s suite) holds(u toolchain.Unit) bool {
	return s.match == nil || selection.Enters(*s.match, u.File)
}

// listings returns those that the suite needs besides the usual ones.
func (s suite) listings(projects []detect.Project, usual []*listing) (more []*listing) {
	if !s.wanted && s.named == nil {
		return nil
	}
	add := func(p toolchain.Project, runner toolchain.Runner) {
		if p.Suite = s.Invocation; s.match == nil || workspace.Within(p.Dir, s.match.Dir) || workspace.Within(s.match.Dir, p.Dir) {
			more = append(more, &listing{project: p, runner: runner})
		}
	}
	if s.Script != "" {
		for _, p := range projects {
			if runner, ok := p.Following(s.Script); ok {
				add(p.Project, runner)
			}
		}
		return more
	}
	// A suite with only a match is searched for if the usual commands find nothing of it.
	if s.Within != "" && slices.ContainsFunc(usual, func(l *listing) bool { return slices.ContainsFunc(l.units, s.holds) }) {
		return nil
	}
	for _, l := range usual {
		if l.problems == nil && (s.Within == "" || s.Within != l.project.Dir && workspace.Within(l.project.Dir, s.Within)) {
			add(l.project, l.runner)
		}
	}
	return more
}

// claim leaves to the suite's own listings just the units that it matches.
func (s suite) claim(listings []*listing) {
	for _, l := range listings {
		l.units = slices.DeleteFunc(l.units, func(u toolchain.Unit) bool {
			if l.project.Suite.Name == s.Name {
				return !s.holds(u) || !s.wanted && !slices.Contains(s.named, u.File)
			}
			return l.project.Suite.Name == "" && s.Within == "" && s.match != nil && s.holds(u)
		})
	}
}

// unusedScripts warns of each suite whose script no project has.
func unusedScripts(suites []suite, projects []detect.Project) (warnings []event.Diagnostic) {
	for _, s := range suites {
		if s.wanted && s.Script != "" && s.listings(projects, nil) == nil {
			warnings = append(warnings, event.Warnf(event.RuleUnused, "no project here has the script %s of suite %s", s.Script, s.Name).At(config.Name, s.line))
		}
	}
	return warnings
}
