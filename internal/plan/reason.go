package plan

import (
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/trace"
)

// Reason says why a task cannot be answered from the cache.
func (p *Plan) Reason(t *Task) string {
	switch {
	case t.Bypass != "":
		return t.Bypass
	case history.AnyFailing(t.Stored):
		return "it failed last time, and failures are never reused"
	case t.Entry.Answer.Found:
		return "its last result could not be cached"
	}
	cache := p.planner.Runner.Engine.Workspace.Cache
	last, ran := p.History.Lasts[t.Tests[0].ID]
	if changed := cache.ChangedSettings(last, t.Entry.Action.Settings); ran && changed != nil {
		return event.Some(changed) + " changed"
	}
	stored, _ := cache.Trace(t.Entry.Answer)
	if why := t.Entry.State.Changes(stored); why != "" {
		return why
	} else if ran && last.Result.Report != nil {
		return "its last result was not stored"
	}
	return "it has no result yet"
}

// Inputs words what a task's stored result depends on.
func (p *Plan) Inputs(t *Task) (inputs []string) {
	stored, ok := p.planner.Runner.Engine.Workspace.Cache.Trace(t.Entry.Answer)
	if code := t.Part.Group.Code(); ok && code != nil {
		inputs = code.Explain(stored.Code)
	}
	for _, input := range stored.Paths {
		inputs = append(inputs, t.Env.Secrets.Redact(trace.DescribeInput(input)))
	}
	return inputs
}
