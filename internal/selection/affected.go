package selection

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/git"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
)

// Revision is how the workspace differs from an earlier one. A test is left out only
// if one trace holds both then and now. A test without a trace goes by its group's
// imports, unless it can depend on other source.
type Revision struct {
	// Root is the workspace, and Top its repository's folder.
	Root, Top string
	Changes   []git.Change
	Config    config.Config
	// Schema lists the paths that the database's template is made from.
	Schema []string
	// Before returns a group as it was. It is nil for one that cannot be planned there.
	Before func(id string) toolchain.Group
	// Ignored returns what git ignores in the repository.
	Ignored func() ([]string, error)
}

// Subject is an action, with what the cache knows of it.
type Subject struct {
	// Tests are those that it runs.
	Tests  []string
	Rules  config.Settings
	State  trace.State
	Answer actions.Answer
	// Trace is the one that holds, or else the newest. It is nil if there is none.
	Trace *actions.Trace
	// Failed says that it is known to fail, or did when it last ran here.
	Failed bool
}

// Impact is a Revision, summed up for many questions.
type Impact struct {
	revision Revision
	// Each names the first change of a kind, or is "": any, to the rules, to compiled source,
	// to any other file, to the database's template, and to installed packages.
	any, rules, source, data, schema, manifest string
	// description is the first to a fake's OpenAPI file.
	description string
	// fixture is the first of data's kind that is not to a document.
	fixture string
	// outputs are those of the declared actions. Git may ignore them, and any change may have altered them.
	outputs []string
}

// Impact sums the revision up.
func (r Revision) Impact() *Impact {
	m := &Impact{revision: r}
	m.any = m.first(func(string) bool { return true })
	m.rules = m.first(func(path string) bool { return path == filepath.Join(r.Root, config.Name) })
	isCode := func(path string) bool { return detect.IsCode(strings.TrimPrefix(path, r.Root)) }
	m.source, m.data = m.first(isCode), m.first(func(path string) bool { return !isCode(path) })
	m.fixture = m.first(func(path string) bool { return !isCode(path) && !isDocument(strings.TrimPrefix(path, r.Root)) })
	m.manifest = m.first(detect.IsManifest)
	m.schema = m.first(func(path string) bool {
		return r.Config.Postgres.Migrate != nil || slices.ContainsFunc(r.Schema, func(input string) bool {
			target, _ := filepath.EvalSymlinks(input)
			return workspace.Within(input, path) || workspace.Within(path, input) || workspace.Within(target, path)
		})
	})
	for _, fake := range r.Config.Fakes {
		file := workspace.Path(r.Root, fake.OpenAPI)
		m.description = cmp.Or(m.description, m.first(func(path string) bool { return fake.OpenAPI != "" && (path == file || path == workspace.Resolve(file)) }))
	}
	for _, action := range r.Config.Actions {
		for _, output := range action.Outputs {
			m.outputs = append(m.outputs, workspace.Path(r.Root, output))
		}
	}
	return m
}

// isDocument reports whether a file is named as one that is written for people.
func isDocument(path string) bool {
	name, extension := filepath.Base(path), filepath.Ext(path)
	known := slices.Contains(strings.Fields("README LICENSE LICENCE COPYING NOTICE AUTHORS CHANGELOG CONTRIBUTING CODEOWNERS"), strings.TrimSuffix(name, ".txt"))
	return (known || slices.Contains([]string{".md", ".markdown", ".rst", ".adoc"}, extension)) && !strings.Contains(path, "/testdata/")
}

// first names the first change whose path passes a test, or is "".
func (m *Impact) first(test func(path string) bool) string {
	return m.firstChange(func(c git.Change) bool { return test(c.Path) })
}

func (m *Impact) firstChange(test func(git.Change) bool) string {
	if i := slices.IndexFunc(m.revision.Changes, test); i >= 0 {
		return workspace.Name(m.revision.Root, m.revision.Changes[i].Path)
	}
	return ""
}

func changed(name string) string {
	if name == "" {
		return ""
	}
	return name + " changed"
}

// Touching names a change that can reach a group's program, or is "".
func (m *Impact) Touching(g toolchain.Group) string {
	if g.Code() == nil {
		return m.any
	}
	touches := g.Code().Footprint().Touches
	touched := m.first(touches)
	if touched == "" && slices.ContainsFunc(m.outputs, touches) {
		return m.any
	}
	return touched
}

// MayBreak reports whether a group must be checked although no change is among its files.
// Those are the files that it has now, so they lack whatever was removed.
func (m *Impact) MayBreak(g toolchain.Group, check Subject) bool {
	return m.isOutside(g) || !check.Answer.Found && (check.Trace != nil || m.fixture != "")
}

func (m *Impact) isOutside(g toolchain.Group) bool {
	return g.Code() != nil && !workspace.Within(m.revision.Top, g.Info().Dir)
}

