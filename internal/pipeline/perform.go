package pipeline

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/local"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/sandbox"
)

// attempt is a task's execution, worded for the report.
type attempt struct {
	*execution
	reports []report
	outputs []string
}

func (a *attempt) failed() bool {
	return slices.ContainsFunc(a.reports, func(r report) bool { return failing(r.verdict.Status) })
}

// perform runs a task that missed, and reports and records its tests.
func (r *run) perform(w *work, t *task) {
	defer r.ended(w)
	if r.pending.Err() != nil {
		return
	}
	r.diagnose(r.TakeDamage()...) // It is why the task missed.
	// A file that was saved before the run began must not look saved during it.
	time.Sleep(time.Until(r.began.Add(stamp.Tick + time.Millisecond)))
	if t.parallel {
		r.runParallel(w, t)
		return
	}
	r.started(t)
	defer r.timeSuites(t, time.Now())
	first, err := r.attempt(w, t)
	if err == nil && first.database.GaveUp {
		// It stopped waiting for a template, which is ready by now.
		first, err = r.attempt(w, t)
	}
	for retry := 0; err == nil && retry < r.request.Retries && first.hasStatus(event.Failed); retry++ {
		var again *attempt
		if again, err = r.attempt(w, t); err == nil {
			first.markFlaky(again)
		}
	}
	if err != nil && Diagnose(err).Code == event.MachineLimit {
		r.notice(Diagnose(err), t.tests[0].id) // It has no verdict, and the others may yet get one.
		return
	} else if err != nil {
		r.fail(err)
		return
	}
	if t.group.open() {
		r.counted(t, first.tests)
	}
	if first.hasStatus(event.Failed) && t.group.Options.FailFast {
		r.halt()
	}
	if !r.suspect(w, first) {
		r.deliver(first)
	}
}

func (a *attempt) hasStatus(status event.Status) bool {
	return slices.ContainsFunc(a.reports, func(r report) bool { return r.verdict.Status == status })
}

// markFlaky keeps the failure's details for a test that passed on a retry.
func (a *attempt) markFlaky(again *attempt) {
	passed := map[string]bool{}
	for _, r := range again.reports {
		passed[r.verdict.Name] = r.verdict.Status == event.Passed
	}
	// A file that ended early may have tests that only the retry knows.
	if whole := a.reports[0].verdict; a.task.group.open() && whole.Status == event.Failed && passed[whole.Name] {
		again.reports[0], again.outputs[0] = a.reports[0], a.outputs[0]
		*a = *again
	}
	for i := range a.reports {
		if v := &a.reports[i].verdict; v.Status == event.Failed && passed[v.Name] {
			forgive(v)
		}
	}
}

// forgive makes flaky a failed test and its failed subtests, at every depth.
func forgive(v *event.Verdict) {
	if v.Status == event.Failed {
		v.Status = event.Flaky
	}
	for i := range v.Subtests {
		forgive(&v.Subtests[i])
	}
}

// attempt turns to the binary without probes where they could change the verdict.
func (r *run) attempt(w *work, t *task) (*attempt, error) {
	if a := r.received(w, t); a != nil {
		return a, nil
	}
	if w.binary.Probed && t.wantsProbes() {
		x, err := r.execute(r.ctx, t, w.binary)
		if err != nil {
			return nil, err
		}
		if !x.NeedsPlainBuild {
			return r.word(x), nil
		}
	}
	binary, err := w.plain()
	if err != nil {
		return nil, err
	}
	if len(binary.Errors) > 0 {
		return nil, binary.Errors[0] // The source was edited since the first build.
	}
	x, err := r.execute(r.ctx, t, binary)
	if err != nil {
		return nil, err
	}
	return r.word(x), nil
}

