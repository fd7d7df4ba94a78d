package tui

import (
	"path/filepath"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/assay-build/assay/internal/event"
)

// layout gives each part of the screen its lines. On a small screen the rules and
// the panel go first, then the header and the keys, then the status.
type layout struct {
	header, rules, status, keys bool
	rows, panel                 int
}

func (m *model) layout() layout {
	l := layout{status: m.height >= 2, header: m.height >= 5, keys: m.height >= 6, rules: m.height >= 12, rows: m.height}
	for _, shown := range []bool{l.status, l.header, l.keys, l.rules, l.rules} {
		if shown {
			l.rows--
		}
	}
	if l.rules {
		l.panel = min(4, m.height/6)
	}
	l.rows -= l.panel
	return l
}

// View costs the same however many tests there are: it draws only visible rows.
func (m *model) View() tea.View {
	view := tea.View{AltScreen: true}
	if m.width < 1 || m.height < 1 {
		return view
	}
	margin := ""
	if m.width >= 40 {
		margin = " "
	}
	width := m.width - 2*len(margin)
	var lines []string
	if m.pager != nil {
		lines = m.pagerLines(width)
	} else {
		lines = m.listLines(width)
	}
	for i, line := range lines {
		lines[i] = margin + clip(line, width)
	}
	view.Content = strings.Join(lines, "\n")
	return view
}

func (m *model) listLines(width int) []string {
	l := m.layout()
	var lines []string
	if l.header {
		lines = append(lines, m.header(width))
	}
	if l.rules {
		lines = append(lines, m.rule(width))
	}
	rows := make([]string, l.rows)
	for i, n := range m.window(l.rows) {
		rows[i] = m.row(n, m.top+i == m.cursor, width)
	}
	if len(m.rows) == 0 && m.query != "" && m.loaded {
		rows[0] = m.paint(dim, "  no test matches; esc clears the search")
	}
	lines = append(lines, rows...)
	if l.rules {
		panel := make([]string, l.panel)
		copy(panel, m.panel(l.panel))
		lines = append(append(lines, m.rule(width)), panel...)
	}
	if l.status {
		lines = append(lines, m.status(width))
	}
	if l.keys {
		lines = append(lines, m.keys(width))
	}
	return lines
}

func (m *model) rule(width int) string { return m.paint(dim, strings.Repeat("─", width)) }

func (m *model) header(width int) string {
	title := m.paint(bold, "assay") + " " + m.paint(dim, plain(filepath.Base(m.Report.Root)))
	watch := m.paint(dim, "watch off")
	if m.watching {
		watch = m.paint(cyan, "● watch on")
	}
	return spread(title+"   "+m.tally(m.counts), watch, width)
}

// tally leaves out the counts that are zero.
func (m *model) tally(c counts) string {
	var parts []string
	for i, mark := range marks {
		if c[i] > 0 {
			parts = append(parts, m.paint(mark.style, mark.sign+" "+strconv.Itoa(c[i])))
		}
	}
	return strings.Join(parts, "  ")
}

func (m *model) row(n *node, selected bool, width int) string {
	lead, label := "  ", n.label
	switch {
	case selected:
		lead, label = m.paint(cyan, "❯ "), m.paint(bold, m.paint(cyan, label))
	case n.level == folderLevel:
		label = m.paint(bold, label)
	}
	if width >= 30 {
		lead += strings.Repeat("  ", int(n.level))
	}
	if n.level < testLevel {
		mark := "▾ "
		if m.isFolded(n) {
			mark = "▸ "
		}
		return spread(lead+m.paint(dim, mark)+label, m.tally(n.counts), width)
	}
	left, note := lead+m.mark(n)+" "+label, ""
	if remark := remarkOn(n.result.Verdict); remark != "" {
		left += "  " + m.paint(dim, remark)
	}
	if hasVerdict(n.result.Status) {
		note = duration(time.Duration(n.result.DurationMS) * time.Millisecond)
	}
	return spread(left, m.paint(dim, note), width)
}

func remarkOn(v event.Verdict) string {
	if v.Failure != nil {
		return firstLine(v.Failure.Message)
	}
	return firstLine(v.SkipReason)
}

func (m *model) mark(test *node) string {
	if test.running != [lanes]bool{} {
		return m.spinner()
	}
	mark := marks[markOf(test.result.Status)]
	if test.outdated {
		mark.style = dim
	}
	return m.paint(mark.style, mark.sign)
}

func (m *model) spinner() string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return m.paint(cyan, string(frames[m.frame%len(frames)]))
}

// binding is a key and what it does, as the last line shows them.
type binding struct{ key, does string }

func (m *model) keys(width int) string {
	if m.typing {
		return m.legend(width, binding{"enter", "run"}, binding{"↑↓", "move"}, binding{"→", "report"}, binding{"esc", "clear"}, binding{"ctrl-c", "quit"})
	}
	bindings := []binding{{"enter", "run"}, {"a", "all"}, {"f", "failures"}, {"w", "watch"}, {"→", "report"}, {"/ or type", "search"}}
	if m.query != "" {
		bindings = append(bindings, binding{"esc", "clear"})
	} else if m.runs[asked] != nil {
		bindings = append(bindings, binding{"esc", "stop"})
	}
	return m.legend(width, append(bindings, binding{"ctrl-c", "quit"}, binding{"tab", "next failure"}, binding{"?", "keys"})...)
}

// legend drops bindings from the end to fit, but keeps the last.
func (m *model) legend(width int, bindings ...binding) string {
	parts := make([]string, len(bindings))
	for i, b := range bindings {
		parts[i] = b.key + " " + m.paint(dim, b.does)
	}
	for last := len(parts) - 1; last > 0 && ansi.StringWidth(strings.Join(parts, "  ")) > width; last-- {
		parts = append(parts[:last-1], parts[last])
	}
	return strings.Join(parts, "  ")
}
