package pipeline

import (
	"cmp"
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/sandbox"
)

// run carries a plan out.
type run struct {
	*plan
	*tally
	// ctx ends the tests that are running. pending, which halt ends too, ends the
	// work that has not begun.
	ctx, pending context.Context //nolint:containedctx // A run lasts for one call.
	halt         context.CancelFunc

	seed       int64
	dir        string
	builder    golang.Builder
	queue      *executor.Queue
	recorder   *recorder
	sharer     sharer
	dispatcher dispatcher
	// scripts holds the variables that each script names, and withheld the tests that lacked each.
	scripts  sync.Map
	withheld map[string][]string
	suites   map[*config.Suite]*suiteRun
}

// Test runs the selected tests and reuses every result that still holds. emit
// gets each event, one at a time. Whatever went wrong is among the summary's
// diagnostics. If ctx ends, finished results are kept and the rest are not run.
func (s *Session) Test(ctx context.Context, request Request, emit func(event.Event)) event.Summary {
	start, t := time.Now(), newTally(emit)
	p, err := s.planBuilt(ctx, request, t)
	defer p.closeCluster()
	if err == nil {
		err = p.consultCluster(ctx)
	}
	if err == nil {
		t.summary.Sandbox = string(p.level)
		t.diagnose(p.notices...)
		if !p.onlyUntested() {
			err = p.errNoTests()
		}
		if err != nil {
			_, _ = s.save(), p.close() // The one would only spare time, and the other has nothing to stop.
		}
	}
	t.summary.StagesMS.Plan = time.Since(start).Milliseconds()
	if err != nil {
		t.diagnose(Diagnose(err))
		t.diagnose(s.keepWithinCap(true)...)
		return t.summary
	}
	r := &run{plan: p, tally: t, ctx: ctx, withheld: map[string][]string{}, seed: *cmp.Or(request.Seed, p.options.Seed, new(rand.Int64N(100_000)))}
	request.Series.begin(p)
	r.pending, r.halt = context.WithCancel(ctx)
	defer r.halt()
	r.queue = executor.NewQueue(p.jobs())
	r.recorder = newRecorder(p, func(id, why string) {
		r.notice(event.Warnf(event.NotCached, "not cached, because %s", why), id)
	})
	r.recorder.share = r.share
	r.openSuites()
	r.carryOut()
	r.closeSuites()
	return r.conclude()
}

func (r *run) carryOut() {
	var works []*work
	cached := 0
	for _, g := range r.groups {
		w := r.newWork(g)
		works = append(works, w)
		for _, t := range w.hits {
			cached += t.count()
		}
	}
	r.summary.Seed = r.seed
	r.summary.ProcessPerTest = slices.ContainsFunc(r.groups, (*group).runsApart)
	r.expect(r.count())
	r.emit(event.Planned{Total: r.count(), Cached: cached, Seed: r.seed, Sandbox: string(r.level)})

	if r.wantsDatabase() && r.database.missing() != nil {
		r.diagnose(Diagnose(r.database.missing()))
	}
	if slices.ContainsFunc(r.groups, func(g *group) bool {
		return g.pkg != nil && len(g.tasks) > 1 && g.Options.Shuffles(r.request.Args)
	}) {
		r.diagnose(event.Warnf(event.NotShuffled, "tests that have a process of their own cannot show that they depend on their order").
			WithHelp(`to shuffle them in one process, as go test does, add a [[test.rule]] with process = "package" to ` + config.Name))
	}
	var unbuilt []*work
	for _, w := range works {
		if w.broken = len(w.Errors) > 0; w.broken {
			r.diagnoseBroken(w, w.Errors)
			continue
		}
		sound := w.check.Found || r.request.Early && len(w.misses) == 0 && !w.Options.Cover && w.pkg.TypeChecks()
		if sound {
			r.reuse(w)
		}
		if !sound || len(w.misses) > 0 {
			unbuilt = append(unbuilt, w)
		}
		for _, t := range w.misses {
			r.markUnfinished(t)
			if t.level == sandbox.None {
				// What the workspace held before any test ran.
				t.state.Path(dataName)
				t.state.Path(treeName)
				t.state.Path(gitName)
			}
		}
	}
	r.recorder.start()
	if len(unbuilt) == 0 && !r.request.vetOnly {
		return
	}
	var err error
	if r.dir, err = os.MkdirTemp(r.scratch.dir, "run"); err != nil {
		r.fail(err)
		return
	}
	defer func() { _ = store.RemoveTree(r.dir) }() // Closing the session tries again.
	r.builder = golang.Builder{Scratch: r.dir, Planned: r.made, SkipVet: r.request.Early}
	r.scratch.sweep()
	r.buildAndRun(unbuilt)
	if r.request.vetOnly && len(r.summary.Diagnostics) == len(r.plan.notices) {
		var packages []*golang.Package
		for _, g := range r.groups {
			packages = append(packages, g.pkg)
		}
		r.builder.Warm(r.pending, packages, r.level != sandbox.None)
	}
}

