// Package edit makes seeded random edits to a Go module held in memory. They
// are chosen from syntax alone, so most compile and some do not. It shares no
// code with assay's reading of Go, and so none of its blind spots.
package edit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/assay-build/assay/internal/differential/tree"
)

// Kind names a family of edits, such as "constant" or "method-added".
type Kind string

// The kinds that a campaign names.
const (
	// Preparation adds what the next edit needs, and breaks nothing.
	Preparation  Kind = "preparation"
	MoveUnmended Kind = "move-unmended"
	Race         Kind = "race"
)

// Edit is one change to a module.
type Edit struct {
	Kind Kind
	// Summary gives the place and the change on one line.
	Summary string
	// After is the module with the change made.
	After tree.Tree
}

// Lines is a set of source lines, without their indentation. A line is known by
// its text so that the set still holds after edits have moved it.
type Lines map[string]bool

// choice is an edit that could be made to a file.
type choice struct {
	offset int
	what   string
	apply  func() tree.Tree
	// lead has the edits that come first, of which each leaves the tests passing.
	lead []Edit
}

// series offers edits that are made one after the other.
func series(edits ...Edit) []choice {
	last := edits[len(edits)-1]
	return []choice{{what: last.Summary, apply: func() tree.Tree { return last.After }, lead: edits[:len(edits)-1]}}
}

// family finds the edits of one kind that a Go file offers.
type family struct {
	kind   Kind
	weight int
	find   func(*file) []choice
}

// families leans on edits outside function bodies: those are the ones that a
// list of the functions a test entered does not show by itself.
var families = []family{
	{"operator", 8, operators},
	{"condition", 6, conditions},
	{"statement", 7, statements},
	{"literal", 6, literals},
	{"constant", 10, constants},
	{"initialiser", 10, initialisers},
	{"init-added", 4, startUps},
	{"order", 2, reorderings},
	{"field", 5, fields},
	{"tag", 4, tags},
	{"type", 4, narrowings},
	{"method-added", 9, addedMethods},
	{"method-removed", 6, removedMethods},
	{"import", 5, imports},
	{"shadow", 1, shadows},
	{"unused", 1, unusedDeclarations},
	{"test", 2, testChanges},
	{"rename", 3, renames},
	{"lines", 3, lineShifts},
	{"data", 7, dataChanges},
	{"move", 3, mendedMoves},
	{MoveUnmended, 2, unmendedMoves},
	{embedDirective.kind, 2, embedDirective.toggles},
	{buildDirective.kind, 2, buildDirective.toggles},
	{noinlineDirective.kind, 2, noinlineDirective.toggles},
	{debugKind, 2, func(f *file) []choice { return f.debugDirective().toggles(f) }},
	{Race, 1, races},
}

// Kinds lists every kind of edit that can be drawn.
func Kinds() []Kind {
	kinds := make([]Kind, len(families))
	for i, f := range families {
		kinds[i] = f.kind
	}
	return kinds
}

// Editor draws edits, and never the same one twice.
type Editor struct {
	// Kinds narrows the edits to these kinds, unless it is empty.
	Kinds []Kind
	// Reached holds the lines that tests execute. Edits to function bodies
	// favour them, because an edit elsewhere seldom breaks a test.
	Reached Lines
	// Made holds the summaries of earlier edits. Draw adds to it.
	Made map[string]bool
}

// ErrExhausted says that a module offers no edit that has not been made.
var ErrExhausted = errors.New("found no new edit to make")

// attempts is enough to find a kind of edit that only one small file offers.
const attempts = 2000

// Draw returns an edit, after any that prepare for it. They depend only on the
// editor, the tree and the state of random.
func (e *Editor) Draw(t tree.Tree, random *rand.Rand) ([]Edit, error) {
	allowed := slices.DeleteFunc(slices.Clone(families), func(f family) bool {
		return len(e.Kinds) > 0 && !slices.Contains(e.Kinds, f.kind)
	})
	m := newModule(t, random, e.Reached)
	if len(allowed) == 0 || len(m.names) == 0 {
		return nil, ErrExhausted
	}
	var chosen family
	for attempt := range attempts {
		// A kind gets several files, or those that few files offer would be rare.
		if attempt%8 == 0 {
			chosen = weighted(random, allowed, func(f family) int { return f.weight })
		}
		f := m.parse(weighted(random, m.names, m.weight))
		if f == nil {
			continue
		}
		choices := chosen.find(f)
		if len(choices) == 0 {
			continue
		}
		c := pick(random, choices...)
		summary := fmt.Sprintf("%s: %s", f.place(c.offset), c.what)
		if e.Made[summary] {
			continue
		}
		if after := c.apply(); tree.Patch(t, after) != "" {
			if e.Made == nil {
				e.Made = map[string]bool{}
			}
			e.Made[summary] = true
			return append(c.lead, Edit{chosen.kind, summary, after}), nil
		}
	}
	return nil, ErrExhausted
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

func weighted[T any](random *rand.Rand, among []T, weight func(T) int) T {
	total := 0
	for _, item := range among {
		total += weight(item)
	}
	i := 0
	for left := random.IntN(total); left >= weight(among[i]); i++ {
		left -= weight(among[i])
	}
	return among[i]
}
