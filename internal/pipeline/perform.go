package pipeline

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/sandbox"
)

// perform runs a job that missed, and reports and records its tests.
func (r *run) perform(j *job) {
	defer r.ended(j.work)
	if r.pending.Err() != nil {
		return
	}
	r.tally.diagnose(r.workspace.TakeDamage()...) // It is why the job missed.
	// A file that was saved before the run began must not look saved during it.
	stamp.Settle(r.plan.Began)
	if j.task.Together {
		r.runParallel(j)
		return
	}
	r.tally.started(j.tests, j.task.Part.Info.Open)
	defer r.suites.Ran(j.task, time.Now())
	first, err := r.attempt(j)
	if err == nil && first.used.Database.GaveUp {
		// It stopped waiting for a template, which is ready by now.
		first, err = r.attempt(j)
	}
	if err == nil && first.missesOwnVersionTable() {
		first, err = r.attemptWithoutVersionTable(j)
	}
	if err == nil && r.redivide(first) {
		return
	}
	for retry := 0; err == nil && retry < r.request.Retries && first.hasFailure() && !first.gone; retry++ {
		var again *attempt
		if again, err = r.attempt(j); err == nil {
			first.markFlaky(again)
		}
	}
	if err != nil && Diagnose(err).Code == event.MachineLimit {
		r.tally.notice(Diagnose(err), j.tests[0].ID) // It has no verdict, and the others may yet get one.
		return
	} else if err != nil {
		r.fail(err)
		return
	}
	if j.task.Part.Info.Open {
		r.tally.tell(event.Counted{ID: j.tests[0].ID, More: plan.Count(first.tests) - plan.Count(j.tests)})
		j.tests = first.tests
	}
	if first.hasFailure() && j.task.Part.Info.Options.FailFast && !j.task.Quarantined() {
		r.halt()
	}
	if !r.suspect(first) {
		r.deliver(first)
	}
}

// attemptOnce takes a worker's outcome if there is one that counts. It turns to the plain
// program where the usual one could change the verdict.
func (r *run) attemptOnce(j *job) (*attempt, error) {
	if a := r.received(j); a != nil {
		return a, nil
	}
	program := j.work.program
	if !program.Probed() || j.wantsProbes() {
		if a, err := r.execute(r.ctx, j, program); err != nil || !a.evidence.NeedsPlain || a.used.Stopped {
			return a, err
		}
	}
	program, err := program.Plain(r.ctx)
	if err != nil {
		return nil, err
	}
	return r.execute(r.ctx, j, program)
}

// processName is the id of a task's only test, or else that of its group.
func processName(t *plan.Task) string {
	if len(t.Tests) == 1 && !t.Part.Info.Open {
		return t.Tests[0].ID
	}
	return t.Part.Info.ID
}

// launch words a task's process for its program.
func (r *run) launch(t *plan.Task) toolchain.Launch {
	l := r.plan.Launch(t)
	l.Env, l.Timeout, l.Seed, l.Level, l.Update = t.Env, t.Timeout, r.seed, t.Level, r.request.Write
	l.Extra, l.WholeFiles = map[string]string{"ASSAY_SEED": strconv.FormatInt(r.seed, 10), "ASSAY_TEST_ID": processName(t)}, t.Rules.PackageKeys || t.Level == sandbox.None
	if t.Earlier != nil {
		l.Kept = t.Earlier.Kept
	}
	return l
}

// process forms a job's action, with the servers and the freedom that its rules give it.
func (r *run) process(j *job, action executor.Action) servers.Process {
	t := j.task
	action.StandIns, action.Readable = !j.seesMachine, slices.Concat(action.Readable, r.gitFolders)
	action.Network, action.WriteWorkspace = t.Rules.Network || !t.Rules.Sandbox, r.request.Write
	return t.Pool.Process(action, t.Rules, t.Part.Info.Tools, t.Env)
}

// execute runs one process on this machine. An error says that the sandbox broke, that a
// limit of the machine made it fail, or that ctx ended.
func (r *run) execute(ctx context.Context, j *job, program toolchain.Program) (*attempt, error) {
	if j.crew != nil {
		if a, err := r.executeInCrew(ctx, j); a != nil || err != nil {
			return a, err
		}
	}
	t := j.task
	launch := r.launch(t)
	live, end := r.follow(j, program.Follow(launch))
	outcome, used, err := r.start(ctx, j, program.Action(launch), live)
	if end(); r.ctx.Err() != nil && err != nil && len(outcome.Output) > 0 && !t.Together {
		for _, result := range program.Read(launch, outcome).Results {
			j.stopped = append(j.stopped, t.Env.Secrets.Redact(result.Output))
		}
	}
	if err != nil {
		return nil, err
	}
	return r.judge(ctx, j, program.Read(launch, outcome), used)
}

