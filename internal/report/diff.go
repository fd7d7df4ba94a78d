package report

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

const (
	diffContext = 3
	// Values longer than pointFrom get a caret under their first difference,
	// and those longer than valueCells are shown only around it.
	pointFrom  = 16
	valueCells = 100
)

// comparison prints expected and actual: one above the other if each is a
// line, and as a diff if they are longer or the test printed one.
func (p *page) comparison(f *event.Failure, b *budget) {
	diff := printable.Lines(f.Diff)
	both := f.Expected != nil && f.Actual != nil
	switch {
	case both && (isMultiline(*f.Expected) || isMultiline(*f.Actual)) && *f.Expected != *f.Actual:
		if len(diff) == 0 {
			diff = diffLines(strings.Split(*f.Expected, "\n"), strings.Split(*f.Actual, "\n"))
		}
	case both:
		p.values(*f.Expected, *f.Actual, b)
		if repeats(diff, *f.Expected, *f.Actual) {
			return
		}
	case f.Expected != nil:
		p.labelled(indent, dim, "expected:", b.fit(printable.Lines(*f.Expected), maxMessageLines))
	case f.Actual != nil:
		p.labelled(indent, dim, "actual:  ", b.fit(printable.Lines(*f.Actual), maxMessageLines))
	}
	if len(diff) == 0 {
		return
	}
	p.line(indent, p.paint(dim, "diff:"), " ", p.paint(green, "-expected"), " ", p.paint(red, "+actual"))
	for _, line := range b.fit(diff, maxDiffLines) {
		s := dim
		switch {
		case strings.HasPrefix(line, "-"):
			s = green
		case strings.HasPrefix(line, "+"):
			s = red
		}
		if text := strings.TrimRight(line, " \t"); s != dim && len(text) > 1 {
			// Trailing blanks may be the whole difference.
			line = text + strings.NewReplacer(" ", "·", "\t", "→").Replace(line[len(text):])
		}
		p.line(indent, p.paint(s, line))
	}
}

func isMultiline(s string) bool { return strings.Contains(strings.TrimSuffix(s, "\n"), "\n") }

// repeats reports whether a diff is only the two values again.
func repeats(diff []string, expected, actual string) bool {
	for _, line := range diff {
		if hasAnyPrefix(line, "--- ", "+++ ", "@@ ") {
			continue
		}
		text := strings.TrimSpace(line[min(1, len(line)):])
		if !strings.Contains(expected, text) && !strings.Contains(actual, text) {
			return false
		}
	}
	return true
}

func (p *page) values(expected, actual string, b *budget) {
	if isElusive(expected) || isElusive(actual) {
		expected, actual = strconv.Quote(expected), strconv.Quote(actual)
	}
	same := 0
	for same < min(len(expected), len(actual)) && expected[same] == actual[same] {
		same++
	}
	same = runeStart(expected, same)
	point := expected != actual && same > 0 && max(len(expected), len(actual)) > pointFrom
	if !b.unlimited && max(printable.Width(expected), printable.Width(actual)) > valueCells {
		if from := runeStart(expected, same-valueCells/3); from > 0 {
			expected, actual, same = "…"+expected[from:], "…"+actual[from:], same-from+len("…")
		}
		expected, actual, b.cut = printable.Clip(expected, valueCells), printable.Clip(actual, valueCells), true
	}
	p.line(indent, p.paint(dim, "expected:"), " ", p.paint(green, expected))
	p.line(indent, p.paint(dim, "actual:"), "   ", p.paint(red, actual))
	if point {
		p.line(indent, strings.Repeat(" ", len("expected: ")+printable.Width(expected[:same])), p.paint(red, "^"))
	}
}

// runeStart moves an index of s back to where a character begins.
func runeStart(s string, i int) int {
	for i > 0 && i < len(s) && !utf8.RuneStart(s[i]) {
		i--
	}
	return max(i, 0)
}

// isElusive reports whether printing s bare would hide part of it.
func isElusive(s string) bool { return s == "" || !printable.IsPlain(s) || strings.TrimSpace(s) != s }

// diffLines compares by lines and keeps some context around each change.
// Control characters are spelled out, since they may be the difference.
func diffLines(expected, actual []string) []string {
	edits := align(expected, actual)
	var lines []string
	for i, edit := range edits {
		near := edits[max(0, i-diffContext):min(len(edits), i+diffContext+1)]
		switch {
		case slices.ContainsFunc(near, func(e string) bool { return e[0] != ' ' }):
			lines = append(lines, edit[:1]+" "+printable.Spell(edit[1:], "\t"))
		case len(lines) == 0 || lines[len(lines)-1] != "…":
			lines = append(lines, "…")
		}
	}
	return lines
}

// align returns the lines of a and b, each after ' ', '-' or '+'.
func align(a, b []string) []string {
	var edits []string
	mark := func(sign string, lines []string) {
		for _, line := range lines {
			edits = append(edits, sign+line)
		}
	}
	done := 0
	for _, change := range lcs.DiffLines(a, b) {
		mark(" ", a[done:change.Start])
		mark("-", a[change.Start:change.End])
		mark("+", b[change.ReplStart:change.ReplEnd])
		done = change.End
	}
	mark(" ", a[done:])
	return edits
}
