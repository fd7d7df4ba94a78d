package pipeline

import (
	"os"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/sandbox"
)

// slowTest is the duration from which a test starts ahead of the others, so
// that no core is left to finish it alone.
const slowTest = 100 * time.Millisecond

// work is what a run does for one package.
type work struct {
	*group
	hits, misses []*task
	binary       golang.Binary
	// earlier is a check in the same surroundings, if those are known.
	earlier      actions.Answer
	surroundings cas.Digest
	// parallel is the stored result of its parallel tests together, if all its tests are hits.
	parallel *task
	// plain returns the binary without probes, building it if need be.
	plain func() (golang.Binary, error)

	mu sync.Mutex
	// left counts the misses that have not ended.
	left int
	// spent sums their durations, and setUp is the least time that any spent
	// outside its test.
	spent, setUp time.Duration
	// suspects may have failed only because they ran alone.
	suspects []*attempt
}

func (r *run) newWork(g *group) *work {
	w := &work{group: g}
	g.check.Found = g.check.Found && (g.pkg == nil || !r.request.NoCache) && r.recallProfile(g, g.check)
	for _, t := range g.tasks {
		if t.held != nil {
			continue
		}
		if r.reusable(t) && r.recallProfile(g, t.answer) {
			w.hits = append(w.hits, t)
		} else {
			w.misses = append(w.misses, t)
		}
	}
	if len(w.misses) == 0 {
		if w.parallel = r.parallelTask(w); w.parallel != nil && w.parallel.stored == nil {
			w.misses, w.parallel = []*task{w.parallel}, nil
		}
	}
	w.left = len(w.misses)
	w.plain = sync.OnceValues(func() (binary golang.Binary, err error) {
		if !w.binary.Probed {
			return w.binary, nil
		}
		if kept, ok := r.kept(w, false); ok {
			return kept, nil
		}
		err = r.builder.Build(r.ctx, []*golang.Package{g.pkg}, false, func(_ *golang.Package, built golang.Binary) { binary = built })
		r.programs().keep(g.pkg, binary)
		return binary, err
	})
	return w
}

// recallProfile adds a stored result's coverage to the run's. It reports false if
// that is wanted and lost.
func (r *run) recallProfile(g *group, answer actions.Answer) bool {
	if !g.Options.Cover || g.pkg == nil {
		return true
	}
	profile, err := r.cache.Read(answer.Result, profileFile)
	r.cover(profile)
	return err == nil
}

// reuse reports a package's cached verdicts. Its check must have passed.
func (r *run) reuse(w *work) {
	r.recorder.write(func(b *actions.Batch) {
		b.Reuse(w.check)
		for _, t := range w.hits {
			b.Reuse(t.answer)
		}
	})
	for _, t := range w.hits {
		for i, stored := range t.stored {
			test := t.result(i, stored)
			if test.Cached = true; r.request.Verbose || test.Status != event.Passed {
				output, _ := r.cache.Read(t.answer.Result, test.Name) // The verdict holds without it.
				test.Output = string(output)
			}
			r.finish(t.tests[i], test, false)
			if r.noteWithheld(t, i, stored); !t.narrowed() {
				r.noteStanding(test.ID, failing(test.Status))
			}
			result := actions.Result{Failed: failing(test.Status), Report: encodeReports(stored)}
			if last := r.lasts[test.ID]; !t.narrowed() && !last.Shows(result, t.action.Settings) {
				if file := slices.IndexFunc(t.answer.Result.Files, func(f actions.File) bool { return f.Name == test.Name }); file >= 0 {
					result.Files = t.answer.Result.Files[file : file+1]
				}
				r.setLast(t, i, actions.Last{Result: result})
			}
		}
	}
	if w.parallel != nil {
		r.runParallel(w, w.parallel)
	}
	w.hits, w.parallel = nil, nil
}

// wantsFunctionKeys reports whether a task's rules and sandbox level allow keys by function.
func (t *task) wantsFunctionKeys() bool { return t.level != sandbox.None && !t.rules.PackageKeys }

// wantsProbes reports whether a task's key can be narrower than its packages.
func (t *task) wantsProbes() bool {
	return t.wantsFunctionKeys() && t.group.pkg.CanProbe() && !slices.ContainsFunc(t.names(), t.group.pkg.NeedsPlainBuild)
}