// start runs an action under a job's rules. live may be nil.
func (r *run) start(ctx context.Context, j *job, action executor.Action, live *secret.Lines) (executor.Outcome, servers.Used, error) {
	t, began := j.task, time.Now()
	e, err := r.workspace.Executor(t.Rules.Sandbox)
	if err != nil {
		return executor.Outcome{}, servers.Used{}, err
	}
	if e.Workspace, e.Scratch = t.Part.Info.Workspace, r.dir; live != nil {
		e.Live = live
	}
	outcome, used, err := cmp.Or(j.pool, t.Pool).Run(ctx, e, processName(t), r.process(j, action), r.request.KeepFailed && !t.Together)
	r.request.Series.NoteWrites(used.Observations(trace.Observation{Outcome: outcome, Level: t.Level}), began, r.request.Write)
	if broken := used.Database.Migration; err == nil && broken != nil && Diagnose(broken).Code == event.MachineLimit {
		err = broken
	}
	return outcome, used, err
}

// sendToWorker reports false if a job stays here. Otherwise it comes back to the queue,
// which judges the worker's outcome or else runs the test here.
func (r *run) sendToWorker(j *job) bool {
	t := j.task
	if t.OnWorker == nil || t.Part.Info.Options.Produces || t.Pool != r.plan.Servers || j.work.program.Probed() && !j.wantsProbes() {
		return false
	} else if !r.engine.Cluster.MaySend(t.Env, t.Rules.Env) {
		r.ranHere(j, "secrets among a test's variables are not sent to the cluster")
		return false
	}
	name, launch := processName(t), r.launch(t)
	if !r.plan.MayRepeat(t) || !j.wantsProbes() { // Without probes, a test depends on its files' times.
		name = ""
	}
	r.tally.started(nil, false)
	r.dispatcher.Send(r.pending, cluster.Shipment{Name: name, Process: r.process(j, j.work.program.Action(launch)), Cost: r.plan.ExpectedTime(t), Back: func(receipt *cluster.Receipt) {
		j.receipt = receipt
		r.queue.Add(r.queued(j))
	}})
	return true
}

func (r *run) ranHere(j *job, why string) {
	r.tally.notice(event.Warnf(event.RanLocally, "ran on this machine, because %s", j.task.Env.Secrets.Redact(why)), j.tests[0].ID)
}

// received returns the attempt that a worker made, once, or nil if the job must run here.
func (r *run) received(j *job) *attempt {
	receipt, t := j.receipt, j.task.OnWorker
	if j.receipt = nil; receipt == nil {
		return nil
	} else if receipt.Problem != "" {
		r.ranHere(j, receipt.Problem)
		return nil
	}
	launch := r.launch(t)
	a := r.newAttempt(j, t, j.work.program.Read(launch, receipt.Unpack()), receipt.Used)
	a.processes = append(a.processes, receipt.Migration...)
	if a.receipt = receipt; a.evidence.NeedsPlain {
		return nil
	} else if why := r.whyUntrusted(a); why != "" {
		r.ranHere(j, why)
		return nil
	}
	if history.AnyFailing(a.reports) && t != j.task {
		// The failure is stored under the worker's key, and contradicts passes under this machine's too.
		r.engine.Forget(&j.task.Entry)
	}
	for i := range a.reports {
		a.reports[i].Remote = true
	}
	return a
}

// whyUntrusted says why a worker's attempt does not count, or is "".
func (r *run) whyUntrusted(a *attempt) string {
	own, passed, timedOut := a.processes[0], true, false
	for _, result := range a.evidence.Results {
		v := result.Verdict
		passed, timedOut = passed && whollyPassed(v), timedOut || v.Failure != nil && v.Failure.Code == event.Timeout
	}
	switch {
	case own.Signal == "SIGKILL", own.TimedOut, timedOut:
		return "it was killed or ran out of time on the worker"
	case own.ExitCode != 0 && a.used.Database.Connected && r.request.KeepFailed:
		return "--keep-failed keeps databases on this machine"
	}
	if why := a.receipt.Verify(a.task.Entry.State, a.processes, passed); why != "" {
		return why
	}
	t, err := a.engineRun().Trace(a.receipt.View)
	if err != nil {
		return err.Error()
	} else if a.receipt.Reused && (history.AnyFailing(a.reports) || engine.Decide(r.workspace.Root, a.engineRun(), nil) != "") {
		return "what a worker gave for an earlier run cannot be reused"
	}
	return a.receipt.Differs(t.Paths)
}

func whollyPassed(v event.Verdict) bool {
	return v.Status == event.Passed && !slices.ContainsFunc(v.Subtests, func(sub event.Verdict) bool { return !whollyPassed(sub) })
}
