package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report"
)

const (
	// answerLimit bounds an envelope, in bytes. frame is what its lists leave for the rest.
	answerLimit = 32 << 10
	frame       = 2 << 10
	// entryLimit keeps one entry from taking the place of all others.
	entryLimit = 8 << 10
	// briefLimit is that of a test, unless all of it was asked for.
	briefLimit = 2 << 10

	shortened event.Code = "mcp.shortened"
)

// page is the room left in an answer, and what did not fit.
type page struct {
	room int
	// most bounds one entry.
	most int
	left []string
	// cut says that an entry which is listed lacks a part.
	cut bool
}

// fill shares an answer between its data and its diagnostics. It returns those that
// fit, errors first, and then one that says what was left out.
func fill(diagnostics []event.Diagnostic, data func(*page)) []event.Diagnostic {
	slices.SortStableFunc(diagnostics, func(a, b event.Diagnostic) int { return cmp.Compare(gravity(a), gravity(b)) })
	const half = (answerLimit - frame) / 2
	p := &page{room: half, most: entryLimit}
	kept := take(p, diagnostics, (*trimmer).diagnostic)
	p.room += half
	data(p)
	kept = append(kept, take(p, diagnostics[len(kept):], (*trimmer).diagnostic)...)
	p.leaveOut(len(diagnostics)-len(kept), "diagnostic")
	if p.cut {
		p.left = append(p.left, "parts of long texts and lists")
	}
	if p.left == nil {
		return kept
	}
	return append(kept, event.Diagnostic{
		Code: shortened, Severity: event.Info, Message: "left out of this answer: " + strings.Join(p.left, ", "),
		Help: "ask for less, or run the command with --json; the tool show gives more of a test's output",
	})
}

func gravity(d event.Diagnostic) int {
	return slices.Index([]event.Severity{event.Error, event.Warning, event.Info}, d.Severity)
}

func (p *page) leaveOut(count int, noun string) {
	if count > 0 {
		p.left = append(p.left, report.Plural(count, noun))
	}
}

// take returns as many of the first entries as fit, each trimmed to the most that one may take.
func take[T any](p *page, entries []T, trim func(*trimmer, T) T) []T {
	kept := []T{}
	for _, whole := range entries {
		entry, t := whole, trimmer{bytes: p.most, items: 64}
		for size(entry) > p.most && t.items > 1 {
			t = trimmer{bytes: t.bytes / 2, items: t.items / 2}
			entry = trim(&t, whole)
		}
		if size(entry) > p.room {
			break
		}
		p.room -= size(entry)
		p.cut = p.cut || t.cut
		kept = append(kept, entry)
	}
	return kept
}

// list is take for entries that are all of a kind.
func list[T any](p *page, entries []T, noun string, trim func(*trimmer, T) T) []T {
	kept := take(p, entries, trim)
	p.leaveOut(len(entries)-len(kept), noun)
	return kept
}

// size is at least the bytes that an entry adds to a list.
func size[T any](entry T) int {
	text, _ := json.Marshal(entry) // The types of events always encode.
	return len(text) + len(",")
}

// trimmer shortens the texts and lists in one entry. It changes nothing that the entry points to.
type trimmer struct {
	bytes, items int
	cut          bool
}

// text keeps both ends: a panic explains itself first, and a build last.
func (t *trimmer) text(text string) string {
	if len(text) <= t.bytes {
		return text
	}
	t.cut = true
	head, tail := strings.ToValidUTF8(text[:t.bytes/2], ""), strings.ToValidUTF8(text[len(text)-t.bytes/2:], "")
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, len(text)-len(head)-len(tail), tail)
}

// first returns a copy of as many items as t allows.
func first[T any](t *trimmer, items []T) []T {
	t.cut = t.cut || len(items) > t.items
	return slices.Clone(items[:min(len(items), t.items)])
}

func whole[T any](_ *trimmer, entry T) T { return entry }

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

// summary is a run's. Unless it is verbose, its counts alone speak for the tests that passed.
type summary struct {
	event.Summary
	verbose bool
}

func fitSummary(p *page, s *summary) {
	if !s.verbose {
		p.most = briefLimit
		s.Tests = slices.DeleteFunc(s.Tests, func(t event.Test) bool { return t.Status == event.Passed })
		defer func() { p.most = entryLimit }()
	}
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

func fitShown(p *page, s *shown) {
	p.most = max(p.room/max(len(s.Tests), 1)-len(","), briefLimit)
	slices.SortStableFunc(s.Tests, func(a, b event.Test) int { return byUrgency(a.Verdict, b.Verdict) })
	s.Tests = list(p, s.Tests, "test", (*trimmer).test)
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
	test.Verdict = test.Edited(t.verdict)
	test.Reason, test.Output, test.Attachments = t.text(test.Reason), t.text(test.Output), slices.Clone(test.Attachments)
	for i := range test.Attachments {
		test.Attachments[i].Text = t.text(test.Attachments[i].Text)
	}
	return test
}

func (t *trimmer) verdict(v *event.Verdict) {
	v.RewriteTexts(t.text)
	if v.Failure != nil {
		v.Failure.Frames = first(t, v.Failure.Frames)
	}
	v.Subtests = first(t, slices.SortedStableFunc(slices.Values(v.Subtests), byUrgency))
}
