package toolchain

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/sandbox"
)

// Company is shared by the units, or the listed tests, that one command can run.
type Company struct {
	// Shares says that the tool's own command lets one file meet what another has left in the process.
	Shares bool
	// Turns says that it can also run the members apart, one after another, after one start-up for all. Such a
	// command looks up a mark before each, as sandbox.Outcome.Turns says, and may stop before any but the first.
	Turns bool
	// Forgets is nil if each turn is a forked process, which the command itself ends at the timeout. Otherwise
	// the runner lives on, and this returns what tells the uses of a member's turn that cannot reach a later one.
	Forgets func(Outcome) func(sandbox.Access) bool
	// Join forms the command. Without turns, the members share a process as under the tool's own command.
	Join func(members []Member, turns bool) Command
	// Split gives, for each member that was started, the outcome that its own command would have had.
	Split func(members []Member, turns bool, outcome Outcome) []Outcome
}

// Member is one unit's, or one listed test's, part in a company's command.
type Member struct {
	// ID is its ASSAY_TEST_ID. File and Name are as for Unit.Command, which gave Command.
	ID, File, Name string
	Command        Command
}

// Seat is a launch of a group that has a Company.
type Seat struct {
	Group  Group
	Launch Launch
}

// Crew is some seats of one company, with the same rules, as one action.
type Crew struct {
	Seats []Seat
	Turns bool
}

func (c Crew) members() []Member {
	members := make([]Member, len(c.Seats))
	for i, s := range c.Seats {
		g := s.Group.(*unitGroup)
		members[i] = Member{ID: s.Launch.Extra["ASSAY_TEST_ID"], File: g.unit.File, Name: s.Launch.Tests[0], Command: g.command(s.Launch)}
	}
	return members
}

// Action forms it.
func (c Crew) Action() executor.Action {
	g, l := c.Seats[0].Group.(*unitGroup), c.Seats[0].Launch
	action := g.action(g.info.Company.Join(c.members(), c.Turns), l)
	if c.Turns && g.info.Company.Forgets == nil {
		action.Timeout *= time.Duration(len(c.Seats) + 1)
	}
	return action
}

// Split gives the outcomes of the first seats. The others were not started, or may have met what an earlier one left.
func (c Crew) Split(outcome executor.Outcome) (outcomes []executor.Outcome) {
	company := c.Seats[0].Group.Info().Company
	members := c.members()
	parts := company.Split(members, c.Turns, OutcomeOf(outcome))
	turns, forked := append(slices.Clip(outcome.Turns), outcome.Outcome), c.Turns && company.Forgets == nil
	explained, before := !forked && c.hasFailure(parts), turns[0]
	for i, part := range parts {
		own := outcome
		if c.Turns {
			if i+1 >= len(turns) || i > 0 && (turns[0].Listened || members[i-1].Command.leavesMark(turns[i])) {
				break
			}
			own.Outcome, own.Omitted = following(before, turns[i+1]), 0
			own.Unobserved, own.Duration = cmp.Or(own.Unobserved, outcome.Unobserved), part.Duration
		}
		if c.Turns && !forked {
			kept := slices.DeleteFunc(slices.Clone(turns[i+1].Accesses), company.Forgets(part))
			before.Accesses = following(before, sandbox.Outcome{Accesses: kept}).Accesses
		}
		own.ExitCode, own.TimedOut, own.Output, own.Files = part.ExitCode, part.TimedOut, part.Output, part.Files
		if explained && own.ExitCode > 0 && !c.Seats[i].fails(part) {
			own.ExitCode = 0 // Another member's failure accounts for it.
		}
		outcomes = append(outcomes, own)
	}
	return outcomes
}

func (c Crew) hasFailure(parts []Outcome) bool {
	for i, part := range parts {
		if c.Seats[i].fails(part) {
			return true
		}
	}
	return false
}

func (s Seat) fails(outcome Outcome) bool {
	results, _ := s.Group.(*unitGroup).unit.Read(s.Launch.Tests[0], outcome)
	return slices.ContainsFunc(results, func(r Result) bool { return r.Verdict.Status.Failing() })
}

// leavesMark reports whether a later process in the same sandbox could tell that this one ran.
func (c Command) leavesMark(turn sandbox.Outcome) bool {
	return turn.Listened || turn.Unobserved != "" || slices.ContainsFunc(turn.Accesses, func(a sandbox.Access) bool {
		return a.Ops&sandbox.Write != 0 && (c.Weigh == nil || c.Weigh(a) != Unused)
	})
}

// following adds to a turn what was done before it.
func following(before, turn sandbox.Outcome) sandbox.Outcome {
	byPath := map[string]sandbox.Access{}
	for _, a := range slices.Concat(before.Accesses, turn.Accesses) {
		if first, ok := byPath[a.Path]; ok {
			a.Ops, a.By, a.Reads, a.Missing = a.Ops|first.Ops, a.By|first.By, a.Reads+first.Reads, first.Missing
			a.Surveyed, a.SurveyOps, a.Queried = a.Surveyed && first.Surveyed, a.SurveyOps&first.SurveyOps, a.Queried || first.Queried
		}
		byPath[a.Path] = a
	}
	turn.Accesses = slices.SortedFunc(maps.Values(byPath), func(a, b sandbox.Access) int { return strings.Compare(a.Path, b.Path) })
	turn.Spawned, turn.Unobserved, turn.Turns = turn.Spawned || before.Spawned, cmp.Or(turn.Unobserved, before.Unobserved), nil
	turn.Listened, turn.Dials = turn.Listened || before.Listened, slices.Concat(before.Dials, turn.Dials)
	return turn
}
