package differential

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/assay-build/assay/internal/differential/edit"
)

// The kinds of record that are not edits.
const (
	// Baseline is the cold run on the unedited module.
	Baseline edit.Kind = "baseline"
	// Undo is a return to an earlier state.
	Undo edit.Kind = "undo"
)

// Setting is what the records of one campaign share.
type Setting struct {
	Module string `json:"module"`
	Seed   uint64 `json:"seed"`
	// Go is the toolchain's version.
	Go string `json:"go"`
	// Work says that the packages are spread over the modules of a go.work.
	Work bool `json:"work,omitempty"`
}

// Record is one comparison, and one line of a journal.
type Record struct {
	Setting
	Command
	Step int       `json:"step"`
	Kind edit.Kind `json:"kind"`
	Edit string    `json:"edit"`
	// Stacked counts the edits in force, this one included.
	Stacked int `json:"stacked"`
	// Built says that go test compiled, linked and vetted every package.
	Built bool `json:"built"`
	// Broke says that a test or a package fails after the edit, and did not before.
	Broke bool `json:"broke"`
	// Runaway says that a test ran out of time, memory or stack.
	Runaway bool   `json:"runaway,omitempty"`
	Sandbox string `json:"sandbox"`
	// Tests counts those that assay listed, and Rerun those it did not reuse.
	Tests int `json:"tests"`
	Rerun int `json:"rerun"`
	// Reason is the one that assay gave most often for a rerun.
	Reason   string    `json:"reason,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
	// Evidence is the folder with the trees behind the findings.
	Evidence string `json:"evidence,omitempty"`
}

func (r Record) isEdit() bool { return r.Kind != Baseline && r.Kind != Undo }

func (r *Record) count(a answer) {
	r.Sandbox, r.Tests = a.Data.Sandbox, len(a.Data.Tests)
	reasons := map[string]int{}
	for _, c := range a.Data.Tests {
		if c.Cached {
			continue
		}
		r.Rerun++
		if reasons[c.Reason]++; reasons[c.Reason] > reasons[r.Reason] {
			r.Reason = c.Reason
		}
	}
}

// Append adds a record to a journal in one write, so that a campaign can be
// stopped at any moment.
func Append(journal string, r Record) error {
	f, err := os.OpenFile(journal, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(r), f.Close())
}

// ReadJournal returns a journal's records. A line that cannot be read is an
// error, because it may have held a wrong pass.
func ReadJournal(journal string) ([]Record, error) {
	data, err := os.ReadFile(journal)
	if err != nil {
		return nil, err
	}
	var records []Record
	for line := range bytes.Lines(data) {
		var r Record
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, fmt.Errorf("%s:%d is not a record: %w", journal, len(records)+1, err)
		}
		records = append(records, r)
	}
	return records, nil
}