// Reaches says how the changes reach a process of a group, or is "". touched is the group's Touching.
func (m *Impact) Reaches(g toolchain.Group, s Subject, touched string) string {
	if m.isOutside(g) {
		return "it lies outside the repository"
	}
	why := changed(m.rules)
	if why == "" {
		why = m.reaches(g, s, touched)
	}
	if why == "" && s.Failed {
		why = m.beyondGit(g, s)
	}
	return why
}

func (m *Impact) reaches(g toolchain.Group, s Subject, touched string) string {
	code := g.Code()
	switch {
	case !s.Answer.Found && s.Trace != nil:
		// What changed may be a file that git does not see.
		return cmp.Or(s.State.Changes(*s.Trace), changed(m.any), "its trace no longer holds")
	case m.any == "":
		return ""
	case len(s.Rules.Needs) > 0 || code == nil && !g.Info().Open:
		// Its trace names what was built, and not what that was built from.
		return changed(m.any)
	case !s.Answer.Found || s.Trace == nil || s.Answer.Result.Failed:
		// A run that failed may have stopped short of what the test reads.
		usesServers := s.Rules.Sandbox && (len(m.revision.Config.Services) > 0 || m.description != "" || s.Rules.Postgres && m.schema != "")
		switch {
		case touched != "":
			return changed(touched)
		case m.data != "" && (usesServers || code == nil || m.mayReadData(g, s)):
			return changed(m.data)
		case m.source != "" && (usesServers || code != nil && code.MayReadSource()):
			return changed(m.source)
		case s.Trace == nil:
			return ""
		}
	}
	for _, input := range s.Trace.Paths {
		if name := m.touchingPath(input.Name); name != "" {
			return changed(name)
		}
	}
	if code == nil {
		// A unit's functions are not compared with the revision's, so any change to their files counts.
		for _, input := range s.Trace.Code {
			file, _ := toolchain.SplitCode(input.Name)
			if name := m.touchingPath(s.State.View.Name(graph.Content, file)); name != "" {
				return changed(name)
			}
		}
		return changed(m.manifest)
	} else if touched == "" {
		return ""
	}
	old := m.revision.Before(g.Info().ID)
	if old == nil || !slices.Equal(sortedInputs(old), sortedInputs(g)) {
		return changed(touched)
	}
	return trace.ChangedCode(old.Code(), *s.Trace)
}

// mayReadData reports whether tests without a trace can read a changed file that is not compiled.
// The language's own runner reads a group's testdata.
func (m *Impact) mayReadData(g toolchain.Group, s Subject) bool {
	own := filepath.Join(g.Info().Dir, "testdata")
	return m.first(func(path string) bool { return workspace.Within(own, path) }) != "" || g.Code().MayRead(s.Tests, m.fixture == "")
}

func sortedInputs(g toolchain.Group) []actions.Input {
	return slices.SortedFunc(slices.Values(g.Inputs()), func(a, b actions.Input) int { return strings.Compare(a.Name, b.Name) })
}

// touchingPath names a change to what one of a trace's paths covers, or is "".
func (m *Impact) touchingPath(name string) string {
	path := trace.PathOf(m.revision.Root, name)
	if path == "" {
		return map[string]string{trace.Data: m.data, trace.Names: m.data, trace.Staged: m.any, trace.Database: m.schema, trace.Tree: m.any}[name]
	}
	listed := !strings.HasPrefix(name, string(graph.Status)+" ")
	return m.firstChange(func(c git.Change) bool {
		return workspace.Within(cmp.Or(c.Moved, c.Path), path) || c.Moved != "" && filepath.Dir(c.Moved) == path && listed
	})
}

// beyondGit names a file behind a failure whose state at the revision is not
// known, or is "". Such a failure may be new although git shows no change.
func (m *Impact) beyondGit(g toolchain.Group, s Subject) string {
	r := m.revision
	ignored, err := r.Ignored()
	if err != nil {
		return "it failed, and git cannot say which files it ignores"
	}
	var paths []string
	if g.Code() != nil {
		paths = slices.Sorted(maps.Keys(g.Code().Footprint().Files))
	}
	for _, input := range cmp.Or(s.Trace, &actions.Trace{}).Paths {
		if path := trace.PathOf(r.Root, input.Name); path != "" {
			paths = append(paths, path)
		} else if input.Name == trace.Data || input.Name == trace.Names || input.Name == trace.Tree {
			paths = append(paths, ignored...)
		}
	}
	for _, path := range paths {
		unseen := slices.ContainsFunc(ignored, func(dir string) bool { return workspace.Within(dir, path) }) ||
			!workspace.Within(r.Top, path) && !workspace.Within(path, r.Top) && !trace.IsSystem(r.Root, path)
		if !unseen {
			continue
		}
		if _, err := os.Lstat(path); err == nil {
			return s.State.Env.Secrets.Redact("it failed, and git does not see " + workspace.Name(r.Root, path))
		}
	}
	return ""
}
