package python

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

func newCompany() *toolchain.Company {
	return &toolchain.Company{Shares: true, Turns: true, Join: join, Split: split}
}

func outputFile(member int) string { return "output." + strconv.Itoa(member) }

// amended returns a driver's command with another order.
func amended(c toolchain.Command, amend func(*order)) toolchain.Command {
	var o order
	_ = json.Unmarshal(c.Given[orderFile], &o) // runner.command wrote it.
	amend(&o)
	c = give(c)
	c.Given[orderFile], _ = json.Marshal(o) // It is only text and numbers.
	return c
}

func join(members []toolchain.Member, fork bool) toolchain.Command {
	orders := make([]order, len(members))
	for i, m := range members {
		_ = json.Unmarshal(m.Command.Given[orderFile], &orders[i]) // runner.command wrote it.
		orders[i].ID = m.ID
	}
	c := amended(members[0].Command, func(o *order) { o.Members, o.Fork, o.Clash = orders, fork, "" })
	for i := range members {
		if fork {
			c.Wanted = append(slices.Clip(c.Wanted), outputFile(i))
		}
	}
	return c
}

// split gives each member the records of its unit, and those of none.
func split(members []toolchain.Member, fork bool, outcome toolchain.Outcome) []toolchain.Outcome {
	parts, ended := make([]toolchain.Outcome, len(members)), 0
	for i := range parts {
		parts[i] = outcome
		parts[i].Files = map[string][]byte{stackFile: outcome.Files[stackFile]}
	}
	for line := range bytes.Lines(outcome.Files[adapter.ReportFile]) {
		var r struct {
			Event    string
			Unit     *int
			Exit     int
			Late     bool
			Duration int64 `json:"duration_ms"`
		}
		takers := parts
		if json.Unmarshal(line, &r) == nil && r.Unit != nil && *r.Unit >= 0 && *r.Unit < len(parts) {
			takers = parts[*r.Unit:][:1]
		}
		if r.Event == "exit" && r.Unit != nil && *r.Unit == ended && ended < len(parts) {
			p := &parts[ended]
			p.ExitCode, p.TimedOut, p.Duration, p.Output = r.Exit, r.Late, time.Duration(r.Duration)*time.Millisecond, outcome.Files[outputFile(ended)]
			ended++
			continue
		}
		for _, p := range takers {
			p.Files[adapter.ReportFile] = append(p.Files[adapter.ReportFile], line...)
		}
	}
	if fork {
		return parts[:ended]
	}
	return parts
}
