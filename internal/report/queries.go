package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

func (p *page) list(tests []event.Test) {
	ids := column(texts(tests, func(test event.Test) string { return cleanLine(test.ID) }))
	places := column(texts(tests, func(test event.Test) string { return cleanLine(position(p.path(test.File), test.Line, 0)) }))
	cached := 0
	for i, test := range tests {
		note := firstLine(test.Reason)
		if test.Cached {
			note = joinSet("cached", note)
			cached++
		}
		p.line(p.badge(test.Status), " ", ids[i], "  ", places[i], "  ", p.paint(dim, joinSet(cleanLine(test.Kind), note)))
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
		p.line(indent, cleanLine(facts))
	}
	p.labelled(indent, dim, "why it ran:", cleanLines(test.Reason))
	p.labelled(indent, dim, "skipped:", cleanLines(test.SkipReason))
	if len(test.Subtests) > 0 {
		p.gap()
	}
	for i := range test.Subtests {
		walk(&test.Subtests[i], func(v *event.Verdict) {
			note := joinSet(millis(v.DurationMS), firstLine(v.SkipReason))
			p.line(p.badge(v.Status), " ", cleanLine(v.Name), "  ", p.paint(dim, note))
		})
	}
	if output := cleanLines(test.Output); len(output) > 0 {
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
	id := p.paint(bold, cleanLine(e.ID))
	if e.Cached {
		p.line(id, " is ", p.paint(green, "cached"), ": nothing it depends on has changed")
	} else {
		p.line(id, " ", p.paint(yellow, "will run"))
		p.labelled("  ", dim, "because:", cleanLines(e.Reason))
	}
	if e.LastStatus != "" {
		p.line("  ", p.paint(dim, "last result:"), " ", cleanLine(strings.ReplaceAll(string(e.LastStatus), "_", " ")))
	}
	p.labelled("  ", dim, "last ran because:", cleanLines(e.LastReason))
	if len(e.Inputs) > 0 {
		p.line("  ", p.paint(dim, "depends on:"))
	}
	for _, input := range e.Inputs {
		p.line("    ", cleanLine(input))
	}
}

func (p *page) doctor(checks []event.Check) {
	names := texts(checks, func(check event.Check) string { return cleanLine(check.Name) })
	for i, name := range column(names) {
		check := checks[i]
		badge := p.badge(event.Passed)
		if check.Severity == event.Error || check.Severity == event.Warning {
			badge = p.severity(check.Severity)
		}
		margin := indent + strings.Repeat(" ", width(name)+2)
		first, rest, _ := strings.Cut(strings.TrimSpace(clean(check.Message)), "\n")
		p.line(badge, " ", p.paint(bold, name), "  ", first)
		for _, line := range cleanLines(rest) {
			p.line(margin, expandIndent(line))
		}
		p.labelled(margin, cyan, "help:", cleanLines(check.Help))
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
				widths[i] = max(widths[i], width(cleanLine(cell)))
			}
		}
		for _, row := range rows {
			cells := make([]string, len(row))
			for i, cell := range row {
				cells[i] = pad(cleanLine(cell), widths[i]+2)
			}
			p.line(cells...)
		}
	})
}
