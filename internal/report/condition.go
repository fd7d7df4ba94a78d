package report

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report/printable"
)

// condition prints the one that led to a failure, with the value of each part hung beneath it.
func (p *page) condition(f *event.Failure, b *budget) {
	if len(f.Values) == 0 {
		return
	}
	type hook struct {
		column int
		text   string
	}
	condition, hooks := printable.Line(f.Condition), make([]hook, len(f.Values))
	for i, v := range f.Values {
		expr := printable.Line(v.Expr)
		hooks[i] = hook{printable.Width(condition[:placeOf(expr, condition)]), expr + " = " + b.fit([]string{printable.Line(v.Value)}, 1)[0]}
	}
	slices.SortStableFunc(hooks, func(a, b hook) int { return a.column - b.column })
	bar := p.paint(dim, strings.Repeat(" ", len(strconv.Itoa(f.Line)))+" │ ")
	p.line(indent, bar, condition)
	for i, h := range slices.Backward(hooks) {
		lead := ""
		for _, left := range hooks[:i] {
			if printable.Width(lead) <= left.column && left.column < h.column {
				lead = printable.Pad(lead, left.column) + "│"
			}
		}
		p.line(indent, bar, p.paint(dim, printable.Pad(lead, h.column)+"└ "), p.paint(yellow, h.text))
	}
}

// placeOf finds where an expression stands in a condition by itself, not as the start or end of a longer name.
func placeOf(expr, condition string) int {
	joins := func(c byte) bool {
		return c == '_' || c == '.' || c == '"' || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))
	}
	for i := range len(condition) {
		if rest, ok := strings.CutPrefix(condition[i:], expr); ok && (i == 0 || !joins(condition[i-1])) && (rest == "" || !joins(rest[0])) {
			return i
		}
	}
	return 0
}
