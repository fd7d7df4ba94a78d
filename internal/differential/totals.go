package differential

import (
	"cmp"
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
	// baseline, an unsteady test does not count.
	WrongPasses, Isolated, Mismatched, Unsteady int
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
		add(&t.WrongPasses, has(r.Findings, WrongPass))
		add(&t.Isolated, has(r.Findings, Isolated))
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

// sections are the ways in which the tables group records.
var sections = []struct {
	title string
	group func(Record) string
}{
	{"KIND", func(r Record) string { return string(r.Kind) }},
	{"VARIANT", func(r Record) string { return string(r.Variant) }},
	{"SAVE", func(r Record) string { return string(r.Save) }},
	{"TARGET", func(r Record) string {
		target := cmp.Or(r.Pattern, "none")
		if target == r.Module+"/..." {
			target = "import path"
		}
		if r.Work {
			return "go.work, " + target
		}
		return "module, " + target
	}},
	{"GO", func(r Record) string { return r.Go }},
	{"MODULE", func(r Record) string { return r.Module }},
}

// WriteTables prints the totals of each section, and overall.
func WriteTables(w io.Writer, records []Record) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for i, section := range sections {
		groups := map[string][]Record{}
		for _, r := range records {
			if r.Kind != Baseline || has(r.Findings, Mismatch) {
				groups[section.group(r)] = append(groups[section.group(r)], r)
			}
		}
		if i > 0 {
			fmt.Fprintln(table)
		}
		fmt.Fprintf(table, "%s\tedits\tbroke\tunbuilt\tundos\twrong-pass\tisolated\tmismatch\tunsteady\trerun\n", section.title)
		for _, name := range slices.Sorted(maps.Keys(groups)) {
			Sum(groups[name]).writeRow(table, name)
		}
	}
	Sum(records).writeRow(table, "total")
	return table.Flush()
}

func (t Totals) writeRow(w io.Writer, name string) {
	share := "-"
	if t.Tests > 0 {
		share = fmt.Sprintf("%.0f%%", 100*float64(t.Rerun)/float64(t.Tests))
	}
	fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%s\n",
		name, t.Edits, t.Broke, t.Unbuilt, t.Undos, t.WrongPasses, t.Isolated, t.Mismatched, t.Unsteady, share)
}
