package engine

import (
	"context"

	"github.com/assay-build/assay/actions"
)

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
	entry.State.View = entry.State.View.Scope.View()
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
