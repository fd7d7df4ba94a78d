package history

import (
	"testing"

	"github.com/assay-build/assay/internal/event"
)

func TestAFlakeOwesTenPassesInARow(t *testing.T) {
	for _, c := range []struct {
		name         string
		owed         int
		earlier, now event.Status
		partial      bool
		want         int
	}{
		{"a first pass", 0, "", event.Passed, false, 0},
		{"a first failure", 0, "", event.Failed, false, 0},
		{"a steady failure", 0, event.Failed, event.Failed, false, 0},
		{"a pass on a retry", 0, "", event.Flaky, false, 10},
		{"a pass after a failure", 0, event.Failed, event.Passed, false, 9},
		{"a failure after a pass", 0, event.Passed, event.Failed, false, 10},
		{"one more pass", 4, event.Passed, event.Passed, false, 3},
		{"a pass after an edit", 4, "", event.Passed, false, 3},
		{"a pass of some subtests", 4, "", event.Passed, true, 4},
		{"a failure after an edit", 4, "", event.Failed, false, 10},
		{"no verdict", 4, event.Passed, event.NotRun, false, 4},
	} {
		if got := owedAfter(c.owed, c.earlier, c.now, c.partial); got != c.want {
			t.Errorf("%s: owes %d, want %d", c.name, got, c.want)
		}
	}
}