// command forms a task's process, and names it.
func (r *run) command(t *task, binary golang.Binary) (string, golang.Run, executor.Action) {
	id := t.group.ID
	if len(t.tests) == 1 && !t.group.open() {
		id = t.tests[0].id
	}
	var (
		process golang.Run
		action  executor.Action
	)
	if own := (map[string]string{"ASSAY_SEED": strconv.FormatInt(r.seed, 10), "ASSAY_TEST_ID": id}); t.group.unit != nil {
		if r.request.Write {
			own["ASSAY_WRITE"] = "1" // A runner then updates its snapshots.
		}
		action = commandAction(t.group.tools, t.command, t.env, own)
		action.Timeout = t.timeout
	} else {
		process = golang.Run{Binary: binary, Tests: t.names(), Args: r.request.Args, Timeout: t.timeout, Seed: r.seed, Env: t.env.with(own)}
		action = t.group.pkg.Action(process)
		action.Readable = append(action.Readable, t.env.programs()...)
	}
	action.Network, action.WriteWorkspace = t.rules.Network || !t.rules.Sandbox, r.request.Write
	return id, process, action
}

// execute runs one process. An error says that the sandbox broke, that a limit of the
// machine made it fail, or that ctx ended.
func (r *run) execute(ctx context.Context, t *task, binary golang.Binary) (*execution, error) {
	level := r.highest()
	if !t.rules.Sandbox {
		level = sandbox.None
	}
	id, process, action := r.command(t, binary)
	if err := machine.CanRun(machine.Scratch()); err != nil && action.Program != "" {
		return nil, err
	}
	box, err := r.opener(level)()
	if err != nil {
		return nil, brokenSandbox(id, err)
	}
	x, leases, keep := &execution{task: t, tests: t.tests, binary: binary}, r.lease(t, box), ""
	defer r.request.Series.noteWrites(x, time.Now(), r.request.Write)
	limitMet := machine.Watch(machine.Scratch())
	x.outcome, err = local.Executor{Sandbox: box, Workspace: t.group.workspace(r.Root), Scratch: r.dir, Attach: leases.attach}.Run(ctx, action)
	if err == nil && x.outcome.ExitCode != 0 && r.request.KeepFailed && t.action.Name != "" && !t.parallel {
		keep = id
	}
	x.limit = limitMet(string(x.outcome.Output))
	released := leases.release(ctx, x, keep)
	switch {
	case ctx.Err() != nil && (err != nil || released != nil):
		return nil, ctx.Err()
	case err != nil:
		return nil, brokenSandbox(id, err)
	case released != nil:
		return nil, released
	case x.limit != nil && (x.outcome.ExitCode != 0 || x.database.Migration != nil):
		return nil, x.limit
	case x.database.Migration != nil && Diagnose(x.database.Migration).Code == event.MachineLimit:
		return nil, x.database.Migration
	}
	if t.group.unit != nil {
		x.tests, x.Results = r.readUnit(t, x.outcome)
		// A tool's own scratch files are no writes of the test's.
		x.outcome.Accesses = slices.DeleteFunc(x.outcome.Accesses, func(a sandbox.Access) bool {
			return t.command.Weigh != nil && t.command.Weigh(a) == toolchain.Unused
		})
	} else {
		x.read(process)
	}
	x.outcome.Output, x.outcome.Files = nil, nil
	return x, nil
}

// read interprets the outcome of a Go test binary.
func (x *execution) read(process golang.Run) {
	x.Reading = x.task.group.pkg.Read(process, x.outcome)
	for _, test := range x.tests {
		x.parallel = append(x.parallel, x.task.group.Options.Race() && golang.MayBeParallel(x.outcome.Output, test.Name))
	}
}

func brokenSandbox(id string, err error) error {
	return event.Errorf(event.SandboxBroken, "cannot run %s: %v", id, err).WithHelp("see `assay doctor`, or use --sandbox off")
}

