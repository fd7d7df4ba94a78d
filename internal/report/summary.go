package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

// indent lines a block's body up with the text after its badge.
const indent = "      "

// summary goes from the least urgent to the most, since a terminal shows the end.
func (p *page) summary(s event.Summary, elapsed time.Duration) {
	p.packages(s.Tests)
	p.coverage(s.Coverage)
	p.skips(s.Tests)
	p.diagnostics(s.Diagnostics, false)
	p.notRun(withStatus(s.Tests, event.NotRun))
	p.flakes(withStatus(s.Tests, event.Flaky), s.Seed)
	p.diagnostics(s.Diagnostics, true)
	p.failures(withStatus(s.Tests, event.Failed), s.Seed)
	p.footer(s, elapsed)
}

// skips groups skipped tests and subtests by their reason.
func (p *page) skips(tests []event.Test) {
	type skip struct {
		id, reason string
		hints      []event.Hint
	}
	var skips []skip
	for i := range tests {
		test := &tests[i]
		walk(&test.Verdict, func(v *event.Verdict) {
			if v.Status != event.Skipped {
				return
			}
			s := skip{id: idOf(test, v.Name), reason: v.SkipReason}
			// A failed test's hints are about the failure, and are shown with it.
			if test.Status != event.Failed {
				s.hints = test.Hints
			}
			skips = append(skips, s)
		})
	}
	if len(skips) == 0 {
		return
	}
	slices.SortFunc(skips, func(a, b skip) int { return cmp.Compare(a.id, b.id) })
	groups := group(skips, func(s skip) string { return s.reason })
	slices.SortStableFunc(groups, func(a, b []skip) int { return len(b) - len(a) })

	const maxReasons = 10
	p.gap()
	hidden, reasons := 0, 0
	for i, g := range groups {
		var ids []string
		var hints []event.Hint
		for _, s := range g {
			ids, hints = append(ids, s.id), append(hints, s.hints...)
		}
		// A hint means that assay may be the cause, which must never go unsaid.
		if i >= maxReasons && len(hints) == 0 && !p.Verbose {
			hidden, reasons = hidden+len(g), reasons+1
			continue
		}
		reason := cmp.Or(printable.Clip(printable.FirstLine(g[0].reason), maxLineCells), "no reason given")
		p.line(p.badge(event.Skipped), " ", reason, "  ", p.paint(dim, Plural(len(g), "test")))
		p.line(indent, p.paint(dim, some(ids, 3)))
		p.hints(hints)
	}
	if hidden > 0 {
		p.line(p.badge(event.Skipped), " ",
			p.paint(dim, fmt.Sprintf("%d more for %s; -v lists them", hidden, Plural(reasons, "other reason"))))
	}
}

func (p *page) notRun(tests []*event.Test) {
	if len(tests) > 0 {
		p.gap()
	}
	for _, g := range group(tests, notRunReason) {
		code := ""
		if f := g[0].Failure; f != nil {
			code = printable.Line(string(f.Code))
		}
		p.line(p.badge(event.NotRun), " ", Plural(len(g), "test"), " not run  ", p.paint(dim, code))
		for _, line := range (&budget{}).fit(printable.Lines(notRunReason(g[0])), maxMessageLines) {
			p.line(indent, line)
		}
		p.line(indent, p.paint(dim, some(idsOf(g), 3)))
		p.hints(hintsOf(g))
	}
	for _, test := range tests {
		if test.Failure != nil || test.Output == "" {
			continue
		}
		// Whoever asks for the goroutines wants them all.
		b := &budget{unlimited: strings.Contains(test.Output, "\ngoroutine ")}
		if output := b.fitOutput(unsaid(test.Output, nil)); len(output) > 0 {
			p.gap()
			p.line(p.badge(event.NotRun), " ", p.paint(bold, printable.Line(test.ID)), "  ", p.paint(dim, "was stopped, and had printed:"))
			p.quoted(output)
		}
		if b.cut {
			p.line(indent, p.paint(dim, "shortened; for all of it:"), " ", printable.Line(p.showCommand(test)))
		}
	}
}

