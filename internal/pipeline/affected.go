package pipeline

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/git"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/toolchain/golang"
)

// MergeBase is the Request.Affected for where HEAD left the default branch.
const MergeBase = "merge-base"

// history is what changed since a revision.
type history struct {
	root    string
	changes []git.Change
	// data is a changed file that is not Go source, or "".
	data string
	// schema names a change that can reach the database's template, or is "".
	schema string
	// hasServices says that tests can reach a service, whose command may be made from any file.
	hasServices bool
	// outputs are those of the declared actions. Git may ignore them, and any change may have altered them.
	outputs []string
	// before returns the packages as they were, by id. It lacks any that cannot
	// be planned there, and so selects their tests.
	before func() map[string]*golang.Package
	// top is the repository's folder, and ignored returns what git ignores in it.
	top     string
	ignored func() ([]string, error)
	links   golang.Links
}

// narrowToAffected leaves a test out only if one trace holds both at the
// revision and now. A test without a trace goes by its package's imports,
// unless it can depend on other source.
func (p *plan) narrowToAffected(ctx context.Context) error {
	repository, err := git.Open(ctx, p.Root)
	if err != nil {
		return err
	}
	commit, err := p.revision(ctx, repository)
	if commit == "" {
		return err
	}
	dir, err := os.MkdirTemp(p.scratch.dir, "revision")
	if err != nil {
		return err
	}
	defer func() { _ = store.RemoveTree(dir) }() // Closing the session tries again.
	h := &history{root: p.Root, top: repository.Top, links: golang.Links{}, hasServices: len(p.config.Services) > 0}
	for _, action := range p.config.Actions {
		for _, output := range action.Outputs {
			h.outputs = append(h.outputs, p.path(output))
		}
	}
	h.ignored = sync.OnceValues(func() ([]string, error) { return repository.Ignored(ctx) })
	if h.changes, err = repository.Changes(ctx, commit, dir); err != nil {
		return event.Errorf(event.ToolchainBroken, "git cannot compare the workspace with %s: %v", p.request.Affected, err)
	}
	h.changes = slices.DeleteFunc(h.changes, func(c git.Change) bool { return under(p.store.Dir(), c.Path) })
	h.data = h.first(func(c git.Change) bool {
		return filepath.Ext(c.Path) != ".go" || strings.Contains(c.Path, "/testdata/")
	})
	h.schema = h.first(func(c git.Change) bool {
		return p.config.Postgres.Migrate != nil || slices.ContainsFunc(p.database.Inputs(), func(path string) bool {
			target, _ := filepath.EvalSymlinks(path)
			return under(path, c.Path) || under(c.Path, path) || target != "" && under(target, c.Path)
		})
	})
	h.before = sync.OnceValue(func() map[string]*golang.Package { return p.planAt(ctx, repository, commit, dir) })

	rules := h.first(func(c git.Change) bool { return c.Path == filepath.Join(p.Root, config.Name) })
	p.groups = slices.DeleteFunc(slices.Clone(p.groups), func(g *group) bool {
		if g.pkg != nil && !under(h.top, g.pkg.Dir) {
			for _, t := range g.tasks {
				t.affected = "it lies outside the repository"
			}
			return false
		}
		touched := h.touching(g)
		g.tasks = slices.DeleteFunc(g.tasks, func(t *task) bool {
			if t.affected = changed(rules); t.affected == "" {
				t.affected = h.reaches(p.cache, t, touched)
			}
			if t.affected == "" && p.lastFailed(t) {
				t.affected = h.beyondGit(p.cache, t)
			}
			return t.affected == ""
		})
		return touched == "" && len(g.tasks) == 0 && !h.mayNotBuild(p.cache, g)
	})
	return ctx.Err()
}

// revision returns no commit and no error if every test must stay selected.
func (p *plan) revision(ctx context.Context, repository git.Repository) (string, error) {
	help := "name a revision, as in --affected=origin/main"
	if repository.Shallow(ctx) {
		help = "this is a shallow clone: fetch more history, as with `git fetch --unshallow`"
	}
	if p.request.Affected != MergeBase {
		if commit := repository.Commit(ctx, p.request.Affected); commit != "" {
			return commit, nil
		}
		return "", event.Errorf(event.UsageInvalid, "git knows no revision %s", p.request.Affected).WithHelp(help)
	}
	commit := repository.MergeBase(ctx)
	if commit == "" {
		p.notices = append(p.notices, event.Warnf(event.NoMergeBase, "the merge base with the default branch is not known, so every test is selected").WithHelp(help))
	}
	return commit, nil
}

func (p *plan) planAt(ctx context.Context, repository git.Repository, commit, dir string) map[string]*golang.Package {
	top, err := repository.Export(ctx, commit, dir)
	if err != nil {
		return nil
	}
	root := filepath.Join(top, strings.TrimPrefix(p.Root, repository.Top))
	from := filepath.Join(root, strings.TrimPrefix(p.Dir, p.Root))
	var targets []golang.Target
	for _, g := range p.groups {
		if target, err := golang.ParseTarget(root, root, g.ID); err == nil && g.pkg != nil {
			targets = append(targets, target)
		}
	}
	// Its notes are never saved: the folder is about to go.
	packages, _ := golang.New(root, p.store, &cas.Memo{}).Plan(ctx, golang.Request{Dir: from, Targets: targets, Flags: p.request.Flags})
	byID := map[string]*golang.Package{}
	for _, pkg := range packages {
		if len(pkg.Errors) == 0 {
			byID[pkg.ID] = pkg
		}
	}
	return byID
}

// first names the first change that passes a test, or is "".
func (h *history) first(test func(git.Change) bool) string {
	if i := slices.IndexFunc(h.changes, test); i >= 0 {
		return strings.TrimPrefix(h.changes[i].Path, h.root+"/")
	}
	return ""
}

