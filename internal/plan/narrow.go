package plan

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/git"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/workspace"
)

// narrow applies the parts of a request that depend on stored traces.
func (p *Plan) narrow(ctx context.Context) error {
	for _, part := range p.Parts {
		part.Candidates = slices.Clone(part.Tasks)
	}
	if p.Request.Audit > 0 {
		p.narrowToSample()
	}
	if p.Request.Affected != "" {
		return p.narrowToAffected(ctx)
	}
	return nil
}

// narrowToSample keeps a random share of the tasks that would be reused.
func (p *Plan) narrowToSample() {
	cached := slices.DeleteFunc(p.Tasks(), func(t *Task) bool { return !t.Reusable })
	for _, part := range p.Parts {
		part.Tasks = nil
	}
	for _, i := range rand.Perm(len(cached))[:int(math.Ceil(p.Request.Audit*float64(len(cached))))] {
		t := cached[i]
		t.Audited, t.Part.Tasks = true, append(t.Part.Tasks, t)
		p.readAnswer(t)
	}
}

func (p *Plan) narrowToAffected(ctx context.Context) error {
	w := p.planner.Runner.Engine.Workspace
	repository, err := git.Open(ctx, w.Root)
	if err != nil {
		return err
	}
	commit, err := p.revision(ctx, repository)
	if commit == "" {
		return err
	}
	dir, err := os.MkdirTemp(w.Scratch, "revision")
	if err != nil {
		return err
	}
	defer func() { _ = store.RemoveTree(dir) }() // Closing the workspace tries again.
	changes, err := repository.Changes(ctx, commit, dir)
	if err != nil {
		return event.Errorf(event.ToolchainBroken, "git cannot compare the workspace with %s: %v", p.Request.Affected, err)
	}
	before := sync.OnceValue(func() map[string]toolchain.Group {
		top, err := repository.Export(ctx, commit, dir)
		if err != nil {
			return nil
		}
		return p.planner.Toolchains.Earlier(ctx, filepath.Join(top, strings.TrimPrefix(w.Root, repository.Top)), p.selector.Groups, p.Request.Flags)
	})
	impact := selection.Revision{
		Root: w.Root, Top: repository.Top, Config: p.planner.Runner.Config, Schema: p.Servers.Postgres.Inputs(),
		Changes: slices.DeleteFunc(changes, func(c git.Change) bool { return workspace.Within(w.Store.Dir(), c.Path) }),
		Before:  func(id string) toolchain.Group { return before()[id] },
		Ignored: sync.OnceValues(func() ([]string, error) { return repository.Ignored(ctx) }),
	}.Impact()
	subject := func(entry *engine.Entry) selection.Subject {
		s := selection.Subject{State: entry.State, Answer: entry.Answer}
		if stored, ok := w.Cache.Trace(entry.Answer); ok {
			s.Trace = &stored
		}
		return s
	}
	p.Parts = slices.DeleteFunc(p.Parts, func(part *Part) bool {
		touched := impact.Touching(part.Group)
		part.Tasks = slices.DeleteFunc(part.Tasks, func(t *Task) bool {
			s := subject(&t.Entry)
			s.Tests, s.Rules, s.Failed = t.Names(), t.Rules, history.AnyFailing(t.Stored) || t.Stored == nil && p.failedLast(t)
			t.Affected = impact.Reaches(part.Group, s, touched)
			return t.Affected == ""
		})
		return touched == "" && len(part.Tasks) == 0 && len(part.Errors) == 0 && (!part.Compiled() || !impact.MayBreak(part.Group, subject(part.Check)))
	})
	return ctx.Err()
}

// failedLast reports whether some test of a task failed when it last ran here.
func (p *Plan) failedLast(t *Task) bool {
	return slices.ContainsFunc(t.Tests, func(test selection.Test) bool { return p.History.Lasts[test.ID].Result.Failed })
}

// revision returns no commit and no error if every test must stay selected.
func (p *Plan) revision(ctx context.Context, repository git.Repository) (string, error) {
	help := "name a revision, as in --affected=origin/main"
	if repository.Shallow(ctx) {
		help = "this is a shallow clone: fetch more history, as with `git fetch --unshallow`"
	}
	if p.Request.Affected != MergeBase {
		if commit := repository.Commit(ctx, p.Request.Affected); commit != "" {
			return commit, nil
		}
		return "", event.Errorf(event.UsageInvalid, "git knows no revision %s", p.Request.Affected).WithHelp(help)
	}
	commit := repository.MergeBase(ctx)
	if commit == "" {
		p.Notices = append(p.Notices, event.Warnf(event.NoMergeBase, "the merge base with the default branch is not known, so every test is selected").WithHelp(help))
	}
	return commit, nil
}