func notRunReason(test *event.Test) string {
	if test.Failure != nil && test.Failure.Message != "" {
		return test.Failure.Message
	}
	return "the run ended first"
}

func (p *page) flakes(tests []*event.Test, seed int64) {
	if len(tests) > 0 {
		p.gap()
	}
	for _, test := range tests {
		p.line(p.badge(event.Flaky), " ", p.paint(bold, printable.Line(test.ID)), "  ", p.paint(dim, "passed on a retry"))
		if f := test.Failure; f != nil {
			p.line(indent, p.at(test, f), printable.Clip(printable.FirstLine(f.Message), maxLineCells))
		}
		p.hints(test.Hints)
		p.rerunLine("rerun:", test, test.Name, seed)
	}
}

// diagnostics prints either the errors or all the others.
func (p *page) diagnostics(all []event.Diagnostic, errors bool) {
	shown := slices.DeleteFunc(slices.Clone(all), func(d event.Diagnostic) bool { return (d.Severity == event.Error) != errors })
	if len(shown) > 0 {
		p.gap()
	}
	for _, d := range shown {
		p.diagnostic(d)
	}
}

func (p *page) severity(s event.Severity) string {
	switch s {
	case event.Warning:
		return p.paint(yellow, "warn") + " "
	case event.Info:
		return p.paint(cyan, "note") + " "
	}
	return p.paint(boldRed, "error")
}

// diagnostic keeps a compiler's own line breaks and indentation.
func (p *page) diagnostic(d event.Diagnostic) {
	lines := printable.Lines(d.Message)
	head, label := "", string(d.Code)
	if d.Code == event.Finding {
		label = strings.TrimSpace(d.Tool + " " + d.Rule)
	}
	if d.File != "" {
		head = p.paint(cyan, printable.Line(position(p.path(d.File), d.Line, d.Column))) + ": "
	}
	if len(lines) > 0 {
		head, lines = head+lines[0], lines[1:]
	}
	p.line(p.severity(d.Severity), " ", head, "  ", p.paint(dim, printable.Line(label)))
	for _, line := range lines {
		p.line(indent, expandIndent(line))
	}
	p.labelled(indent, cyan, "help:", printable.Lines(d.Help))
}

// expandIndent turns leading tabs into spaces, which look the same at any margin.
func expandIndent(line string) string {
	text := strings.TrimLeft(line, "\t")
	return strings.Repeat("    ", len(line)-len(text)) + text
}

func (p *page) footer(s event.Summary, elapsed time.Duration) {
	c := s.Counts
	count := func(n int, what string, s style) string {
		if n == 0 {
			s = dim
		}
		return p.paint(s, fmt.Sprintf("%d %s", n, what))
	}
	counts := []string{count(c.Passed, "passed", green), count(c.Failed, "failed", red)}
	if c.Flaky > 0 {
		counts = append(counts, count(c.Flaky, "flaky", yellow))
	}
	if c.Quarantined > 0 {
		counts = append(counts, count(c.Quarantined, "quarantined", yellow))
	}
	counts = append(counts, count(c.Skipped, "skipped", yellow))
	if c.NotRun > 0 {
		counts = append(counts, count(c.NotRun, "not run", yellow))
	}
	counts = append(counts, count(c.Cached, "cached", unstyled))
	isInterrupt := func(d event.Diagnostic) bool { return d.Code == event.Interrupted }
	errors := len(slices.DeleteFunc(event.Errors(s.Diagnostics), isInterrupt))
	if errors > 0 {
		counts = append(counts, p.paint(red, Plural(errors, "error")))
	}
	verdict := p.paint(bold+";"+green, "PASS")
	switch {
	case c.Failed > 0 || errors > 0:
		verdict = p.paint(boldRed, "FAIL")
	case c.NotRun > 0 || slices.ContainsFunc(s.Diagnostics, isInterrupt):
		verdict = p.paint(bold+";"+yellow, "STOP")
	}
	p.gap()
	p.line(verdict, "  ", strings.Join(counts, ", "), " in ", millis(elapsed.Milliseconds()))
	p.line(indent, p.paint(dim, particulars(s)))
}

