// Package engine is the one loop of everything that assay caches: look up here, look
// up in the cluster, run, decide whether the result may be reused, record it and share
// it. Tests, checks, steps, declared actions and migrations all go through it.
package engine

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
)

// Engine serves one command of the user's. It is safe for concurrent use.
type Engine struct {
	Workspace *workspace.Workspace
	// Cluster is nil if there is none.
	Cluster *cluster.Cluster
	// Scope and Facts are those of every state that it makes.
	Scope trace.Scope
	Facts trace.Facts
	// Tell gets what the user must hear. A fault of the store costs caching, and is no error.
	Tell func(...event.Diagnostic)
	// Saw gets each view that a look-up or a new trace may have read files by.
	Saw   func(*trace.View)
	Timer event.Timer

	mu      sync.Mutex
	pending actions.Batch
	ended   []*Run
}

// Entry is one action's place in the cache.
type Entry struct {
	Action actions.Action
	State  trace.State
	// Fresh says that it must run, whatever is stored. Private keeps it out of the cluster.
	Fresh, Private bool
	// Accept, if not nil, may refuse or amend a result from the cluster.
	Accept func(*actions.Result) bool

	// Answer is that of its latest look-up. Fetched says that this came from the cluster.
	Answer  actions.Answer
	Fetched bool
	// Asked says that the cluster was. Outdated is how its newest pass differs from the present, if it had one.
	Asked    bool
	Outdated trace.Difference
}

// Hit reports whether the entry has a result that may be reused.
func (n *Entry) Hit() bool { return n.Answer.Found && !n.Answer.Result.Failed && !n.Fresh }

// View takes a new view of the files, without an action's outputs.
func (e *Engine) View(outputs ...string) *trace.View {
	scope := e.Scope
	scope.LeftOut = slices.Concat(scope.LeftOut, outputs)
	view := scope.View()
	e.Saw(view)
	return view
}

// State is the present state of an action that has no compiled source.
func (e *Engine) State(env *environ.Environment, outputs ...string) trace.State {
	return trace.State{Source: trace.Opaque{}, View: e.View(outputs...), Env: env, Facts: e.Facts}
}

// Warn tells of an error of the store, if there is one.
func (e *Engine) Warn(err error) {
	if err != nil {
		e.Tell(workspace.StoreWarning(err))
	}
}

// LookUp answers each entry from this machine's store.
func (e *Engine) LookUp(entries ...*Entry) {
	defer e.Timer.Since(time.Now(), "look up", "results", strconv.Itoa(len(entries))+" actions")
	queries := make([]actions.Query, len(entries))
	for i, entry := range entries {
		queries[i] = actions.Query{Action: entry.Action, State: &entry.State}
	}
	answers, err := e.Workspace.Cache.Lookup(queries)
	for i, entry := range entries {
		entry.Answer = answers[i]
	}
	e.Warn(err)
}

// Fetch asks the cluster about the entries that missed, and reports whether it had any.
// What it has is stored and looked up again, so one piece of code decides what is a hit.
func (e *Engine) Fetch(ctx context.Context, entries ...*Entry) bool {
	var (
		misses, fetched []*Entry
		keys            []actions.Key
		batch           actions.Batch
	)
	for _, entry := range entries {
		if e.Cluster != nil && !entry.Answer.Found && !entry.Fresh && !entry.Private {
			entry.Asked = true
			misses, keys = append(misses, entry), append(keys, entry.Answer.Key())
		}
	}
	if keys == nil {
		return false
	}
	e.Cluster.Find(ctx, keys, func(i int, run actions.Run) bool {
		entry := misses[i]
		if entry.Accept != nil && !entry.Accept(&run.Result) {
			return false
		} else if !e.Workspace.Cache.Admits(entry.Answer, *run.Trace) {
			if entry.Outdated.Reason == "" {
				entry.Outdated = entry.State.Difference(*run.Trace)
			}
			return false
		}
		batch.Add(entry.Answer, run.Trace, run.Result)
		entry.Fetched, fetched = true, append(fetched, entry)
		return true
	})
	e.Warn(e.Workspace.Cache.Commit(&batch))
	e.LookUp(fetched...)
	return fetched != nil
}

// Job is an action that goes through the loop by itself, where tests go in batches.
type Job struct {
	Entry *Entry
	// Turn, if not empty, names a lock of this checkout. No two jobs of that name
	// run at once, in any process.
	Turn string
	// Reuse takes a hit, and reports false if that cannot serve. It may change the
	// workspace only once the job has its turn. If it is nil, the job always runs.
	Reuse func(hasTurn bool) (bool, error)
	// Run carries the action out. After an error, the results that held before are removed.
	Run func() (*Run, error)
}

// Find looks an entry up here and then in the cluster, and reports whether it is a hit.
func (e *Engine) Find(ctx context.Context, entry *Entry) bool {
	e.LookUp(entry)
	e.Fetch(ctx, entry)
	return entry.Hit()
}

// Do reuses a job's result, or else runs the job and records it.
func (e *Engine) Do(ctx context.Context, job Job) error {
	entry := job.Entry
	if e.LookUp(entry); job.Reuse != nil && entry.Hit() {
		if reused, err := job.Reuse(false); reused || err != nil {
			return err
		}
	}
	if job.Turn != "" {
		release, err := e.Workspace.TakeTurn(ctx, job.Turn)
		if err != nil {
			return err
		}
		defer release()
	}
	// Whoever had the turn may have done the work.
	entry.State.View = entry.State.View.Again()
	e.Saw(entry.State.View)
	if e.Find(ctx, entry) && job.Reuse != nil {
		if reused, err := job.Reuse(true); reused || err != nil {
			return err
		}
	}
	run, err := job.Run()
	if err != nil {
		run = failure(entry)
		run.private = true
	}
	if run.Entry = entry; err == nil || ctx.Err() == nil {
		e.Warn(e.commit(&actions.Batch{}, []*Run{run}))
	}
	return err
}
