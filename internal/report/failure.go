package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

// What a summary spends on one test. `assay show` has no bounds.
const (
	maxSubtests     = 10
	maxMessageLines = 20
	maxDiffLines    = 40
	maxOutputLines  = 30
	maxFrames       = 8
	maxLineCells    = 400
)

// budget bounds the parts of one test's report and remembers whether it cut any.
type budget struct{ unlimited, cut bool }

// fit keeps the start and, more generously, the end of lines.
func (b *budget) fit(lines []string, limit int) []string {
	if b.unlimited {
		return lines
	}
	if len(lines) > limit {
		head := limit / 3
		tail := limit - head - 1
		note := fmt.Sprintf("… %d lines left out …", len(lines)-head-tail)
		lines, b.cut = slices.Concat(lines[:head], []string{note}, lines[len(lines)-tail:]), true
	}
	fitted := make([]string, len(lines))
	for i, line := range lines {
		fitted[i] = printable.Clip(line, maxLineCells)
		b.cut = b.cut || fitted[i] != line
	}
	return fitted
}

// fitOutput is fit for what a test printed. It keeps whole the two accesses of the first race.
func (b *budget) fitOutput(lines []string) []string {
	start := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, "WARNING: DATA RACE") })
	if start < 0 {
		return b.fit(lines, maxOutputLines)
	}
	end := start + 1
	for end < len(lines) && !hasAnyPrefix(lines[end], "Goroutine ", "==========") {
		end++
	}
	return slices.Concat(b.fit(lines[:start], maxOutputLines/3), lines[start:end], b.fit(lines[end:], maxOutputLines/2))
}

// take returns how many of n items to show.
func (b *budget) take(n, limit int) int {
	if b.unlimited || n <= limit {
		return n
	}
	b.cut = true
	return limit
}

func (p *page) failures(tests []*event.Test, seed int64) {
	for _, alike := range group(tests, signatureOf) {
		p.failure(alike, seed)
	}
}

// signature is equal for tests that one cause brought down, such as a crash in
// TestMain.
type signature struct {
	scope, at, message, expected, actual, diff, values, output string
	code                                                       event.Code
}

func signatureOf(test *event.Test) signature {
	own := Causes(test.Verdict)
	if len(own) > 1 || own[0].Name != test.Name {
		return signature{scope: test.ID}
	}
	s := likeness(test, own[0].Failure)
	// A Go test can go on to further failures, which only its output has. Other runners' output repeats the one.
	if s.scope = strconv.FormatBool(test.Quarantined); isGo(test) || s.at == "" {
		s.output = withoutNumbers(strings.Join(unsaid(test.Output, own), "\n"))
	}
	return s
}

// likeness is the part of a signature that one failure gives.
func likeness(test *event.Test, f *event.Failure) signature {
	s := signature{code: f.Code, message: f.Message, diff: f.Diff, values: fmt.Sprint(f.Values)}
	if f.File != test.File || f.Line != test.Line {
		s.at = position(f.File, f.Line, 0)
	}
	if f.Expected != nil && f.Actual != nil {
		s.expected, s.actual = *f.Expected, *f.Actual
	}
	if f.Code != event.AssertionFailed {
		s.message = withoutNumbers(s.message)
	}
	return s
}

// withoutNumbers drops hex digits, and with them the times, ports and addresses
// that differ between two processes which died of the same thing.
func withoutNumbers(s string) string {
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' || 'a' <= r && r <= 'f' {
			return -1
		}
		return r
	}, s)
}

// failure prints the first of tests, which all failed alike, and names the rest.
func (p *page) failure(tests []*event.Test, seed int64) {
	test, b := tests[0], &budget{}
	all := Causes(test.Verdict)
	distinct := group(all, func(v event.Verdict) signature { return likeness(test, v.Failure) })
	shown := b.take(len(distinct), maxSubtests)
	for _, alike := range distinct[:shown] {
		p.gap()
		p.cause(test, alike[0], b)
		p.others(texts(alike[1:], func(v event.Verdict) string { return idOf(test, v.Name) }))
		if len(all) > 1 {
			p.rerunLine("rerun:", test, alike[0].Name, seed)
		}
	}
	for i, alike := range distinct[shown:] {
		if i == 0 {
			p.gap()
		}
		f := alike[0].Failure
		p.line(p.badge(event.Failed), " ", printable.Line(idOf(test, alike[0].Name)), "  ", p.at(test, f), printable.Clip(printable.FirstLine(f.Message), maxLineCells))
		p.others(texts(alike[1:], func(v event.Verdict) string { return idOf(test, v.Name) }))
	}
	label, name := "rerun:", all[0].Name
	if len(all) > 1 {
		// What follows belongs to the whole test, not to its last subtest.
		label, name = "rerun all:", test.Name
		note := fmt.Sprintf("%d failures", len(all))
		p.gap()
		p.line(p.badge(event.Failed), " ", p.paint(bold, printable.Line(test.ID)), "  ", p.paint(dim, note))
	}
	output := unsaid(test.Output, all)
	if len(output) > maxOutputLines {
		output, b.cut = unsaid(withoutPassed(test), all), true
	}
	if output = b.fitOutput(output); len(output) > 0 {
		p.line(indent, p.paint(dim, "output:"))
		p.quoted(output)
	}
	p.attachments(test, b)
	if b.cut {
		p.line(indent, p.paint(dim, "shortened; for all of it:"), " ", printable.Line(p.showCommand(test)))
	}
	p.others(idsOf(tests[1:]))
	p.hints(hintsOf(tests))
	p.rerunLine(label, test, name, seed)
}

