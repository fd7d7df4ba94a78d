package pipeline

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/event"
)

// clusterRest is how long a session goes without a cluster that failed, so that
// a watch does not wait for it on every save.
const clusterRest = 5 * time.Minute

// consultCluster asks the cluster, if there is one, about the plan's misses.
// The caller closes the cluster.
func (p *plan) consultCluster(ctx context.Context) (err error) {
	if p.cluster, err = p.openCluster(p.config.Remote, p.request.Remote); p.cluster == nil {
		return err
	}
	hidden := map[*environment]bool{}
	for _, g := range p.groups {
		for _, t := range g.tasks {
			if !hidden[t.env] {
				hidden[t.env] = true
				p.cluster.hideHeaders(t.env)
			}
		}
	}
	if time.Since(p.clusterFailed) < clusterRest {
		p.closeCluster()
		p.cluster = nil
		return nil
	}
	if err = p.noteFault(ctx, p.fetchMigration(ctx)); err == nil {
		err = p.noteFault(ctx, p.fetch(ctx))
	}
	if err == nil {
		err = p.noteFault(ctx, p.meetWorker(ctx))
	}
	if err != nil {
		_ = p.close() // It has started no server yet.
	}
	return err
}

func (p *plan) closeCluster() {
	if p != nil && p.cluster != nil {
		p.cluster.Close()
	}
}

// noteFault returns an error only if the run must end.
func (p *plan) noteFault(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	d := p.cluster.fault(err)
	if d.Severity == event.Error {
		return d
	}
	p.notices, p.clusterFailed = append(p.notices, d), time.Now()
	return nil
}

// wanted is a miss that the cluster may answer. task is nil for a package's check.
type wanted struct {
	answer actions.Answer
	task   *task
}

// fetch copies the cluster's results that hold into the store and looks up
// again, so that one piece of code decides what is a hit.
func (p *plan) fetch(ctx context.Context) error {
	var (
		keys   []actions.Key
		misses []wanted
	)
	for _, g := range p.groups {
		if len(g.Errors) > 0 {
			continue
		}
		if !g.check.Found {
			keys, misses = append(keys, g.check.Key()), append(misses, wanted{answer: g.check})
		}
		for _, t := range g.tasks {
			if !t.answer.Found && p.bypass(t) == "" && !p.failedLast(t) {
				keys, misses = append(keys, t.answer.Key()), append(misses, wanted{t.answer, t})
			}
		}
	}
	if len(keys) == 0 {
		return nil
	}
	batch, found := &actions.Batch{}, false
	err := p.cluster.Find(ctx, keys, func(i int, run actions.Run) bool {
		if t := misses[i].task; t != nil {
			reports := t.decode(run.Result.Report)
			if reports == nil || slices.ContainsFunc(reports, func(r report) bool { return failing(r.verdict.Status) }) {
				return false
			}
			for i := range reports {
				reports[i].remote = true
				p.cluster.durations[t.group.ID+":"+reports[i].verdict.Name] = time.Duration(reports[i].verdict.DurationMS+1) * time.Millisecond
			}
			run.Result.Report = encodeReports(reports...)
		}
		if !p.cache.Admits(misses[i].answer, *run.Trace) {
			return false
		}
		batch.Add(misses[i].answer, run.Trace, run.Result)
		found = true
		return true
	})
	if found {
		p.noteStore(p.cache.Commit(batch))
		p.lookUp()
	}
	return err
}

// fetchMigration gets the result of the migrate command, without which no trace
// of a test that used its database can hold. The plan settles that on first use.
func (p *plan) fetchMigration(ctx context.Context) error {
	if p.migration == nil || !slices.ContainsFunc(p.groups, func(g *group) bool {
		return slices.ContainsFunc(g.tasks, func(t *task) bool { return !t.answer.Found })
	}) {
		return nil
	}
	answer, _ := p.migration.lookUp()
	if answer.Found {
		return nil
	}
	return p.cluster.Find(ctx, []actions.Key{answer.Key()}, func(_ int, run actions.Run) bool {
		var batch actions.Batch
		batch.Add(answer, run.Trace, run.Result)
		return p.cache.Admits(answer, *run.Trace) && p.cache.Commit(&batch) == nil
	})
}

// failedLast covers the failures that left no trace to mask a pass with.
func (p *plan) failedLast(t *task) bool {
	return slices.ContainsFunc(t.tests, func(test test) bool { return p.lasts[test.id].Result.Failed })
}

// sharer uploads a run's results in the background.
type sharer struct {
	mu      sync.Mutex
	waiting []actions.Run
	busy    bool
	// refused stops the uploads after the first error.
	refused bool
	active  sync.WaitGroup
}

// share takes a batch that is about to be stored.
func (r *run) share(batch *actions.Batch) {
	if r.cluster == nil || r.cluster.settings.ReadOnly {
		return
	}
	s := &r.sharer
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refused {
		return
	}
	if s.waiting = append(s.waiting, batch.Runs()...); !s.busy {
		s.busy = true
		s.active.Go(r.upload)
	}
}

// finishSharing waits for the uploads. The database must be closed.
func (r *run) finishSharing() {
	if r.migration != nil {
		r.share(&r.migration.batch)
	}
	r.sharer.active.Wait()
}

func (r *run) upload() {
	s := &r.sharer
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.waiting) > 0 && !s.refused {
		runs := s.waiting
		s.waiting = nil
		s.mu.Unlock()
		err := r.cluster.Share(r.ctx, runs)
		r.reportFault(err)
		s.mu.Lock()
		s.refused = err != nil
	}
	s.busy = false
}

// reportFault reports an error of the cluster, and ends the run if it needs one.
func (r *run) reportFault(err error) {
	if err == nil || r.ctx.Err() != nil {
		return
	}
	if r.diagnose(r.cluster.fault(err)); r.cluster.settings.Required {
		r.halt()
	}
}
