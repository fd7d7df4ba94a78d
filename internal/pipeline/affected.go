package pipeline

import (
	"cmp"
	"context"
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
	// before returns the packages as they were, by id. It lacks any that cannot
	// be planned there, and so selects their tests.
	before func() map[string]*golang.Package
}

// narrowToAffected leaves a test out only if one trace holds both at the
// revision and now. A test without a trace goes by its package's imports.
func (p *plan) narrowToAffected(ctx context.Context) error {
	repository, err := git.Open(ctx, p.Root)
	if err != nil {
		return err
	}
	commit, err := p.revision(ctx, repository)
	if commit == "" {
		return err
	}
	h := &history{root: p.Root}
	if h.changes, err = repository.Changes(ctx, commit); err != nil {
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
	dir, err := os.MkdirTemp(p.scratch.dir, "revision")
	if err != nil {
		return err
	}
	defer func() { _ = removeTree(dir) }() // Closing the session tries again.
	h.before = sync.OnceValue(func() map[string]*golang.Package { return p.planAt(ctx, repository, commit, dir) })

	rules := h.first(func(c git.Change) bool { return c.Path == filepath.Join(p.Root, config.Name) })
	p.groups = slices.DeleteFunc(slices.Clone(p.groups), func(g *group) bool {
		touched := h.touching(g)
		g.tasks = slices.DeleteFunc(g.tasks, func(t *task) bool {
			if t.affected = changed(rules); t.affected == "" {
				t.affected = h.reaches(p.cache, t, touched)
			}
			return t.affected == ""
		})
		return touched == "" && len(g.tasks) == 0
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
func isManifest(c git.Change) bool {
	name := filepath.Base(c.Path)
	return strings.Contains(name, "lock") || strings.HasPrefix(name, "requirements") || slices.Contains(detect.Known().Markers, name)
}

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
	reach := g.pkg.Footprint()
	return h.first(func(c git.Change) bool { return reach.Touches(c.Path) })
}

// reaches says how the changes reach a task, or is "".
func (h *history) reaches(cache *actions.Cache, t *task, touched string) string {
	trace, traced := cache.Trace(t.answer)
	switch {
	case len(h.changes) == 0:
		return ""
	case len(t.rules.Needs) > 0 || t.group.unit != nil && t.group.unit.Listed:
		// Its trace names what was built, and not what that was built from.
		return changed(h.first(anyChange))
	case !t.answer.Found && traced:
		if why := t.changes(trace); why != "" {
			return why
		}
		return changed(h.first(anyChange))
	case !t.answer.Found || !traced || t.answer.Result.Failed:
		// A run that failed may have stopped short of what the test reads.
		if touched != "" {
			return changed(touched)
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

func sortedInputs(pkg *golang.Package) []actions.Input {
	return slices.SortedFunc(slices.Values(pkg.Inputs()), func(a, b actions.Input) int { return strings.Compare(a.Name, b.Name) })
}

// touchingPath names a change to what one of a trace's paths covers, or is "".
func (h *history) touchingPath(name string) string {
	aspect, path, _ := strings.Cut(name, " ")
	switch {
	case name == dataName:
		return h.data
	case name == databaseName:
		return h.schema
	case name == treeName:
		return h.first(anyChange)
	case !slices.Contains([]graph.Aspect{graph.Status, graph.Content, graph.Sources, graph.ModTime}, graph.Aspect(aspect)):
		return ""
	case !filepath.IsAbs(path):
		path = filepath.Join(h.root, path)
	}
	return h.first(func(c git.Change) bool {
		return under(cmp.Or(c.Moved, c.Path), path) || c.Moved != "" && filepath.Dir(c.Moved) == path && graph.Aspect(aspect) != graph.Status
	})
}
