package tui

import (
	"slices"

	"github.com/assay-build/assay/internal/event"
)

// list is the part of the tree that a search and the folds leave, with a cursor.
type list struct {
	*tree
	query  string
	folded map[string]bool
	rows   []*node
	// cursor and top are the selected row and the first visible one.
	cursor, top int
}

// selected is nil if there are no rows.
func (l *list) selected() *node {
	if len(l.rows) == 0 {
		return nil
	}
	return l.rows[l.cursor]
}

// arrange works the rows out anew. The cursor stays on its node if that is shown.
func (l *list) arrange() {
	before, words := l.selected(), newSearch(l.query)
	l.rows = l.rows[:0]
	for _, folder := range l.folders {
		l.rows = words.appendRows(l.rows, folder, l.folded)
	}
	if l.move(0); before != nil {
		l.goTo(before)
	}
}

func (l *list) goTo(target *node) {
	if i := slices.IndexFunc(l.rows, func(n *node) bool { return n.key == target.key }); i >= 0 {
		l.cursor = i
	}
}

func (l *list) move(by int) { l.cursor = max(0, min(l.cursor+by, len(l.rows)-1)) }

// find puts the cursor on the first match. Ending a search leaves it where it is.
func (l *list) find(query string) {
	l.query = query
	if n := l.selected(); query == "" && n != nil {
		if n.level == caseLevel {
			n = n.parent
		}
		l.reveal(n)
		return
	}
	if l.arrange(); query != "" {
		l.cursor, l.top = max(0, slices.IndexFunc(l.rows, func(n *node) bool { return n.level >= testLevel && newSearch(query).matches(n) })), 0
	}
}

func (l *list) reveal(n *node) {
	for above := n.parent; above != nil; above = above.parent {
		delete(l.folded, above.key)
	}
	l.arrange()
	l.goTo(n)
}

func (l *list) isFolded(n *node) bool { return l.query == "" && l.folded[n.key] }

// fold closes the selected folder or file, or else moves to the one above it.
func (l *list) fold() {
	switch n := l.selected(); {
	case n == nil:
	case n.level < testLevel && l.query == "" && !l.folded[n.key]:
		l.folded[n.key] = true
		l.arrange()
	case n.parent != nil:
		l.goTo(n.parent)
	}
}

func (l *list) unfold() {
	if n := l.selected(); n != nil && l.isFolded(n) {
		delete(l.folded, n.key)
		l.arrange()
	} else {
		l.move(1)
	}
}

// seekFailure moves to the next failed test in a direction, 1 or -1, wrapping
// around and opening folds. It reports whether there is one.
func (l *list) seekFailure(direction int) bool {
	var all []*node
	words := newSearch(l.query)
	for _, folder := range l.folders {
		all = words.appendRows(all, folder, nil)
	}
	from := slices.IndexFunc(all, func(n *node) bool { return l.selected() != nil && n.key == l.selected().key })
	for i := range all {
		if n := all[(from+direction*(i+1)+len(all))%len(all)]; n.result.Status == event.Failed {
			l.reveal(n)
			return true
		}
	}
	return false
}

// window returns the rows that fit in a height, scrolled to show the cursor.
func (l *list) window(height int) []*node {
	margin := min(2, (height-1)/2)
	l.top = min(max(l.top, l.cursor+margin-height+1), l.cursor-margin)
	l.top = max(0, min(l.top, len(l.rows)-height))
	return l.rows[l.top:min(l.top+height, len(l.rows))]
}
