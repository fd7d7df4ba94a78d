package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

const (
	// maxCachedPackages is how many fully cached packages get a line each.
	maxCachedPackages = 8
	// maxColumn keeps one long name from pushing a whole table to the right.
	maxColumn = 56
)

// tally counts the tests of a package.
type tally struct{ event.Counts }

func (t *tally) status() event.Status {
	switch {
	case t.Failed > 0:
		return event.Failed
	case t.NotRun > 0:
		return event.NotRun
	case t.Flaky+t.Quarantined > 0:
		return event.Flaky
	case t.Passed == 0:
		return event.Skipped
	}
	return event.Passed
}

// quiet says that nothing happened in a package and nothing is wrong with it.
func (t *tally) quiet() bool { return t.Cached == t.Total && t.Passed+t.Skipped == t.Total }

func (p *page) tally(t *tally) string {
	var parts []string
	add := func(n int, what string, s style) {
		if n > 0 {
			parts = append(parts, p.paint(s, fmt.Sprintf("%d %s", n, what)))
		}
	}
	add(t.Passed, "passed", unstyled)
	add(t.Failed, "failed", red)
	add(t.Flaky, "flaky", yellow)
	add(t.Quarantined, "quarantined", yellow)
	add(t.Skipped, "skipped", unstyled)
	add(t.NotRun, "not run", yellow)
	add(t.Cached, "cached", dim)
	return strings.Join(parts, ", ")
}

// packages prints a line for each package.
func (p *page) packages(tests []event.Test) {
	if len(tests) == 0 {
		return
	}
	tallies := map[string]*tally{}
	for i := range tests {
		pkg := packageOf(&tests[i])
		if tallies[pkg] == nil {
			tallies[pkg] = &tally{}
		}
		tallies[pkg].Add(&tests[i])
	}
	quiet, sum := 0, &tally{}
	for _, t := range tallies {
		if t.quiet() {
			quiet++
			sum.Passed, sum.Skipped, sum.Cached = sum.Passed+t.Passed, sum.Skipped+t.Skipped, sum.Cached+t.Cached
		}
	}
	var names []string
	var rows []*tally
	if quiet > maxCachedPackages && !p.Verbose {
		maps.DeleteFunc(tallies, func(_ string, t *tally) bool { return t.quiet() })
		names, rows = append(names, Plural(quiet, "cached package")), append(rows, sum)
	}
	for _, pkg := range slices.Sorted(maps.Keys(tallies)) {
		names, rows = append(names, printable.Line(p.folder(pkg))), append(rows, tallies[pkg])
	}
	p.gap()
	for i, name := range column(names) {
		p.line(p.badge(rows[i].status()), " ", name, "  ", p.tally(rows[i]))
	}
}

func (p *page) coverage(packages []event.Coverage) {
	if len(packages) == 0 {
		return
	}
	packages = slices.SortedFunc(slices.Values(packages), func(a, b event.Coverage) int {
		return strings.Compare(a.Package, b.Package)
	})
	var names []string
	var total event.Coverage
	for _, c := range packages {
		names = append(names, printable.Line(p.folder(c.Package)))
		total.Statements, total.Covered = total.Statements+c.Statements, total.Covered+c.Covered
	}
	if len(packages) > 1 {
		names, packages = append(names, "total"), append(packages, total)
	}
	p.gap()
	for i, name := range column(names) {
		share := p.paint(dim, "no statements")
		if c := packages[i]; c.Statements > 0 {
			share = fmt.Sprintf("%5.1f%% ", 100*float64(c.Covered)/float64(c.Statements)) +
				p.paint(dim, "of "+Plural(c.Statements, "statement"))
		}
		p.line(p.paint(cyan, "cover"), " ", name, "  ", share)
	}
}

// column pads its cells, in place, to one width.
func column(cells []string) []string {
	widest := 0
	for _, text := range cells {
		if w := printable.Width(text); w <= maxColumn {
			widest = max(widest, w)
		}
	}
	for i, text := range cells {
		cells[i] = printable.Pad(text, widest)
	}
	return cells
}
