package pipeline

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/declared"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/series"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/suites"
	"github.com/assay-build/assay/internal/workspace"
)

// run carries a plan out.
type run struct {
	plan      *plan.Plan
	request   Request
	engine    *engine.Engine
	workspace *workspace.Workspace
	tally     *tally
	// ctx ends the tests that are running. pending, which halt ends too, ends the
	// work that has not begun.
	ctx, pending context.Context //nolint:containedctx // A run lasts for one call.
	halt         context.CancelFunc

	seed int64
	// dir is the run's scratch folder. It is "" if nothing had to be built or run.
	dir        string
	works      []*work
	queue      *executor.Queue
	dispatcher *cluster.Dispatcher
	suites     *suites.Run
	crews      crews
	scripts    environ.Scripts
	// gitFolders stay visible to tests, as a worktree's may lie in a hidden folder.
	gitFolders []string
}

// Test runs the selected tests and reuses every result that still holds. emit
// gets each event, one at a time. Whatever went wrong is among the summary's
// diagnostics. If ctx ends, finished results are kept and the rest are not run.
func (s *Session) Test(ctx context.Context, request Request, emit func(event.Event)) event.Summary {
	start, r := time.Now(), &run{request: request, workspace: s.Workspace, tally: newTally(emit), ctx: ctx}
	r.pending, r.halt = context.WithCancel(ctx)
	defer r.halt()
	planner, err := s.begin(request, r.tally.diagnose)
	if err == nil {
		if r.engine = planner.Runner.Engine; request.Profiled {
			r.engine.Timer = func(e event.Timed) { r.tally.tell(e) }
		}
		r.request.PassEmpty = request.PassEmpty || planner.Options.RunsNothing
		err = s.planRun(r, planner)
	}
	r.tally.summary.StagesMS.Plan = time.Since(start).Milliseconds()
	if err != nil {
		r.tally.diagnose(event.Diagnose(err))
	} else {
		r.carryOut(planner.Runner, s.toolchains.Save)
	}
	if r.engine != nil {
		r.engine.Cluster.Close()
	}
	r.tally.diagnose(s.keepWithinCap(err != nil || r.dir != "" || planner.Runner.Worked())...)
	if r.tally.flushNotices(); err == nil && ctx.Err() != nil {
		r.tally.diagnose(event.Diagnose(context.Canceled))
	}
	return r.tally.close()
}

// Vet completes an Early run: it compiles and vets the selection's groups, and
// returns their errors. If there are none, it readies the next Early run.
func (s *Session) Vet(ctx context.Context, request Request) []event.Diagnostic {
	request.Early, request.CheckOnly, request.Series = false, true, nil
	return event.Errors(s.Test(ctx, request, func(event.Event) {}).Diagnostics)
}

// planRun gives a run its cluster and its plan.
func (s *Session) planRun(r *run, planner plan.Planner) error {
	r.request.Series.Plan()
	c, err := s.openCluster(r.ctx, planner.Runner.Config.Remote, r.request.Remote, func(faults ...event.Diagnostic) {
		// A fault is an error only if the user requires the cluster.
		if r.tally.diagnose(faults...); faults[0].Severity == event.Error {
			r.halt()
		}
	})
	if err != nil {
		return err
	}
	if time.Since(s.clusterFailed) < clusterRest {
		c.Close()
	} else {
		r.engine.Cluster = c
	}
	builder := &declared.Builder{Runner: planner.Runner, Here: r.request.Series != nil, Emit: r.tally.tell}
	if r.plan, r.tally.summary.Actions, err = planner.Ready(r.ctx, r.request, builder); err != nil {
		return err
	}
	if c.Fault() != nil {
		s.clusterFailed = time.Now()
	}
	r.tally.summary.Sandbox = string(r.plan.Level)
	r.tally.diagnose(r.plan.Notices...)
	if err := r.plan.ErrEmpty(); err != nil && !r.plan.OnlyUntested() {
		_, _ = s.toolchains.Save(), r.plan.Servers.Close() // The one would only spare time, and the other has nothing to stop.
		return err
	}
	return nil
}

