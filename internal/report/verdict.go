package report

import (
	"cmp"
	"slices"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

// badge is the five-column word that opens a line about a test or a package.
func (p *page) badge(status event.Status) string {
	switch status {
	case event.Passed:
		return p.paint(green, "ok") + "   "
	case event.Failed:
		return p.paint(boldRed, "FAIL") + " "
	case event.Skipped:
		return p.paint(yellow, "skip") + " "
	case event.Flaky:
		return p.paint(yellow, "flaky")
	}
	return p.paint(dim, "--") + "   "
}

// heading is the one line that says how a test or subtest ended.
func (p *page) heading(test *event.Test, v event.Verdict) {
	note := millis(v.DurationMS)
	switch {
	case v.Status == event.NotRun:
		note = "not run"
	case v.Status == "":
		note = "no result"
	case test.Cached:
		note += ", cached"
	}
	p.line(p.badge(v.Status), " ", printable.Line(idOf(test, v.Name)), "  ", p.paint(dim, note))
}

// verbose prints a finished test in one piece, less the output if that was printed live.
func (p *page) verbose(test *event.Test, live bool) {
	p.heading(test, test.Verdict)
	if !test.Cached {
		p.labelled(indent, dim, "why:", printable.Lines(test.Reason))
	}
	p.labelled(indent, dim, "skipped:", printable.Lines(test.SkipReason))
	if !live {
		p.quoted(printable.Lines(test.Output))
	}
}

// Causes returns v and its subtests as far as they failed for a reason of their
// own, not merely through a subtest. Each has a Failure.
func Causes(v event.Verdict) []event.Verdict {
	var below []event.Verdict
	for _, sub := range v.Subtests {
		if sub.Status == event.Failed {
			below = append(below, Causes(sub)...)
		}
	}
	inherited := func(sub event.Verdict) bool { return v.Failure == nil || sameFailure(v.Failure, sub.Failure) }
	if slices.ContainsFunc(below, inherited) {
		return below
	}
	v.Failure = failureOf(v)
	return append(below, v)
}

func failureOf(v event.Verdict) *event.Failure {
	return cmp.Or(v.Failure, &event.Failure{Code: event.AssertionFailed, Message: "failed with no message"})
}

func sameFailure(a, b *event.Failure) bool {
	return a.Code == b.Code && a.Message == b.Message && a.File == b.File && a.Line == b.Line
}

// walk visits v and then its subtests, at every depth.
func walk(v *event.Verdict, visit func(*event.Verdict)) {
	visit(v)
	for i := range v.Subtests {
		walk(&v.Subtests[i], visit)
	}
}

// group gathers items with equal keys, in order of first appearance.
func group[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, seen := index[k]
		if !seen {
			i, index[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// withStatus returns the tests that ended so, by id: the order of a run
// changes with its seed, and that of a report should not.
func withStatus(tests []event.Test, status event.Status) []*event.Test {
	var found []*event.Test
	for i := range tests {
		if tests[i].Status == status {
			found = append(found, &tests[i])
		}
	}
	slices.SortFunc(found, func(a, b *event.Test) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

// texts words each of some items.
func texts[T any](items []T, word func(T) string) []string {
	worded := make([]string, len(items))
	for i, item := range items {
		worded[i] = word(item)
	}
	return worded
}

func idsOf(tests []*event.Test) []string {
	return texts(tests, func(test *event.Test) string { return test.ID })
}
