package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
)

const (
	liveRunning = 5
	liveFailed  = 3
	barCells    = 20
)

// progress is what the events have told of a run so far.
type progress struct {
	began time.Time
	timer *time.Timer

	planned             bool
	total, done, cached int
	errors              int
	failed              []string
	building            []string
	running             map[string]time.Time
	diagnostics         []event.Diagnostic
}

func newProgress() *progress {
	return &progress{began: time.Now(), running: map[string]time.Time{}}
}

func (r *progress) apply(e event.Event) {
	switch e := e.(type) {
	case event.Planned:
		r.planned, r.total, r.cached = true, e.Total, e.Cached
	case event.Building:
		r.building = slices.Clone(e.Packages)
	case event.Started:
		r.running[e.ID] = time.Now()
	case event.Counted:
		delete(r.running, e.ID)
		r.total += e.More
	case event.Finished:
		delete(r.running, e.Test.ID)
		r.done++
		if e.Test.Status == event.Failed {
			r.failed = append(r.failed, e.Test.ID)
		}
	case event.Diagnosed:
		r.diagnostics = append(r.diagnostics, e.Diagnostic)
		if e.Diagnostic.Severity == event.Error {
			r.errors++
		}
	}
}

// oldestFirst returns the ids of the running tests.
func (r *progress) oldestFirst() []string {
	return slices.SortedFunc(maps.Keys(r.running), func(a, b string) int {
		return cmp.Or(r.running[a].Compare(r.running[b]), strings.Compare(a, b))
	})
}

func (r *progress) counts() row {
	if !r.planned {
		return row{{unstyled, "planning"}}
	}
	counts := row{{bold, fmt.Sprintf("%d/%d", r.done, r.total)}}
	if len(r.failed) > 0 {
		counts = append(counts, span{unstyled, ", "}, span{red, fmt.Sprintf("%d failed", len(r.failed))})
	}
	if r.errors > 0 {
		counts = append(counts, span{unstyled, ", "}, span{red, plural(r.errors, "error")})
	}
	if r.cached > 0 {
		counts = append(counts, span{unstyled, fmt.Sprintf(", %d cached", r.cached)})
	}
	return counts
}

func (r *progress) packages(o Options) string {
	names := make([]string, len(r.building))
	for i, pkg := range r.building {
		names[i] = o.folder(pkg)
	}
	return some(names, 3)
}

// logLine tells the reader of a log that the run is alive, and what it awaits.
func (r *progress) logLine(p *page) {
	var b strings.Builder
	for _, s := range r.counts() {
		b.WriteString(s.text)
	}
	if len(r.building) > 0 {
		b.WriteString("; building " + r.packages(p.Options))
	}
	if ids := r.oldestFirst(); len(ids) > 0 {
		for i, id := range ids {
			ids[i] = id + " (" + age(time.Since(r.running[id])) + ")"
		}
		b.WriteString("; running " + some(ids, 2))
	}
	p.line("...   ", age(time.Since(r.began)), "  ", b.String())
}

// rows is the live region, most telling first, since a short screen cuts it.
func (r *progress) rows(o Options) []row {
	head := append(row{{dim, fmt.Sprintf("%5s ", age(time.Since(r.began)))}}, r.counts()...)
	if r.total > 0 {
		filled := min(barCells, barCells*r.done/r.total)
		head = append(head, span{unstyled, "  "},
			span{cyan, strings.Repeat("━", filled)}, span{dim, strings.Repeat("─", barCells-filled)})
	}
	rows := []row{head}
	if len(r.building) > 0 {
		rows = append(rows, row{{cyan, "build "}, {unstyled, r.packages(o)}})
	}
	ids := r.oldestFirst()
	for _, id := range ids[:min(len(ids), liveRunning)] {
		rows = append(rows, row{{dim, fmt.Sprintf("%5s ", age(time.Since(r.running[id])))}, {unstyled, cleanLine(id)}})
	}
	if len(ids) > liveRunning {
		rows = append(rows, row{{dim, fmt.Sprintf("      and %d more", len(ids)-liveRunning)}})
	}
	for _, id := range r.failed[max(0, len(r.failed)-liveFailed):] {
		rows = append(rows, row{{red, " FAIL "}, {unstyled, cleanLine(id)}})
	}
	return rows
}
