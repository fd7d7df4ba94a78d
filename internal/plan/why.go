package plan

import (
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/trace"
)

// Miss says why a task cannot be answered from the cache.
func (p *Plan) Miss(t *Task) trace.Difference {
	switch {
	case t.Bypass != "":
		return trace.Difference{Reason: t.Bypass}
	case history.AnyFailing(t.Stored):
		return trace.Difference{Reason: "it failed last time, and failures are never reused"}
	case t.Entry.Answer.Found && t.Peers != nil && !t.Entry.Answer.Result.Failed:
		return trace.Difference{Reason: "it shares its process with a test that has to run"}
	case t.unnarrowed != nil && !t.Entry.Answer.Found:
		return p.Miss(t.unnarrowed)
	case t.Entry.Answer.Found:
		return trace.Difference{Reason: "its last result could not be cached"}
	}
	cache := p.planner.Runner.Engine.Workspace.Cache
	last, ran := p.History.Lasts[t.Tests[0].ID]
	if changed := cache.ChangedSettings(last, t.Entry.Action.Settings); ran && changed != nil {
		return trace.Changed(changed)
	}
	stored, _ := cache.Trace(t.Entry.Answer)
	switch here, there := t.Entry.State.Difference(stored), t.Entry.Outdated; {
	case here.Reason != "":
		return here
	case ran && last.Result.Report != nil:
		return trace.Difference{Reason: "its last result was not stored"}
	case there.Reason != "":
		return trace.Difference{Reason: "the remote cache's result does not hold here: " + there.Reason, Causes: there.Causes}
	case t.Entry.Asked:
		return trace.Difference{Reason: "it has no result yet, and the remote cache has no pass with the same toolchain, modules, flags, variables, rules and sandbox"}
	}
	return trace.Difference{Reason: "it has no result yet"}
}

// Inputs words what a task's stored result depends on.
func (p *Plan) Inputs(t *Task) (inputs []string) {
	w := p.planner.Runner.Engine.Workspace
	stored, ok := w.Cache.Trace(t.Entry.Answer)
	if code := t.Part.Group.Code(); ok && code != nil {
		inputs = code.Explain(stored.Code)
	} else {
		for _, input := range stored.Code {
			text, _ := t.Entry.State.Describe(input.Name)
			inputs = append(inputs, "the code of "+text)
		}
	}
	for _, text := range trace.DescribeInputs(w.Root, stored.Paths) {
		inputs = append(inputs, t.Env.Secrets.Redact(text))
	}
	return inputs
}