// others counts and names the tests that failed just like the one above.
func (p *page) others(ids []string) {
	if len(ids) > 0 {
		p.line(indent, p.paint(red, fmt.Sprintf("%d more failed the same way:", len(ids))), " ", some(ids, 5))
	}
}

func (p *page) attachments(test *event.Test, b *budget) {
	for _, a := range test.Attachments {
		p.line(indent, p.paint(dim, printable.Line(a.Title)+":"))
		p.quoted(b.fit(printable.Lines(a.Text), maxMessageLines))
	}
}

// cause prints what went wrong in one test or subtest.
func (p *page) cause(test *event.Test, v event.Verdict, b *budget) {
	f := v.Failure
	note := printable.Line(string(f.Code)) + ", " + millis(v.DurationMS)
	if test.Cached {
		note += ", cached"
	}
	if test.Quarantined {
		note += ", quarantined"
	}
	p.line(p.badge(event.Failed), " ", p.paint(bold, printable.Line(idOf(test, v.Name))), "  ", p.paint(dim, note))
	p.details(test, f, b)
}

// message prints all of a failure's, whatever the budget.
func (p *page) message(test *event.Test, f *event.Failure) {
	message := withoutDiff(printable.Lines(f.Message), f.Diff)
	if len(message) == 0 {
		message = []string{""}
	}
	p.line(indent, p.at(test, f), strings.TrimLeft(message[0], " \t"))
	for _, line := range message[1:] {
		p.line(indent, "  ", expandIndent(line))
	}
}

func (p *page) details(test *event.Test, f *event.Failure, b *budget) {
	p.message(test, f)
	if source := strings.TrimSpace(printable.Clean(f.Source)); source != "" {
		p.line(indent, p.paint(dim, strconv.Itoa(f.Line)+" │"), " ", printable.Clip(printable.Line(source), maxLineCells))
	}
	p.condition(f, b)
	p.comparison(f, b)
	frames := f.Frames[:b.take(len(f.Frames), maxFrames)]
	functions := texts(frames, func(frame event.Frame) string { return printable.Line(shortFunction(frame.Function)) })
	for i, function := range column(functions) {
		at := printable.Line(position(p.path(frames[i].File), frames[i].Line, 0))
		p.line(indent, p.paint(dim, "at"), " ", function, "  ", p.paint(cyan, at))
	}
	if more := len(f.Frames) - len(frames); more > 0 {
		p.line(indent, p.paint(dim, "… "+Plural(more, "more frame")))
	}
}

// at opens a message with its place, in the form that editors follow.
func (p *page) at(test *event.Test, f *event.Failure) string {
	file, line := place(test, f)
	if file == "" {
		return ""
	}
	return p.paint(cyan, printable.Line(position(p.path(file), line, 0))) + ": "
}

// shortFunction drops the import path, which the frame's file already implies.
func shortFunction(name string) string {
	qualified, _, _ := strings.Cut(name, "[")
	return name[strings.LastIndexByte(qualified, '/')+1:]
}

func (p *page) hints(hints []event.Hint) {
	for _, same := range group(hints, func(h event.Hint) event.Hint { return h }) {
		hint := same[0]
		lines := printable.Lines(hint.Message)
		if len(lines) > 0 {
			lines[0] += "  " + p.paint(dim, printable.Line(string(hint.Code)))
		}
		p.labelled(indent, yellow, "hint:", append(lines, printable.Lines(hint.Help)...))
	}
}

func hintsOf(tests []*event.Test) []event.Hint {
	var hints []event.Hint
	for _, test := range tests {
		hints = append(hints, test.Hints...)
	}
	return hints
}

func (p *page) rerunLine(label string, test *event.Test, name string, seed int64) {
	// The quoting already spells out control characters, and the command must
	// not be altered after it.
	p.line(indent, p.paint(dim, label), " ", p.rerun(test, name, seed))
}
