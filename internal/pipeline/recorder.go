package pipeline

import (
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
)

// flushInterval bounds what a killed run loses. Each flush syncs the disk.
const flushInterval = time.Second

// recorder stores a run's results in batches.
type recorder struct {
	plan *plan
	// refused is told of each result that no trace can vouch for.
	refused func(id, why string)
	// share sees each batch before it is stored.
	share func(*actions.Batch)

	mu       sync.Mutex
	batch    *actions.Batch
	finished []finished

	stop  chan struct{}
	ended chan error
}

type finished struct {
	execution *execution
	result    actions.Result
}

func newRecorder(p *plan, refused func(id, why string)) *recorder {
	return &recorder{plan: p, refused: refused, batch: &actions.Batch{}, stop: make(chan struct{}), ended: make(chan error, 1)}
}

// start flushes now, in the background, and then from time to time.
func (r *recorder) start() {
	go func() {
		ticker := time.NewTicker(flushInterval)
		defer ticker.Stop()
		err := r.plan.save()
		for last := false; ; {
			if failure := r.flush(); err == nil {
				err = failure
			}
			if last {
				r.ended <- err
				return
			}
			select {
			case <-ticker.C:
			case <-r.stop:
				last = true
			}
		}
	}()
}

// close stores the rest, and returns the first error of any write.
func (r *recorder) close() error {
	close(r.stop)
	if err := <-r.ended; err != nil {
		return err
	}
	return r.plan.save()
}

func (r *recorder) write(add func(*actions.Batch)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	add(r.batch)
}

// add stores a result under the trace of its execution.
func (r *recorder) add(x *execution, result actions.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = append(r.finished, finished{x, result})
}

func (r *recorder) flush() error {
	r.mu.Lock()
	batch, done := r.batch, r.finished
	r.batch, r.finished = &actions.Batch{}, nil
	r.mu.Unlock()

	p := r.plan
	after := p.newLook()
	for _, f := range done {
		t := f.execution.task
		trace, err := f.execution.trace(after)
		why := f.execution.unreliable(p.Root)
		if err != nil && why == "" {
			why = err.Error()
		}
		if why != "" && !f.result.Failed && t.rules.Cache {
			r.refused(f.execution.tests[0].id, t.env.secrets.Redact(why))
		}
		// A result that may not be reused is remembered as a failure is. Even without
		// a trace it removes the passes that it may contradict.
		f.result.Failed = f.result.Failed || why != "" || !t.rules.Cache
		batch.Add(t.answer, trace, f.result)
		p.request.Series.noteRun(t, f.result)
	}
	p.request.Series.noteLook(after)
	r.share(batch)
	return p.cache.Commit(batch)
}
