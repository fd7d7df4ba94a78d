package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/toolchain"
)

// Under process = "subtest", a test is one task for each first-level subtest that it is known to
// have, and one for the rest. The rest skips just those, so between them they run all of it.

// pieces divides a test's task by some of its subtests. apart has those and all that were known before.
func (p *Plan) pieces(t *Task, whole selection.Test, subtests, apart []string) (tasks []*Task) {
	options := t.Part.Info.Options
	add := func(test selection.Test, piece toolchain.Piece) {
		tasks = append(tasks, &Task{Profile: t.Profile, Part: t.Part, Tests: []selection.Test{test}, Piece: &piece, Whole: whole, Affected: t.Affected})
	}
	for _, name := range subtests {
		if test := whole; options.SelectsSubtest(whole.Name, name) {
			test.ID, test.Name = t.Part.Info.ID+":"+whole.Name+"/"+name+t.Variant, whole.Name+"/"+name
			add(test, toolchain.Piece{Only: name})
		}
	}
	// The rest shows only if it fails, unless it may have to say that no subtest matched.
	rest := whole
	rest.Implicit = slices.ContainsFunc(apart, func(name string) bool { return options.SelectsSubtest(whole.Name, name) }) &&
		!slices.ContainsFunc(options.Part(whole.Name).Subtests, func(asked string) bool { return !slices.Contains(apart, FirstLevel(asked)) })
	add(rest, toolchain.Piece{Apart: apart})
	return tasks
}

// FirstLevel gives the first-level subtest in a name that starts below its test.
func FirstLevel(name string) string {
	first, _, _ := strings.Cut(name, "/")
	return strings.ReplaceAll(first, " ", "_")
}

// Split returns, looked up, the tasks that take the place of a test's rest, whose run showed more subtests.
func (p *Plan) Split(ctx context.Context, rest *Task, found []string) []*Task {
	tasks, e := p.pieces(rest, rest.Whole, found, slices.Sorted(slices.Values(slices.Concat(rest.Piece.Apart, found)))), p.planner.Runner.Engine
	for _, t := range tasks {
		_ = p.key(t, nil) // The rest has shown that it can start.
		if e.LookUp(&t.Entry); p.bypass(t) == "" && !p.failedLast(t) {
			e.Fetch(ctx, &t.Entry)
		}
		p.readAnswer(t)
	}
	return tasks
}
