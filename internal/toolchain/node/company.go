package node

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// turn is what a driver's report says of a file's turn.
type turn struct {
	Started, Ended bool
	// Modules are those that the runner loaded for this file, and would read again for another.
	Modules  []string
	Duration float64
}

func readTurn(outcome toolchain.Outcome) (t turn) {
	_ = json.Unmarshal(outcome.Files[adapter.ReportFile], &t) // Then it did not start.
	return t
}

// company has turns only for the runners that keep files apart by themselves.
func (r runner) company(p toolchain.Project) *toolchain.Company {
	return &toolchain.Company{
		Shares: r.name == mocha.name, Turns: r.name != mocha.name, Join: join, Split: splitReport,
		Forgets: func(outcome toolchain.Outcome) func(sandbox.Access) bool {
			loaded := readTurn(outcome).Modules
			slices.Sort(loaded)
			return func(a sandbox.Access) bool {
				// A second read may be a plugin's, which can remember.
				_, own := slices.BinarySearch(loaded, a.Path)
				return own && a.Reads == 1 && workspace.Within(p.Root, a.Path) && !strings.Contains(a.Path, "/"+modules+"/")
			}
		},
	}
}

func join(members []toolchain.Member, turns bool) toolchain.Command {
	c := members[0].Command
	var o order
	_ = json.Unmarshal(c.Given[orderFile], &o) // runner.ordered wrote it.
	for _, m := range members[1:] {
		if o.Files = append(o.Files, m.File); m.Name != o.Name {
			o.Name = ""
		}
	}
	o.Turns, c.Given = turns, maps.Clone(c.Given)
	c.Given[orderFile], _ = json.Marshal(o) // It was just parsed.
	return c
}

// splitReport reads a report that has a line for each file. How the process ended counts for the last that had a turn.
func splitReport(members []toolchain.Member, turns bool, outcome toolchain.Outcome) (parts []toolchain.Outcome) {
	lines := bytes.Split(outcome.Files[adapter.ReportFile], []byte("\n"))
	for i := range members {
		part := outcome
		if part.Files = nil; i < len(lines) {
			part.Files = map[string][]byte{adapter.ReportFile: lines[i]}
		}
		if t := readTurn(part); turns {
			if !t.Started {
				break
			} else if i > 0 {
				parts[i-1].ExitCode, parts[i-1].TimedOut = 0, false
			}
			if i > 0 && outcome.TimedOut && !t.Ended {
				break // The others took some of its time.
			}
			part.Duration = time.Duration(t.Duration * float64(time.Millisecond))
		}
		parts = append(parts, part)
	}
	return parts
}