// buildAndRun starts each package's tests as soon as its binary is there.
// Packages with nothing to run are checked meanwhile.
func (r *run) buildAndRun(works []*work) {
	start := time.Now()
	var (
		probed, vetted, plain []*golang.Package
		checked, rechecked    []*golang.Package
		groups                []*group
		held                  []executor.Job
	)
	r.recallChecks(slices.DeleteFunc(slices.Clone(works), func(w *work) bool { return w.pkg == nil || w.check.Found })...)
	byPackage := map[*golang.Package]*work{}
	for _, w := range works {
		if w.pkg != nil {
			byPackage[w.pkg], groups = w, append(groups, w.group)
		}
	}
	defer r.shareIdleCores()()
	r.setBuilding(true, groups...)
	launch := func(w *work, binary golang.Binary) {
		// A given seed gives the same order whichever package is built first.
		if jobs := r.dispatch(w, r.built(w, binary)); r.request.Seed != nil {
			held = append(held, jobs...)
		} else {
			r.queue.Add(jobs...)
		}
	}
	done := func(p *golang.Package, binary golang.Binary) {
		r.programs().keep(p, binary)
		launch(byPackage[p], binary)
	}
	for _, w := range works {
		switch {
		case w.pkg == nil:
			launch(w, golang.Binary{})
			continue
		case len(w.misses) == 0 && w.earlier.Found:
			rechecked = append(rechecked, w.pkg)
			continue
		case len(w.misses) == 0:
			checked = append(checked, w.pkg)
			continue
		}
		probes := slices.ContainsFunc(w.misses, (*task).wantsProbes)
		switch binary, ok := r.kept(w, probes); {
		case ok:
			launch(w, binary)
		case probes && w.earlier.Found && !r.builder.SkipVet:
			vetted = append(vetted, w.pkg)
		case probes:
			probed = append(probed, w.pkg)
		default:
			plain = append(plain, w.pkg)
		}
	}
	err := r.builder.Build(r.pending, probed, true, done)
	if err == nil {
		builder := r.builder
		builder.SkipVet = true
		err = builder.Build(r.pending, vetted, true, done)
	}
	if err == nil {
		err = r.builder.Build(r.pending, plain, false, done)
	}
	if r.queue.Add(held...); err == nil {
		err = r.builder.Check(r.pending, checked, r.level != sandbox.None, done)
	}
	if err == nil {
		before := func(p *golang.Package) []byte { return byPackage[p].earlier.Result.Report }
		err = r.builder.Recheck(r.pending, rechecked, before, r.level != sandbox.None, done)
	}
	if err != nil {
		r.fail(err)
	}
	r.setBuilding(false, groups...)
	r.summary.StagesMS.Build = time.Since(start).Milliseconds()
	r.awaitDispatched()
	r.queue.Wait()
}

// kept returns a binary from an earlier run. It does not stand in for a check.
func (r *run) kept(w *work, probed bool) (golang.Binary, bool) {
	if !w.check.Found {
		return golang.Binary{}, false
	}
	return r.programs().fetch(w.pkg, probed, r.dir)
}

// built takes the outcome of compiling a package, and returns its jobs.
func (r *run) built(w *work, binary golang.Binary) []executor.Job {
	r.setBuilding(false, w.group)
	if w.binary, w.broken = binary, len(binary.Errors) > 0; w.broken {
		r.diagnoseBroken(w, binary.Errors)
		if w.check.Found || r.request.NoCache {
			r.forgetCheck(w)
		}
		return nil
	}
	r.cover(binary.Profile)
	if w.pkg != nil && slices.ContainsFunc(w.misses, (*task).wantsFunctionKeys) {
		if notice, lost := w.pkg.NoProbes(binary); lost {
			r.notice(notice, w.ID)
		}
	}
	if binary.Settled && !w.check.Found && !r.request.Early {
		r.recordCheck(w, binary.Profile)
	}
	r.reuse(w)
	jobs := make([]executor.Job, len(w.misses))
	for i, t := range w.misses {
		jobs[i] = executor.Job{Rank: r.rank(t), Run: func() { r.perform(w, t) }}
	}
	return jobs
}

// rank puts the last failures first, then the slow tests, longest first, then
// the rest by the seed. A given seed alone sets the order.
func (r *run) rank(t *task) uint64 {
	const firstSlow, firstOther = 1 << 32, 1 << 48
	bySeed := rank(r.seed, t.action.Name)
	last := r.lasts[t.tests[0].id]
	reports := decodeReports(last.Result.Report, 1)
	switch {
	case r.request.Seed != nil || reports == nil:
	case last.Result.Failed:
		return bySeed % firstSlow
	case reports[0].verdict.DurationMS >= slowTest.Milliseconds():
		return firstOther - uint64(reports[0].verdict.DurationMS)
	}
	return bySeed | firstOther
}

// ended notes that one of a package's misses is over, and winds up after the last.
func (r *run) ended(w *work) {
	w.mu.Lock()
	w.left--
	last := w.left == 0
	w.mu.Unlock()
	if !last || w.pkg == nil {
		return
	}
	if r.tryTogether(w); !w.misses[0].parallel {
		if t := r.parallelTask(w); t != nil {
			r.runParallel(w, t)
		}
	}
	r.suggestSharing(w)
	_ = os.Remove(w.binary.Path) // The run's folder goes too, but later.
}

// suggestSharing points out a TestMain that every test pays for.
func (r *run) suggestSharing(w *work) {
	const costly, many = 300 * time.Millisecond, 5
	if w.pkg.HasMain && len(w.misses) >= many && w.setUp >= costly {
		d := event.Warnf(event.CostlySetUp, "each of %d tests in %s spent at least %s outside the test itself, as in TestMain", len(w.misses), w.ID, w.setUp.Round(10*time.Millisecond))
		d.Severity = event.Info
		r.diagnose(d.WithHelp("to pay that once, " + ruleHelp(w.misses[0], `process = "package"`)))
	}
}
