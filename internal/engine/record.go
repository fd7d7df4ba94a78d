package engine

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/lock"
	"github.com/assay-build/assay/internal/trace"
)

// flushInterval bounds what a killed run loses. Each flush syncs the disk.
const flushInterval = time.Second

// Record has the next flush decide on a run, store it and share it.
func (e *Engine) Record(run *Run) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ended = append(e.ended, run)
}

// Forget has the next flush remove the results that held for an entry, here and in the cluster.
func (e *Engine) Forget(entry *Entry) { e.Record(failure(entry)) }

// failure is a run that only contradicts the results that held before it.
func failure(entry *Entry) *Run { return &Run{Entry: entry, Result: actions.Result{Failed: true}} }

// Write adds other records to the next flush.
func (e *Engine) Write(add func(*actions.Batch)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	add(&e.pending)
}

// KeepFlushing flushes in the background, from time to time. save goes before the first flush
// and after the last. stop flushes the rest, and returns the first error of any write.
func (e *Engine) KeepFlushing(save func() error) (stop func() error) {
	var err error
	first := sync.OnceFunc(func() { err = cmp.Or(save(), e.flush()) })
	go first()
	flush := func() {
		first() // This waits for it.
		err = cmp.Or(err, e.flush())
	}
	stopFlushing := lock.Every(flushInterval, flush)
	return func() error {
		stopFlushing()
		if flush(); err != nil {
			return err
		}
		return save()
	}
}

func (e *Engine) flush() error {
	e.mu.Lock()
	batch, runs := e.pending, e.ended
	e.pending, e.ended = actions.Batch{}, nil
	e.mu.Unlock()
	return e.commit(&batch, runs)
}

// commit decides on some runs, and stores them with the rest of a batch.
func (e *Engine) commit(batch *actions.Batch, runs []*Run) error {
	// Runs that were looked up by one view are traced by one too, so a file is read once.
	after, private, reasons := map[*trace.View]*trace.View{}, map[actions.Key]bool{}, make([]string, len(runs))
	ranHere := map[actions.Key]bool{}
	for i, run := range runs {
		// Only a worker's outcome has digests. A check has no process, and is the same wherever it is made.
		ranHere[run.Entry.Answer.Key()] = len(run.Processes) > 0 && run.Processes[0].Digests == nil
		before := run.Entry.State.View
		if after[before] == nil {
			after[before] = before.Again()
		}
		t, err := run.Trace(after[before])
		reasons[i] = run.Entry.State.Env.Secrets.Redact(Decide(e.Workspace.Root, run, err))
		result := run.Result
		if result.Failed = result.Failed || reasons[i] != ""; result.Failed && !run.Remembered {
			// Even without a trace it removes the passes that it may contradict.
			t, result = nil, actions.Result{Failed: true}
		}
		if batch.Add(run.Entry.Answer, t, result); run.Entry.Private || run.private {
			private[run.Entry.Answer.Key()] = true
		}
	}
	if e.Cluster != nil {
		shared := slices.DeleteFunc(slices.Clone(batch.Runs()), func(run actions.Run) bool { return private[run.Key] })
		e.Cluster.Share(shared, func(key actions.Key) bool { return ranHere[key] })
	}
	for _, view := range after {
		e.Saw(view)
	}
	err := e.Workspace.Cache.Commit(batch)
	for i, run := range runs {
		if run.Decided != nil {
			run.Decided(reasons[i])
		}
	}
	return err
}
