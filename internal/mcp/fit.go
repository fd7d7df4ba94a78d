package mcp

import (
	"cmp"
	"slices"

	"github.com/assay-build/assay/internal/event"
)

// soundLimit is how many tests that passed or were skipped are listed. The counts
// say enough of the rest.
const soundLimit = 25

// urgency is the order in which tests are listed.
var urgency = []event.Status{event.Failed, event.Flaky, event.NotRun, event.Skipped, event.Passed}

func byUrgency(a, b event.Verdict) int {
	return cmp.Compare(slices.Index(urgency, a.Status), slices.Index(urgency, b.Status))
}

// trueFirst orders two entries by one property.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func fitSummary(p *page, s *event.Summary) {
	all := s.Tests
	slices.SortStableFunc(all, func(a, b event.Test) int {
		return cmp.Or(byUrgency(a.Verdict, b.Verdict), trueFirst(!a.Cached, !b.Cached))
	})
	offered := all
	if sound := slices.IndexFunc(all, func(t event.Test) bool { return t.Status == event.Skipped || t.Status == event.Passed }); sound >= 0 {
		offered = all[:min(len(all), sound+soundLimit)]
	}
	p.room -= size(s.Kinds)
	s.Tests = take(p, offered, (*trimmer).test)
	left := map[event.Status]int{}
	for _, t := range all[len(s.Tests):] {
		left[t.Status]++
	}
	for _, status := range urgency {
		p.leaveOut(left[status], string(status)+" test")
	}
	s.Coverage = list(p, s.Coverage, "coverage figure", whole)
}

func fitChecked(p *page, c *event.Checked) { c.Actions = fitActions(p, c.Actions) }

func fitBuilt(p *page, b *event.Built) {
	b.Actions = fitActions(p, b.Actions)
	b.Artifacts = list(p, b.Artifacts, "artifact", whole)
}

func fitActions(p *page, actions []event.Action) []event.Action {
	slices.SortStableFunc(actions, func(a, b event.Action) int { return trueFirst(a.Failed, b.Failed) })
	return list(p, actions, "action", func(t *trimmer, a event.Action) event.Action {
		a.Reason, a.Output = t.text(a.Reason), t.text(a.Output)
		return a
	})
}

func fitDetected(p *page, d *event.Detected) {
	d.DetectedFrom = list(p, d.DetectedFrom, "file", whole)
	p.room -= size(d.CheckTools)
	d.Projects = list(p, d.Projects, "project", whole)
}

func fitExplanations(p *page, e *explanations) {
	slices.SortStableFunc(e.Tests, func(a, b event.Explanation) int {
		return cmp.Or(trueFirst(a.LastStatus == event.Failed, b.LastStatus == event.Failed), trueFirst(!a.Cached, !b.Cached))
	})
	e.Tests = list(p, e.Tests, "test", func(t *trimmer, e event.Explanation) event.Explanation {
		e.Reason, e.LastReason, e.Inputs = t.text(e.Reason), t.text(e.LastReason), first(t, e.Inputs)
		for i := range e.Inputs {
			e.Inputs[i] = t.text(e.Inputs[i])
		}
		return e
	})
}

func (t *trimmer) diagnostic(d event.Diagnostic) event.Diagnostic {
	d.Message, d.Help = t.text(d.Message), t.text(d.Help)
	return d
}

func (t *trimmer) test(test event.Test) event.Test {
	test.Verdict = t.verdict(test.Verdict)
	test.Reason, test.Output, test.Attachments = t.text(test.Reason), t.text(test.Output), slices.Clone(test.Attachments)
	for i := range test.Attachments {
		test.Attachments[i].Text = t.text(test.Attachments[i].Text)
	}
	return test
}

func (t *trimmer) verdict(v event.Verdict) event.Verdict {
	v.SkipReason = t.text(v.SkipReason)
	if v.Failure != nil {
		f := *v.Failure
		f.Message, f.Source, f.Diff, f.Frames = t.text(f.Message), t.text(f.Source), t.text(f.Diff), first(t, f.Frames)
		if f.Expected != nil {
			f.Expected = new(t.text(*f.Expected))
		}
		if f.Actual != nil {
			f.Actual = new(t.text(*f.Actual))
		}
		v.Failure = &f
	}
	v.Subtests = first(t, slices.SortedStableFunc(slices.Values(v.Subtests), byUrgency))
	for i := range v.Subtests {
		v.Subtests[i] = t.verdict(v.Subtests[i])
	}
	return v
}
