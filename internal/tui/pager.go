package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
)

// pager scrolls through a text, wrapped to the screen's width.
type pager struct {
	title string
	lines []string
	// rows holds the lines as wrapped to width.
	rows       []pagerRow
	width, top int
}

type pagerRow struct {
	text string
	// line is the index of the line that the row is part of.
	line int
}

func newPager(title, text string) *pager {
	p := &pager{title: title}
	for line := range strings.Lines(text) {
		p.lines = append(p.lines, plain(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
	}
	return p
}

// openReport shows what `assay show` prints. The output is read off the screen's
// goroutine, since the store may be busy.
func (m *model) openReport(entry pipeline.Entry) tea.Cmd {
	withOutput, options := m.do.withOutput, m.Report
	return func() tea.Msg {
		var text strings.Builder
		report.NewText(&text, options).Show(withOutput(entry.Test), entry.Seed)
		return newPager(plain(entry.Name), text.String())
	}
}

func (m *model) openProblems() {
	diagnostics := m.diagnostics()
	if len(diagnostics) == 0 {
		m.notice = "there are no errors or notices"
		return
	}
	var text strings.Builder
	printer := report.NewText(&text, m.Report)
	for _, d := range diagnostics {
		printer.Diagnostic(d)
	}
	m.pager = newPager("errors and notices", text.String())
}

// press reports whether the pager stays open.
func (p *pager) press(name string, height int) bool {
	switch name {
	case "esc", "left", "q", "enter", "backspace":
		return false
	case "up", "k", "ctrl+p":
		p.top--
	case "down", "j", "ctrl+n":
		p.top++
	case "pgup", "b":
		p.top -= height
	case "pgdown", "space":
		p.top += height
	case "home", "g":
		p.top = 0
	case "end", "G":
		p.top = len(p.rows)
	}
	p.top = max(0, min(p.top, len(p.rows)-height))
	return true
}

// wrap keeps the line at the top in view.
func (p *pager) wrap(width int) {
	if width == p.width {
		return
	}
	first := 0
	if p.top < len(p.rows) {
		first = p.rows[p.top].line
	}
	p.width, p.rows = width, p.rows[:0]
	for i, line := range p.lines {
		if i == first {
			p.top = len(p.rows)
		}
		for row := range strings.SplitSeq(ansi.Hardwrap(line, width, true), "\n") {
			p.rows = append(p.rows, pagerRow{row, i})
		}
	}
}

// pagerChrome is the lines around the text, on a screen that has room for them.
const pagerChrome = 4

func (m *model) pagerHeight() int {
	if m.height < 2*pagerChrome {
		return m.height
	}
	return m.height - pagerChrome
}

func (m *model) pagerLines(width int) []string {
	p, height := m.pager, m.pagerHeight()
	p.wrap(width)
	p.top = max(0, min(p.top, len(p.rows)-height))
	end := min(p.top+height, len(p.rows))
	lines := make([]string, height)
	for i, row := range p.rows[p.top:end] {
		if lines[i] = row.text; styleOf(p.lines[row.line]) != "" {
			lines[i] = m.paint(styleOf(p.lines[row.line]), row.text)
		}
	}
	if height == m.height {
		return lines
	}
	place := m.paint(dim, fmt.Sprintf("%d–%d of %d", p.top+1, end, len(p.rows)))
	lines = append([]string{spread(m.paint(bold, p.title), place, width), m.rule(width)}, lines...)
	return append(lines, m.rule(width), m.legend(width, binding{"↑↓", "scroll"}, binding{"esc", "back"}, binding{"ctrl-c", "quit"}))
}

// styleOf colours a report's line by its first word. A test's own output is
// behind a bar, so it is never taken for the report's.
func styleOf(line string) style {
	switch word, _, _ := strings.Cut(strings.TrimLeft(line, " "), " "); word {
	case "FAIL", "error", "-":
		return red
	case "ok", "+":
		return green
	case "skip", "flaky", "warn", "hint:":
		return yellow
	case "note", "help:", "rerun:":
		return cyan
	}
	return ""
}
