package pipeline

import (
	"os"
	"slices"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
)

// buildAndRun starts each part's tests as soon as its program is there. Parts with
// nothing to run are checked meanwhile. slots is how many tests run at once.
func (r *run) buildAndRun(works []*work, slots int) {
	start := time.Now()
	var err error
	if r.dir, err = os.MkdirTemp(r.workspace.Scratch, "run"); err != nil {
		r.fail(err)
		return
	}
	defer func() { _ = store.RemoveTree(r.dir) }() // Closing the workspace tries again.
	r.workspace.Sweep()
	r.crews.Plan, r.crews.Slots = r.plan, slots
	r.gitFolders = trace.GitFolders(r.workspace.Root)
	if r.request.Jobs+r.plan.Options.Jobs == 0 {
		// sleepersPerCore bounds the tests that start ahead of their turn while others sleep.
		const sleepersPerCore = 4
		defer machine.WhenIdle(func() { r.queue.Overtake(sleepersPerCore * slots) })()
	}
	r.recallEarlierChecks(slices.DeleteFunc(slices.Clone(works), func(w *work) bool { return w.checked })...)

	byGroup, compiled, programs := map[toolchain.Group]*work{}, []string(nil), 0
	for _, w := range works {
		if byGroup[w.part.Group] = w; w.part.Compiled() {
			compiled = append(compiled, w.part.Info.ID)
		}
		programs += min(len(w.misses), 1)
	}
	r.tally.setBuilding(true, compiled...)
	var waiting []executor.Job
	ready := func(g toolchain.Group, built toolchain.Built) {
		w := byGroup[g]
		// A given seed gives the same order whichever part is built first. Units wait for each other, to share commands.
		if waiting, programs = append(waiting, r.built(w, built)...), programs-min(len(w.misses), 1); r.request.Seed == nil && w.part.Compiled() || programs == 0 {
			r.queue.Add(waiting...)
			waiting = nil
		}
	}
	builders, orders := r.orders(works)
	for _, builder := range builders {
		if err := builder.Build(r.pending, *orders[builder], ready); err != nil {
			r.fail(err)
			break
		}
		if r.request.Seed == nil {
			r.queue.Add(waiting...)
			waiting = nil
		}
	}
	r.queue.Add(waiting...)
	r.tally.setBuilding(false, compiled...)
	r.tally.summary.StagesMS.Build = time.Since(start).Milliseconds()
	r.dispatcher.Wait(r.pending)
	r.queue.Wait()
	r.tryUnitsTogether()
}

// orders says what the run wants of each builder. Those with nothing to compile come first.
func (r *run) orders(works []*work) (builders []toolchain.GroupBuilder, orders map[toolchain.GroupBuilder]*toolchain.Order) {
	orders = map[toolchain.GroupBuilder]*toolchain.Order{}
	orderOf := func(part *plan.Part) *toolchain.Order {
		builder := part.Info.Builder
		if orders[builder] == nil {
			orders[builder] = &toolchain.Order{
				Scratch: r.dir, Planned: r.plan.Made, Early: r.request.Early, Fresh: r.request.NoCache,
				Plain: r.plan.Request.PlainBuild, Repeatable: r.engine.Cluster.Repeats(), Timer: r.engine.Timer,
			}
			// An audit checks the usual way, and a watch must not wait for a cluster on each save.
			if c := r.engine.Cluster; c.SharesBuilds() && r.request.Audit == 0 && r.request.Series == nil && !r.request.Early && !r.request.CheckOnly {
				orders[builder].Shared = c
			}
			if builders = append(builders, builder); !part.Compiled() {
				slices.Reverse(builders)
			}
		}
		return orders[builder]
	}
	for _, w := range works {
		need := toolchain.Need{Group: w.part.Group, Program: len(w.misses) > 0, Probes: slices.ContainsFunc(w.misses, (*job).wantsProbes), Checked: w.checked}
		if w.earlier != nil && w.earlier.Hit() {
			need.Earlier = w.earlier.Answer.Result.Report
		}
		order := orderOf(w.part)
		order.Needs = append(order.Needs, need)
	}
	if r.request.CheckOnly && !slices.ContainsFunc(r.works, func(w *work) bool { return w.broken }) {
		for _, part := range r.plan.Parts {
			order := orderOf(part)
			order.Warm = append(order.Warm, part.Group)
		}
	}
	return builders, orders
}

// wantsFunctionKeys reports whether a job's rules allow keys by function.
func (j *job) wantsFunctionKeys() bool {
	return j.task.Part.Compiled() && !j.task.Rules.PackageKeys
}

// wantsProbes reports whether a job's key can be narrower than its packages.
func (j *job) wantsProbes() bool {
	return j.wantsFunctionKeys() && j.task.Part.Group.Code().CanProbe(j.task.Names())
}

// built takes the outcome of building a part, and returns the jobs that run on this machine.
func (r *run) built(w *work, built toolchain.Built) (here []executor.Job) {
	r.tally.setBuilding(false, w.part.Info.ID)
	if len(built.Errors) > 0 {
		if r.reportBroken(w, built.Errors); w.checked || r.request.NoCache {
			r.forgetChecks(w)
		}
		return nil
	}
	w.program = built.Program
	r.tally.cover(built.Coverage)
	if built.NoProbes != nil && slices.ContainsFunc(w.misses, (*job).wantsFunctionKeys) {
		r.tally.notice(*built.NoProbes, w.part.Info.ID)
	}
	if built.Settled && !w.checked && !r.request.Early {
		r.recordChecks(w, built.Coverage)
	}
	r.reuse(w)
	for _, j := range w.misses {
		if !r.sendToWorker(j) {
			here = append(here, r.enlist(j))
		}
	}
	return here
}

// recallEarlierChecks looks for a check of each part in the same surroundings. Such a
// check outlasts most edits to the bodies of its imports' functions.
func (r *run) recallEarlierChecks(works ...*work) {
	var entries []*engine.Entry
	for _, w := range works {
		if surroundings := w.part.Group.Code().Surroundings(); surroundings != (cas.Digest{}) {
			w.earlier = r.plan.CheckEntry("recheck", w.part, trace.Opaque(surroundings))
			entries = append(entries, w.earlier)
		}
	}
	r.engine.LookUp(entries...)
}

// forgetChecks removes those that can have passed only for want of something outside their keys.
func (r *run) forgetChecks(w *work) {
	r.engine.Forget(w.part.Check)
	if r.recallEarlierChecks(w); w.earlier != nil {
		r.engine.Forget(w.earlier)
	}
}

// recordChecks stores that a part compiled and passed vet.
func (r *run) recordChecks(w *work, coverage []byte) {
	bySource := func(t *actions.Trace, after trace.State) error {
		t.Paths = []actions.Input{after.Input(trace.AllSource)}
		return nil
	}
	r.engine.Record(&engine.Run{Entry: w.part.Check, Complete: bySource, Result: actions.Result{Files: []actions.File{{Name: history.CoverageFile, Data: coverage}}}})
	if w.earlier != nil {
		r.engine.Record(&engine.Run{Entry: w.earlier, Complete: bySource, Result: actions.Result{Report: w.part.Group.Code().Compiled()}})
	}
}