// carryOut is the stages that follow the plan. save stores what planning has learnt.
func (r *run) carryOut(runner *steps.Runner, save func() error) {
	p := r.plan
	r.seed, r.queue = p.Seed(), executor.NewQueue(runner.Jobs)
	r.dispatcher = &cluster.Dispatcher{Cluster: r.engine.Cluster, Worker: p.Worker, Postgres: runner.Config.Postgres, Scope: r.engine.Scope}
	r.joinSeries()
	r.suites = suites.Open(r.ctx, runner, p.Tasks())
	r.announce()
	unready := r.reuseWhatIsChecked()
	stopFlushing := r.engine.KeepFlushing(save)
	if len(unready) > 0 || r.request.CheckOnly {
		r.buildAndRun(unready, runner.Jobs)
	}
	r.suites.Close(r.ctx)
	r.conclude()
	r.engine.Warn(stopFlushing())
	if err := p.Servers.Close(); err != nil {
		r.tally.diagnose(event.Diagnose(err))
	}
	r.writeCoverage()
}

// joinSeries tells a watch what the run selects and reads.
func (r *run) joinSeries() {
	if r.request.Series == nil {
		return
	}
	start := series.Start{Level: r.plan.Level, Paths: r.plan.Servers.Postgres.Inputs()}
	for _, part := range r.plan.Parts {
		start.Groups = append(start.Groups, part.Group)
	}
	for _, t := range r.plan.Tasks() {
		for _, test := range t.Tests {
			if test.Listed() || !t.Part.Info.Open {
				start.Tests = append(start.Tests, test.ID)
			}
		}
	}
	r.request.Series.Begin(start)
}

// announce sorts the tasks into hits and misses, and says what the run will do.
func (r *run) announce() {
	p, cached, apart, unshuffled := r.plan, 0, false, false
	for _, part := range p.Parts {
		w := r.newWork(part)
		r.works = append(r.works, w)
		for _, j := range w.hits {
			cached += plan.Count(j.tests)
		}
		// The language's own command would run these tests in one process.
		apart = apart || part.Compiled() && len(part.Tasks) > 0 && len(part.Candidates) > 1
		unshuffled = unshuffled || part.Compiled() && len(part.Tasks) > 1 && part.Info.Options.Shuffles(r.request.Args)
	}
	r.tally.summary.ProcessPerFile = p.PartsFiles()
	r.tally.planned(event.Planned{Total: p.Count(), Cached: cached, Seed: r.seed, Sandbox: string(p.Level)}, apart)
	pools := []*servers.Pool{p.Servers}
	for _, t := range p.Tasks() {
		if !slices.Contains(pools, t.Pool) {
			pools = append(pools, t.Pool)
		}
	}
	for _, pool := range pools {
		if (pool.WantsDatabase() || pool != p.Servers) && pool.Missing() != nil {
			r.tally.diagnose(event.Diagnose(pool.Missing()))
		}
	}
	if unshuffled {
		r.tally.diagnose(event.Warnf(event.NotShuffled, "tests that have a process of their own cannot show that they depend on their order").
			WithHelp(`to shuffle them in one process, as go test does, add a [[test.rule]] with process = "package" to ` + config.Name))
	}
}

// fail ends the run because assay, or something that it depends on, broke.
func (r *run) fail(err error) {
	if r.pending.Err() == nil {
		r.tally.diagnose(event.Diagnose(err))
	}
	r.halt()
}

