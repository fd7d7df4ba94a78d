package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

func (p *page) list(tests []event.Test) {
	ids := column(texts(tests, func(test event.Test) string { return printable.Line(test.ID) }))
	places := column(texts(tests, func(test event.Test) string { return printable.Line(position(p.path(test.File), test.Line, 0)) }))
	cached := 0
	for i, test := range tests {
		note := printable.FirstLine(test.Reason)
		if test.Cached {
			note = joinSet("cached", note)
			cached++
		}
		p.line(p.badge(test.Status), " ", ids[i], "  ", places[i], "  ", p.paint(dim, joinSet(printable.Line(test.Kind), note)))
	}
	p.gap()
	p.line(p.paint(dim, fmt.Sprintf("%s, %d cached", Plural(len(tests), "test"), cached)))
}

// joinSet lists the parts that are not empty.
func joinSet(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func (p *page) show(test *event.Test, seed int64) {
	p.heading(test, test.Verdict)
	where := ""
	if test.Where != "local" {
		where = test.Where
	}
	if facts := joinSet(position(p.path(test.File), test.Line, 0), test.Kind, where); facts != "" {
		p.line(indent, printable.Line(facts))
	}
	p.labelled(indent, dim, "why it ran:", printable.Lines(test.Reason))
	p.labelled(indent, dim, "skipped:", printable.Lines(test.SkipReason))
	if len(test.Subtests) > 0 {
		p.gap()
	}
	for i := range test.Subtests {
		walk(&test.Subtests[i], func(v *event.Verdict) {
			note := joinSet(millis(v.DurationMS), printable.FirstLine(v.SkipReason))
			p.line(p.badge(v.Status), " ", printable.Line(v.Name), "  ", p.paint(dim, note))
		})
	}
	if output := printable.Lines(test.Output); len(output) > 0 {
		p.gap()
		p.line(indent, p.paint(dim, "output:"))
		p.quoted(output)
	}
	whole := &budget{unlimited: true}
	p.attachments(test, whole)
	switch {
	case test.Status == event.Failed:
		for _, v := range Causes(test.Verdict) {
			p.gap()
			p.cause(test, v, whole)
			p.rerunLine("rerun:", test, v.Name, seed)
		}
	case test.Failure != nil:
		p.gap()
		p.details(test, test.Failure, whole)
		p.rerunLine("rerun:", test, test.Name, seed)
	}
	p.hints(test.Hints)
}

func (p *page) why(e event.Explanation) {
	id := p.paint(bold, printable.Line(e.ID))
	if e.Cached {
		p.line(id, " is ", p.paint(green, "cached"), ": nothing it depends on has changed")
	} else {
		p.line(id, " ", p.paint(yellow, "will run"))
		p.labelled("  ", dim, "because:", printable.Lines(e.Reason))
	}
	if e.LastStatus != "" {
		p.line("  ", p.paint(dim, "last result:"), " ", printable.Line(strings.ReplaceAll(string(e.LastStatus), "_", " ")))
	}
	p.labelled("  ", dim, "last ran because:", printable.Lines(e.LastReason))
	if len(e.Inputs) > 0 {
		p.line("  ", p.paint(dim, "depends on:"))
	}
	for _, input := range e.Inputs {
		p.line("    ", printable.Line(input))
	}
}

func (p *page) doctor(checks []event.Check) {
	names := texts(checks, func(check event.Check) string { return printable.Line(check.Name) })
	for i, name := range column(names) {
		check := checks[i]
		badge := p.badge(event.Passed)
		if check.Severity == event.Error || check.Severity == event.Warning {
			badge = p.severity(check.Severity)
		}
		margin := indent + strings.Repeat(" ", printable.Width(name)+2)
		first, rest, _ := strings.Cut(strings.TrimSpace(printable.Clean(check.Message)), "\n")
		p.line(badge, " ", p.paint(bold, name), "  ", first)
		for _, line := range printable.Lines(rest) {
			p.line(margin, expandIndent(line))
		}
		p.labelled(margin, cyan, "help:", printable.Lines(check.Help))
	}
}

// Table prints rows with their columns lined up.
func (t *Text) Table(rows [][]string) {
	t.print(func(p *page) {
		var widths []int
		for _, row := range rows {
			for i, cell := range row {
				if i == len(widths) {
					widths = append(widths, 0)
				}
				widths[i] = max(widths[i], printable.Width(printable.Line(cell)))
			}
		}
		for _, row := range rows {
			cells := make([]string, len(row))
			for i, cell := range row {
				cells[i] = printable.Pad(printable.Line(cell), widths[i]+2)
			}
			p.line(cells...)
		}
	})
}