func anyChange(git.Change) bool { return true }

// isManifest reports whether a change can stand for one to installed packages, which git does not see.
func isManifest(c git.Change) bool { return detect.IsManifest(c.Path) }

func changed(name string) string {
	if name == "" {
		return ""
	}
	return name + " changed"
}

// touching names a change that can reach a package's test binary or a unit, or is "".
func (h *history) touching(g *group) string {
	if g.pkg == nil {
		return h.first(anyChange)
	}
	reach := g.pkg.Footprint(h.links)
	touched := h.first(func(c git.Change) bool { return reach.Touches(c.Path) })
	if touched == "" && slices.ContainsFunc(h.outputs, reach.Touches) {
		return h.first(anyChange)
	}
	return touched
}

// mayNotBuild reports whether a group must be checked although no change is among
// its files. Those are the files that it has now, so they lack whatever was removed.
func (h *history) mayNotBuild(cache *actions.Cache, g *group) bool {
	_, checkedBefore := cache.Trace(g.check)
	return len(g.Errors) > 0 || !g.check.Found && (checkedBefore || h.data != "")
}

// mayUseOtherSource reports whether a task can depend on Go files that it does not import.
func (h *history) mayUseOtherSource(t *task) bool {
	return t.rules.Sandbox && (h.hasServices || t.rules.Postgres && h.schema != "") || t.group.pkg != nil && t.group.pkg.MayReadSource()
}

// reaches says how the changes reach a task, or is "".
func (h *history) reaches(cache *actions.Cache, t *task, touched string) string {
	trace, traced := cache.Trace(t.answer)
	switch {
	case !t.answer.Found && traced:
		// What changed may be a file that git does not see.
		return cmp.Or(t.changes(trace), changed(h.first(anyChange)), "its trace no longer holds")
	case len(h.changes) == 0:
		return ""
	case len(t.rules.Needs) > 0 || t.group.unit != nil && t.group.unit.Listed:
		// Its trace names what was built, and not what that was built from.
		return changed(h.first(anyChange))
	case !t.answer.Found || !traced || t.answer.Result.Failed:
		// A run that failed may have stopped short of what the test reads.
		if touched != "" {
			return changed(touched)
		}
		if h.data == "" && h.mayUseOtherSource(t) {
			return changed(h.first(anyChange))
		}
		if !traced || h.data != "" {
			return changed(h.data)
		}
	}
	for _, input := range trace.Paths {
		if why := h.touchingPath(input.Name); why != "" {
			return changed(why)
		}
	}
	if t.group.pkg == nil {
		return changed(h.first(isManifest))
	} else if touched == "" {
		return ""
	}
	old := h.before()[t.group.ID]
	if old == nil || !slices.Equal(sortedInputs(old), sortedInputs(t.group.pkg)) {
		return changed(touched)
	}
	return changedCode(old, trace)
}

// lastFailed reports whether a task is known to fail, or did when it last ran here.
func (p *plan) lastFailed(t *task) bool {
	if t.stored != nil {
		return slices.ContainsFunc(t.stored, func(r report) bool { return failing(r.verdict.Status) })
	}
	return slices.ContainsFunc(t.tests, func(test test) bool { return p.lasts[test.id].Result.Failed })
}

// beyondGit names a file behind a failure whose state at the revision is not
// known, or is "". Such a failure may be new although git shows no change.
func (h *history) beyondGit(cache *actions.Cache, t *task) string {
	ignored, err := h.ignored()
	if err != nil {
		return "it failed, and git cannot say which files it ignores"
	}
	var paths []string
	if t.group.pkg != nil {
		paths = slices.Sorted(maps.Keys(t.group.pkg.Footprint(h.links).Files))
	}
	trace, _ := cache.Trace(t.answer)
	for _, input := range trace.Paths {
		if path := h.pathOf(input.Name); path != "" {
			paths = append(paths, path)
		} else if input.Name == dataName || input.Name == treeName {
			paths = append(paths, ignored...)
		}
	}
	for _, path := range paths {
		unseen := slices.ContainsFunc(ignored, func(dir string) bool { return under(dir, path) }) ||
			!under(h.top, path) && !under(path, h.top) && !isSystem(h.root, path)
		if !unseen {
			continue
		}
		if _, err := os.Lstat(path); err == nil {
			return "it failed, and git does not see " + strings.TrimPrefix(path, h.root+"/")
		}
	}
	return ""
}

// pathOf returns the file that one of a trace's paths is about, or "".
func (h *history) pathOf(name string) string {
	switch aspect, path, _ := strings.Cut(name, " "); {
	case !slices.Contains([]graph.Aspect{graph.Status, graph.Content, graph.Sources, graph.ModTime}, graph.Aspect(aspect)):
		return ""
	case filepath.IsAbs(path):
		return path
	default:
		return filepath.Join(h.root, path)
	}
}

func sortedInputs(pkg *golang.Package) []actions.Input {
	return slices.SortedFunc(slices.Values(pkg.Inputs()), func(a, b actions.Input) int { return strings.Compare(a.Name, b.Name) })
}

// touchingPath names a change to what one of a trace's paths covers, or is "".
func (h *history) touchingPath(name string) string {
	aspect, _, _ := strings.Cut(name, " ")
	path := h.pathOf(name)
	switch {
	case name == dataName:
		return h.data
	case name == databaseName:
		return h.schema
	case name == treeName:
		return h.first(anyChange)
	case path == "":
		return ""
	}
	return h.first(func(c git.Change) bool {
		return under(cmp.Or(c.Moved, c.Path), path) || c.Moved != "" && filepath.Dir(c.Moved) == path && graph.Aspect(aspect) != graph.Status
	})
}