// particulars is the footer's second line.
func particulars(s event.Summary) string {
	var parts, kinds []string
	for _, kind := range slices.SortedFunc(maps.Keys(s.Kinds), func(a, b string) int {
		return cmp.Or(s.Kinds[b]-s.Kinds[a], strings.Compare(a, b))
	}) {
		if kind != "" && s.Kinds[kind] > 0 {
			kinds = append(kinds, fmt.Sprintf("%d %s", s.Kinds[kind], printable.Line(kind)))
		}
	}
	if len(kinds) > 0 {
		parts = append(parts, strings.Join(kinds, ", "))
	}
	stages := s.StagesMS
	parts = append(parts,
		fmt.Sprintf("plan %s, build %s, run %s", millis(stages.Plan), millis(stages.Build), millis(stages.Run)),
		fmt.Sprintf("seed %d", s.Seed))
	if s.Sandbox != "" && s.Sandbox != "namespaces" {
		parts = append(parts, "sandbox "+printable.Line(s.Sandbox))
	}
	if s.ProcessPerFile {
		parts = append(parts, `test files ran apart (process = "package" joins them)`)
	}
	if s.ProcessPerTest {
		parts = append(parts, RanApart)
	}
	return strings.Join(parts, " · ")
}

// RanApart is what a run says if tests that `go test` gives one process each had their own.
const RanApart = `Go tests ran apart (process = "package" joins them)`

// Answer ends live output and prints what a save led to. s.Watch must be set.
func (t *Text) Answer(s event.Summary, elapsed time.Duration) {
	t.print(func(p *page) {
		s.Diagnostics = t.end(s.Diagnostics)
		saved := some(p.LocalizePaths(s.Watch.Changed), 3)
		switch s.Watch.Event {
		case event.NothingToRerun:
			p.unmoved(s, "nothing to rerun", saved, elapsed)
		case event.ErrorsFixed:
			p.unmoved(s, "errors fixed", saved, elapsed)
		default:
			if saved != "" {
				p.gap()
				p.line(p.paint(dim, "── "), p.paint(bold, saved), p.paint(dim, " changed"))
			}
			if s.Watch.Event == event.Broke && s.Counts.Executed == 0 {
				p.diagnostics(s.Diagnostics, true)
				p.stillFailing(s)
			} else {
				p.summary(s, elapsed)
			}
		}
	})
}

// unmoved answers a save that no test had to run for.
func (p *page) unmoved(s event.Summary, answer, saved string, elapsed time.Duration) {
	p.line(p.paint(dim, "── "), p.paint(bold, saved), p.paint(dim, " changed: "), p.paint(green, answer), p.paint(dim, " ("+millis(elapsed.Milliseconds())+")"))
	p.stillFailing(s)
}

func (p *page) stillFailing(s event.Summary) {
	const shown = 10
	failed := withStatus(s.Tests, event.Failed)
	for _, test := range failed[:min(len(failed), shown)] {
		p.line(p.badge(event.Failed), " ", printable.Line(test.ID), "  ", p.paint(dim, "still fails"))
	}
	if len(failed) > shown {
		p.line(indent, p.paint(dim, "and "+Plural(len(failed)-shown, "other test")))
	}
}

// Abandon ends live output for a run that will have no answer.
func (t *Text) Abandon() { t.print(func(*page) { t.end(nil) }) }

// LocalizePaths returns a copy of paths with each relative to Dir.
func (o Options) LocalizePaths(paths []string) []string { return texts(paths, o.path) }