// word turns an execution into reports, with its secrets taken out.
func (r *run) word(x *execution) *attempt {
	t, a, variables := x.task, &attempt{execution: x}, r.askedFor(x)
	for i, result := range x.Results {
		r.blame(x, &result)
		rep := report{verdict: t.env.secrets.RedactVerdict(result.Verdict), kind: x.kind(), variables: variables, parallel: x.parallel != nil && x.parallel[i]}
		if v := &rep.verdict; t.rules.MayNotStart && neverStarted(*v) {
			*v = event.Verdict{Name: v.Name, Status: event.Skipped, SkipReason: "TestMain did not start it"}
		}
		if len(x.tests) == 1 || t.group.open() && i == 0 {
			rep.verdict.DurationMS = x.outcome.Duration.Milliseconds()
		}
		if t.group.open() {
			rep.file, rep.line = x.tests[i].File, x.tests[i].Line
		}
		if rep.verdict.Status != event.Passed {
			rep.hints = t.env.secrets.RedactHints(append(r.databaseHints(x, result.Output), x.hints(r.Root, r.request.Write, result.Output)...))
		}
		if rep.verdict.Status == event.Failed {
			rep.attachments = x.attachments()
		}
		a.reports, a.outputs = append(a.reports, rep), append(a.outputs, t.env.secrets.Redact(result.Output))
	}
	return a
}

// deliver reports and records an attempt.
func (r *run) deliver(a *attempt) {
	t, reason := a.task, r.reason(a.task)
	result := actions.Result{Failed: r.noteFlakes(a) || a.failed(), Report: encodeReports(a.reports...)}
	t.ran = a.reports
	for i, rep := range a.reports {
		test := t.result(i, rep)
		if test.Reason = reason; r.request.Verbose || test.Status != event.Passed {
			test.Output = a.outputs[i]
		}
		if neverStarted(test.Verdict) {
			r.notice(event.Errorf(event.NotStarted, "never started, though its process ended without an error").
				WithHelp("if TestMain is meant to leave it out, "+ruleHelp(t, "may_not_start = true")), test.ID)
		}
		if r.finish(t.tests[i], test, true); t.audited {
			r.compare(t, i, test.Status)
		}
		if r.noteWithheld(t, i, rep); failing(test.Status) || !t.narrowed() {
			r.noteStanding(test.ID, failing(test.Status))
		}
		output := actions.File{Name: test.Name, Data: []byte(a.outputs[i])}
		result.Files = append(result.Files, output)
		// That some subtests pass says nothing of the whole test.
		if last := (actions.Result{Failed: failing(test.Status), Report: encodeReports(rep), Files: []actions.File{output}}); last.Failed || !t.narrowed() {
			r.setLast(t, i, actions.Last{Result: last, Reason: reason, Seed: r.seed})
		}
	}
	if t.group.Options.Cover && t.group.pkg != nil {
		r.cover(a.Profile)
		result.Files = append(result.Files, actions.File{Name: profileFile, Data: a.Profile})
	}
	r.noticeConduct(a)
	if !r.request.Write {
		r.recorder.add(a.execution, result)
	}
}

// setLast records the result of a task's test. Of an open unit, only a run of all
// its tests says which there are, or that the file as a whole is well.
func (r *run) setLast(t *task, i int, last actions.Last) {
	if t.group.open() && i == 0 {
		if t.name != "" && !last.Result.Failed {
			return
		}
		last.Result.Files = append(slices.Clip(last.Result.Files), t.listing())
	}
	r.recorder.write(func(b *actions.Batch) { b.SetLast(r.Root, t.tests[i].id, last, t.action.Settings) })
}

// noticeConduct tells what the sandbox had to do about a process.
func (r *run) noticeConduct(a *attempt) {
	t, id := a.task, a.task.tests[0].id
	if a.outcome.Omitted > 0 {
		r.notice(event.Warnf(event.OutputTruncated, "printed so much that the middle of its output was left out"), id)
	}
	if a.outcome.Leaked > 0 {
		r.notice(event.Warnf(event.LeakedProcesses, "left processes running, which were killed"), id)
	}
	// Arguments or variables with a write look like an attempt to update golden files.
	if !r.request.Write && len(r.request.Args)+len(r.request.Env) > 0 && t.level == sandbox.Namespaces && written(a.outcome.Outcome, r.Root) != nil {
		r.notice(event.Warnf(event.WritesDiscarded, "wrote to the workspace, and the writes were discarded").WithHelp("use --write to keep them"), id)
	}
}

// neverStarted reports whether a test's process ended well without starting it.
func neverStarted(v event.Verdict) bool {
	return v.Failure != nil && v.Failure.Code == event.NotStarted
}