// conclude gives the summary every test, with or without a verdict, and says what shows only now.
func (r *run) conclude() {
	var childless []string
	reached, broken := false, false
	for _, w := range r.works {
		broken = broken || w.broken
		r.warnOfWholeFailures(w)
		for _, j := range w.jobs {
			for i, test := range j.tests {
				result, ok := r.tally.verdicts[test.ID]
				if j.replaced || !ok && !test.Listed() {
					continue
				} else if !ok {
					result = r.giveUp(j, i)
				}
				r.tally.summary.Tests = append(r.tally.summary.Tests, result)
				if d, missed := r.unreached(j.task, result); missed {
					r.tally.diagnose(d)
				} else if !w.part.Compiled() || j.task.Piece != nil && j.task.Piece.Only != "" || result.Status.Failing() || w.part.Info.Options.Reaches(result.Verdict) {
					reached = reached || test.Listed()
				} else if result.Status == event.Passed {
					childless = append(childless, test.ID)
				}
			}
		}
	}
	if r.request.ExpectsTests() && r.tally.summary.Counts.Total == 0 && r.pending.Err() == nil && !broken {
		r.tally.diagnose(r.plan.NoTests())
	} else if slices.Sort(childless); !reached && childless != nil {
		d := event.Errorf(event.NoTests, "no subtest of %s matches -run", event.Some(childless)).WithHelp("`assay test -v` without -run shows the subtests there are")
		if !r.request.ExpectsTests() {
			d.Severity = event.Warning // The subtest may be in another shard, or unaffected.
		}
		r.tally.diagnose(d)
	}
	if r.plan.Options.RunsNothing && !broken {
		d := event.Warnf(event.LeftOut, "the tests were compiled and vetted; unlike go test, assay ran no init or TestMain")
		d.Severity = event.Info
		r.tally.diagnose(d)
	}
	r.tally.warnWithheld()
	r.tally.nameCommonCause()
}

// unreached has an error if a test passed without the subtests that targets ask of it.
func (r *run) unreached(t *plan.Task, test event.Test) (d event.Diagnostic, missed bool) {
	names := slices.DeleteFunc(t.Part.Info.Options.Unreached(test.Verdict), func(name string) bool {
		return t.Piece != nil && slices.Contains(t.Piece.Apart, plan.FirstLevel(name[len(test.Name)+1:]))
	})
	if len(names) == 0 || test.Status != event.Passed {
		return d, false
	}
	var known []string
	for _, c := range t.Part.Group.Code().Cases(test.Name) {
		known = append(known, test.Name+"/"+c.Name)
	}
	if last, ok := r.plan.History.Report(test.ID); ok {
		for _, sub := range last.Verdict.Subtests {
			sub.Edited(func(v *event.Verdict) { known = append(known, v.Name) })
		}
	}
	d = event.Errorf(event.NoTests, "%s has no subtest %s", t.Part.Info.ID, event.Some(names))
	return d.WithHelp("`assay test -v "+test.ID+"` shows the subtests there are").Suggest(names[0], known), true
}

// giveUp reports one of a job's tests, which the run did not get to or did not finish.
func (r *run) giveUp(j *job, i int) event.Test {
	test := j.tests[i]
	result := j.task.Describe(test)
	if result.Status = event.NotRun; i < len(j.stopped) {
		result.Output = j.stopped[i]
	}
	if held := r.suites.Held[j.task]; held != nil {
		result.Status, result.SkipReason, result.Failure = held.Status, held.SkipReason, held.Failure
	} else if j.work.broken && !j.work.limited {
		result.Failure = &event.Failure{Code: event.BuildFailed, Message: "its package has errors"}
	}
	if r.tally.finish(test, result, false); result.Status == event.NotRun {
		r.markUnfinished(j)
	}
	return r.tally.verdicts[test.ID]
}

func (r *run) writeCoverage() {
	if len(r.works) == 0 || !r.works[0].part.Info.Options.Cover || r.ctx.Err() != nil {
		return
	}
	r.tally.summary.Coverage = r.tally.coverage.Packages()
	if name := r.works[0].part.Info.Options.CoverProfile; name != "" {
		if err := os.WriteFile(workspace.Path(r.workspace.Dir, name), r.tally.coverage.Bytes(), 0o666); err != nil {
			r.tally.diagnose(event.Errorf(event.ReportUnwritable, "cannot write the coverage profile: %v", err))
		}
	}
}
