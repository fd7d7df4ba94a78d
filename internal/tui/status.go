package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report"
)

// status is the line that holds the search, and the run or its outcome.
func (m *model) status(width int) string {
	state := m.outcome
	switch run := m.active(); {
	case m.notice != "":
		state = m.paint(yellow, m.notice)
	case run != nil:
		state = m.spinner() + " " + m.describe(run)
	case !m.loaded:
		state = m.spinner() + " reading the tests"
	case state == "":
		state = m.paint(dim, report.Plural(m.total, "test"))
	}
	if !m.typing && m.query == "" {
		return state
	}
	prompt := m.paint(cyan, "/") + m.query
	if m.typing {
		prompt += m.paint(reverse, " ")
	}
	return prompt + "   " + clip(state, width)
}

func (m *model) describe(run *progress) string {
	const cells = 16
	if run.total == 0 {
		return "planning"
	}
	full := cells * min(run.done, run.total) / run.total
	text := fmt.Sprintf("%s%s %d/%d", m.paint(cyan, strings.Repeat("━", full)), m.paint(dim, strings.Repeat("─", cells-full)), run.done, run.total)
	if len(run.building) > 0 {
		text += m.paint(dim, "  building "+some(run.building))
	}
	return text
}

func some(names []string) string {
	if len(names) > 2 {
		return fmt.Sprintf("%s and %d more", plain(names[0]), len(names)-1)
	}
	return plain(strings.Join(names, ", "))
}

// sumUp words a run's answer.
func (m *model) sumUp(s event.Summary, elapsed time.Duration) string {
	var parts []string
	count := func(n int, colour style, what string) {
		if n > 0 {
			parts = append(parts, m.paint(colour, strconv.Itoa(n)+" "+what))
		}
	}
	switch {
	case s.Watch != nil && s.Watch.Event == event.NothingToRerun:
		parts = append(parts, m.paint(green, "nothing to rerun"))
	case s.Watch != nil && s.Watch.Event == event.ErrorsFixed:
		parts = append(parts, m.paint(green, "errors fixed"))
	default:
		if slices.ContainsFunc(s.Diagnostics, event.Diagnostic.IsError) {
			parts = append(parts, m.paint(red, "errors (! shows them)"))
		}
		count(s.Counts.Failed, red, "failed")
		count(s.Counts.Flaky, yellow, "flaky")
		count(s.Counts.Passed, green, "passed")
		count(s.Counts.Skipped, yellow, "skipped")
		count(s.Counts.NotRun, yellow, "not run")
		count(s.Counts.Cached, dim, "cached")
	}
	if parts == nil {
		parts = append(parts, "nothing to run")
	}
	text := strings.Join(parts, ", ") + m.paint(dim, " in "+duration(elapsed))
	if s.Watch != nil && len(s.Watch.Changed) > 0 {
		text += m.paint(dim, " · "+some(m.Report.LocalizePaths(s.Watch.Changed))+" changed")
	}
	return text
}

// panel tells of the errors if there are any, and else of the selected test and
// then the notices.
func (m *model) panel(height int) []string {
	var lines []string
	diagnostics := m.diagnostics()
	if n := m.selected(); n != nil && n.level >= testLevel && (len(diagnostics) == 0 || !diagnostics[0].IsError()) {
		lines = m.details(n)
		lines = lines[:min(len(lines), height-min(1, len(diagnostics)))]
	}
	room := height - len(lines)
	shown := m.Report.LocalizeDiagnostics(diagnostics[:min(room, len(diagnostics))])
	if len(diagnostics) > room && room > 1 {
		shown = shown[:room-1]
	}
	for _, d := range shown {
		lines = append(lines, m.severity(d.Severity)+" "+m.place(d.File, d.Line)+firstLine(d.Message))
	}
	if more := len(diagnostics) - len(shown); more > 0 {
		lines = append(lines, m.paint(dim, fmt.Sprintf("and %d more; ! shows all", more)))
	} else if len(shown) > 0 && shown[len(shown)-1].Help != "" {
		lines = append(lines, m.paint(cyan, "help:")+" "+firstLine(shown[len(shown)-1].Help))
	}
	return lines
}

func (m *model) details(n *node) []string {
	test := m.Report.Localize([]event.Test{n.result.Test}, n.result.Seed)[0]
	var lines []string
	if f := test.Failure; f != nil {
		lines = append(lines, m.place(f.File, f.Line)+firstLine(f.Message))
	} else {
		facts := []string{"no result"}
		if hasVerdict(test.Status) {
			facts = []string{string(test.Status), plain(test.Kind)}
		}
		if n.outdated && hasVerdict(test.Status) {
			facts = append(facts, "outdated")
		} else if test.Cached {
			facts = append(facts, "cached")
		}
		lines = append(lines, m.place(test.File, test.Line)+m.paint(dim, strings.Join(facts, ", ")))
	}
	for _, hint := range test.Hints {
		lines = append(lines, m.paint(yellow, "hint:")+" "+firstLine(hint.Message), "      "+firstLine(hint.Help))
	}
	if f := test.Failure; f != nil && f.Expected != nil && f.Actual != nil {
		lines = append(lines, m.paint(dim, "expected ")+firstLine(*f.Expected), m.paint(dim, "actual   ")+firstLine(*f.Actual))
	}
	if test.Reason != "" {
		lines = append(lines, m.paint(dim, "why: "+firstLine(test.Reason)))
	}
	return lines
}

func (m *model) place(file string, line int) string {
	if file == "" {
		return ""
	}
	if line > 0 {
		file += ":" + strconv.Itoa(line)
	}
	return m.paint(cyan, plain(file)) + "  "
}

func (m *model) severity(s event.Severity) string {
	switch s {
	case event.Warning:
		return m.paint(yellow, "warn")
	case event.Info:
		return m.paint(cyan, "note")
	}
	return m.paint(red, "error")
}
