package differential

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
)

// Totals sums records. Every field counts comparisons, not tests, apart from
// Tests and Rerun.
type Totals struct {
	// Edits counts those that compiled, and Broke those of them that broke a test.
	Edits, Broke int
	// Unbuilt counts the edits that did not compile, link or pass vet.
	Unbuilt int
	Undos   int
	// A comparison counts once under each class that it has a finding of. In a
	// baseline, where nothing is cached, only a mismatch counts.
	Stale, Mismatched, Unsteady int
	// Tests and Rerun are summed over the edits that compiled.
	Tests, Rerun int
}

// Sum adds up records from any number of campaigns.
func Sum(records []Record) Totals {
	var t Totals
	add := func(n *int, when bool) {
		if when {
			*n++
		}
	}
	for _, r := range records {
		add(&t.Undos, r.Kind == Undo)
		add(&t.Unbuilt, r.isEdit() && !r.Built)
		add(&t.Broke, r.Broke)
		add(&t.Stale, has(r.Findings, Stale))
		add(&t.Mismatched, has(r.Findings, Mismatch))
		add(&t.Unsteady, r.Kind != Baseline && has(r.Findings, Unsteady))
		if r.isEdit() && r.Built {
			t.Edits++
			t.Tests += r.Tests
			t.Rerun += r.Rerun
		}
	}
	return t
}

// WriteTables prints the totals by module, by kind of edit, and overall.
func WriteTables(w io.Writer, records []Record) error {
	modules, kinds := map[string][]Record{}, map[string][]Record{}
	for _, r := range records {
		modules[r.Module] = append(modules[r.Module], r)
		if r.Kind != Baseline || has(r.Findings, Mismatch) {
			kinds[string(r.Kind)] = append(kinds[string(r.Kind)], r)
		}
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	section := func(title string, groups map[string][]Record) {
		fmt.Fprintf(table, "%s\tedits\tbroke\tunbuilt\tundos\tstale\tmismatch\tunsteady\trerun\n", title)
		for _, name := range slices.Sorted(maps.Keys(groups)) {
			Sum(groups[name]).writeRow(table, name)
		}
	}
	section("KIND", kinds)
	fmt.Fprintln(table)
	section("MODULE", modules)
	Sum(records).writeRow(table, "total")
	return table.Flush()
}

func (t Totals) writeRow(w io.Writer, name string) {
	share := "-"
	if t.Tests > 0 {
		share = fmt.Sprintf("%.0f%%", 100*float64(t.Rerun)/float64(t.Tests))
	}
	fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%s\n", name, t.Edits, t.Broke, t.Unbuilt, t.Undos, t.Stale, t.Mismatched, t.Unsteady, share)
}
