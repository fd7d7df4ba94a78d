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
	failed              []string
	building            []string
	running             map[string]time.Time
	diagnostics         []event.Diagnostic
	// live is the id of the test whose output is being printed as it comes.
	live string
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
	if errors := len(event.Errors(r.diagnostics)); errors > 0 {
		counts = append(counts, span{unstyled, ", "}, span{red, Plural(errors, "error")})
	}
	if r.cached > 0 {
		counts = append(counts, span{unstyled, fmt.Sprintf(", %d cached", r.cached)})
	}
	return counts
}

func (r *progress) packages(o Options) string { return some(texts(r.building, o.folder), 3) }

// logLine tells the reader of a log that the run is alive, and what it awaits.
func (r *progress) logLine(p *page) {
	text := strings.Join(texts(r.counts(), func(s span) string { return s.text }), "")
	if len(r.building) > 0 {
		text += "; building " + r.packages(p.Options)
	}
	if ids := r.oldestFirst(); len(ids) > 0 {
		text += "; running " + some(texts(ids, func(id string) string { return id + " (" + age(time.Since(r.running[id])) + ")" }), 2)
	}
	p.line("...   ", age(time.Since(r.began)), "  ", text)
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
		rows = append(rows, row{{dim, fmt.Sprintf("%5s ", age(time.Since(r.running[id])))}, {unstyled, printable.Line(id)}})
	}
	if len(ids) > liveRunning {
		rows = append(rows, row{{dim, fmt.Sprintf("      and %d more", len(ids)-liveRunning)}})
	}
	for _, id := range r.failed[max(0, len(r.failed)-liveFailed):] {
		rows = append(rows, row{{red, " FAIL "}, {unstyled, printable.Line(id)}})
	}
	return rows
}

// The cursor rests on a blank line above the live region, so erasing is "all
// below the cursor" and needs no count of lines, which a resize would falsify.
// The erase starts at the second column because tmux saves the screen to its
// history when all of it is cleared.
const (
	eraseRegion = "\r\x1b[K\x1b[C\x1b[J\r"
	wrapOff     = "\x1b[?7l"
	wrapOn      = "\x1b[?7h"
)

type span struct {
	style style
	text  string
}

type row []span

// region draws rows under the cursor and returns to it. Wrapping is off
// meanwhile, so a row takes one line even if its width was misjudged. No mode
// outlasts the write: a killed process leaves a working terminal.
func region(p *page, rows []row, columns, height int) string {
	// Half the screen leaves room for the rows to wrap when it is narrowed.
	rows = rows[:min(len(rows), height/2)]
	if len(rows) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(wrapOff)
	for _, r := range rows {
		b.WriteString("\r\n")
		room := columns - 1
		for _, s := range r {
			text := printable.Clip(s.text, room)
			b.WriteString(p.paint(s.style, text))
			if text != s.text {
				break
			}
			room -= printable.Width(text)
		}
	}
	fmt.Fprintf(&b, "\r\x1b[%dA%s", len(rows), wrapOn)
	return b.String()
}
