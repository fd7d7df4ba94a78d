package pipeline

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// attempt is one finished process of a job.
type attempt struct {
	job *job
	// task is the job's own, or its form on a worker.
	task     *plan.Task
	evidence toolchain.Evidence
	used     servers.Used
	// processes holds what was observed of it, and then of its services.
	processes []trace.Observation
	// receipt is nil unless it ran on a worker.
	receipt *cluster.Receipt
	// tests, reports and outputs go together, and hold no secret.
	tests   []selection.Test
	reports []history.Report
	outputs []string
	// gone says that its test passed without the one subtest that it was to run.
	gone bool
}

// newAttempt turns what a process showed into reports.
func (r *run) newAttempt(j *job, t *plan.Task, evidence toolchain.Evidence, used servers.Used) *attempt {
	evidence.Observation.Output, evidence.Observation.Files = nil, nil
	a := &attempt{job: j, task: t, evidence: evidence, used: used, processes: used.Observations(evidence.Observation), tests: t.Tests}
	info, secrets, variables := t.Part.Info, t.Env.Secrets, r.askedFor(t, evidence)
	if info.Open {
		found := make([]toolchain.Test, len(evidence.Results)-1)
		for i := range found {
			result := &evidence.Results[i+1]
			result.Verdict.Name = secrets.RedactName(result.Verdict.Name, cmp.Or(result.File, info.File))
			found[i] = toolchain.Test{Name: result.Verdict.Name, File: result.File, Line: result.Line}
		}
		a.tests = r.plan.Known(t, found, true)
	}
	for i, result := range evidence.Results {
		if t.Piece != nil && t.Piece.Only != "" {
			lifted, ran := liftPiece(result.Verdict, t.Tests[0].Name)
			result.Verdict, a.gone = lifted, !ran
		}
		used.Blame(r.workspace.Root, &result.Verdict, &result.Output)
		report := history.Report{Verdict: secrets.RedactVerdict(result.Verdict), Kind: a.kind(), Variables: variables, Parallel: result.Parallel}
		v := &report.Verdict
		if t.Rules.MayNotStart && neverStarted(*v) {
			*v = event.Verdict{Name: v.Name, Status: event.Skipped, SkipReason: "TestMain did not start it"}
		}
		if len(a.tests) == 1 || info.Open && i == 0 {
			v.DurationMS = evidence.Observation.Duration.Milliseconds()
		}
		if info.Open {
			report.File, report.Line = a.tests[i].File, a.tests[i].Line
		}
		if v.Status != event.Passed {
			report.Hints = secrets.RedactHints(r.hints(a, result.Output))
		}
		if v.Status == event.Failed {
			report.Attachments = used.Attachments(secrets.Redact)
			if slices.Contains(evidence.Variables, "ASSAY_NOW") || !t.Rules.Clock.Equal(config.DefaultClock) {
				report.Attachments = append(report.Attachments, event.Attachment{Title: "its clock starts at", Text: t.Env.Values["ASSAY_NOW"]})
			}
		}
		a.reports, a.outputs = append(a.reports, report), append(a.outputs, secrets.Redact(result.Output))
	}
	return a
}

// askedFor returns the variables that a process may have looked for.
func (r *run) askedFor(t *plan.Task, evidence toolchain.Evidence) []string {
	scripts := slices.Clone(evidence.Scripts)
	if !t.Part.Compiled() {
		scripts = append(scripts, workspace.Path(r.workspace.Root, t.Tests[0].File))
	}
	for _, a := range evidence.Observation.Accesses {
		if a.Ops&sandbox.Exec != 0 || a.Ops&sandbox.Read != 0 && filepath.Ext(a.Path) == ".sh" {
			scripts = append(scripts, a.Path)
		}
	}
	scripts = slices.DeleteFunc(scripts, func(path string) bool { return !workspace.Within(r.workspace.Root, path) || detect.IsInstalled(path) })
	return r.plan.Servers.WithoutOwn(r.scripts.AskedFor(detect.VariableUse(), evidence.Variables, scripts), t.Rules)
}

// kind names the first thing that the process was seen to do.
func (a *attempt) kind() string {
	switch own := a.processes[0]; {
	case a.used.Database.Connected:
		return "db"
	case len(a.used.Services) > 0 || a.used.Outside.Reached || own.Listened || len(own.Dials) > 0:
		return "http"
	case own.Spawned:
		return "process"
	}
	return "unit"
}

// neverStarted reports whether a test's process ended well without starting it.
func neverStarted(v event.Verdict) bool {
	return v.Failure != nil && v.Failure.Code == event.NotStarted
}

func isFailed(r history.Report) bool { return r.Verdict.Status == event.Failed }

func (a *attempt) hasFailure() bool { return slices.ContainsFunc(a.reports, isFailed) }

// markFlaky keeps the failure's details for a test that passed on a retry.
func (a *attempt) markFlaky(again *attempt) {
	passed := again.passed()
	// A file that ended early may have tests that only the retry knows.
	if a.task.Part.Info.Open && isFailed(a.reports[0]) && passed[a.reports[0].Verdict.Name] {
		again.reports[0], again.outputs[0] = a.reports[0], a.outputs[0]
		*a = *again
	}
	for i := range a.reports {
		if v := &a.reports[i].Verdict; v.Status == event.Failed && passed[v.Name] {
			*v = v.Edited(forgive)
		}
	}
}

func (a *attempt) passed() map[string]bool {
	passed := map[string]bool{}
	for _, r := range a.reports {
		passed[r.Verdict.Name] = r.Verdict.Status == event.Passed
	}
	return passed
}

// forgive makes a failed test or subtest flaky.
func forgive(v *event.Verdict) {
	if v.Status == event.Failed {
		v.Status = event.Flaky
	}
}

// engineRun words the attempt for the engine, without its result.
func (a *attempt) engineRun() *engine.Run {
	t, code, unknown, variables, used, receipt := a.task, a.evidence.Code, a.evidence.Unknown, a.evidence.Variables, a.used, a.receipt
	expiry := trace.Until(a.processes[0].Started.Add(t.Rules.MaxAge))
	return &engine.Run{
		Entry: &t.Entry, Processes: a.processes, Network: t.Rules.Network, Objection: used.Objection(), Remembered: true,
		Complete: func(tr *actions.Trace, after trace.State) error {
			if unknown != "" {
				return errors.New(unknown)
			}
			inputs, err := used.Inputs(after)
			tr.Code, tr.Snapshot, tr.Paths = code, after.Snapshot(), append(tr.Paths, inputs...)
			if !t.Rules.Sandbox {
				for _, name := range variables {
					tr.Paths = append(tr.Paths, after.Input(trace.Variable+name))
				}
			}
			if t.Rules.MaxAge > 0 {
				tr.Paths = append(tr.Paths, expiry)
			}
			receipt.Vouch(tr, after)
			return cmp.Or(err, t.Earlier.AddPaths(tr, after))
		},
	}
}