// markUnfinished lets --failed find tests that a run did not get to, even if it
// is killed.
func (r *run) markUnfinished(t *task) {
	if t.narrowed() || t.parallel || t.group.open() && t.name != "" {
		return
	}
	tests := t.tests
	if t.group.open() {
		tests = tests[:1] // The file stands for them all.
	}
	r.recorder.write(func(b *actions.Batch) {
		for _, test := range tests {
			if last := r.lasts[test.id]; !last.Unfinished {
				last.Unfinished = true
				b.SetLast(r.Root, test.id, last, nil)
			}
		}
	})
}

// diagnoseBroken reports why a package could not be built.
func (r *run) diagnoseBroken(w *work, errs []event.Diagnostic) {
	errs = explainAll(errs)
	// What a build says after it met a limit is no news of the code.
	if i := slices.IndexFunc(errs, func(d event.Diagnostic) bool { return d.Code == event.MachineLimit }); i >= 0 {
		w.limited, errs = true, errs[i:i+1]
	}
	r.diagnose(errs...)
}

// fail ends the run because assay, or something that it depends on, broke.
func (r *run) fail(err error) {
	if r.pending.Err() == nil {
		r.diagnose(Diagnose(err))
	}
	r.halt()
}

func (r *run) conclude() event.Summary {
	for _, g := range r.groups {
		for _, t := range g.tasks {
			for i, test := range t.tests {
				if _, ok := r.verdicts[test.id]; !ok && !test.listed() {
					continue
				} else if !ok {
					result := t.describe(i)
					if result.Status = event.NotRun; t.held != nil {
						result.Status, result.SkipReason, result.Failure = t.held.Status, t.held.SkipReason, t.held.Failure
					} else if g.broken && !g.limited {
						result.Failure = &event.Failure{Code: event.BuildFailed, Message: "its package has errors"}
					}
					if r.finish(test, result, false); result.Status == event.NotRun {
						r.markUnfinished(t)
					}
				}
				r.summary.Tests = append(r.summary.Tests, r.verdicts[test.id])
			}
		}
	}
	// Which tests an open unit has, and whether an untested package is sound, shows only now.
	if r.summary.Counts.Total == 0 && r.request.expectsTests() && r.pending.Err() == nil &&
		!slices.ContainsFunc(r.groups, func(g *group) bool { return g.broken }) {
		r.diagnose(r.noTests())
	}
	if err := r.errNoSubtests(); err != nil && r.request.expectsTests() {
		r.diagnose(Diagnose(err))
	}
	r.warnWithheld()
	if err := r.recorder.close(); err != nil {
		r.diagnose(storeWarning(err))
	}
	if err := r.close(); err != nil {
		r.diagnose(Diagnose(err))
	}
	r.finishSharing()
	r.diagnose(r.keepWithinCap(r.dir != "" || r.host.ran.Load())...)
	r.flushNotices()
	if r.ctx.Err() != nil {
		r.diagnose(Diagnose(context.Canceled))
	}
	r.writeCoverage()
	if !r.endRun.IsZero() {
		r.summary.StagesMS.Run = r.endRun.Sub(r.firstRun).Milliseconds()
	}
	return r.summary
}

func (r *run) writeCoverage() {
	if len(r.groups) == 0 || !r.groups[0].Options.Cover || r.ctx.Err() != nil {
		return
	}
	r.summary.Coverage = r.coverage.Packages()
	path := r.groups[0].Options.CoverProfile
	if path == "" {
		return
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.Dir, path)
	}
	if err := os.WriteFile(path, r.coverage.Profile(), 0o666); err != nil {
		r.diagnose(event.Errorf(event.ReportUnwritable, "cannot write the coverage profile: %v", err))
	}
}
