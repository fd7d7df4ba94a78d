package plan

import (
	"encoding/json"
	"errors"
	"math/big"
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
)

// An open unit is one action, whose trace holds all that its tests entered. Its result also says
// which test entered what. So after an edit to a function, only the tests that it reaches run again.

// usesFile, in a result, holds its uses.
const usesFile = "/uses"

// uses has an entry for each of a result's reports. That of the first, the whole file, is its start-up.
type uses struct {
	Names []string
	// Entered holds sets of indexes into Names.
	Entered [][]byte
	Leaves  []bool
}

// UsesFile returns the file of a result that lets a later run keep some of its tests.
func UsesFile(e toolchain.Evidence) actions.File {
	var u uses
	for _, input := range e.Code {
		u.Names = append(u.Names, input.Name)
	}
	for _, r := range e.Results {
		var set big.Int
		for _, index := range r.Entered {
			set.SetBit(&set, index, 1)
		}
		u.Entered, u.Leaves = append(u.Entered, set.Bytes()), append(u.Leaves, r.Leaves)
	}
	data, _ := json.Marshal(u) // Strings and bytes always encode.
	return actions.File{Name: usesFile, Data: data}
}

// Earlier is a passing result of an open unit whose trace holds but for some functions.
type Earlier struct {
	// Kept names the tests that need not run.
	Kept []string

	paths   []actions.Input
	result  actions.Result
	reports []history.Report
	// code is its uses' Names with their present digests.
	code    []actions.Input
	entered []big.Int
	// changed has the indexes into code of the functions that were edited.
	changed *big.Int
	// reached and kept go with the reports.
	reached, kept []bool
}

// AddPaths adds to a new trace the paths that the kept tests may have used. A nil Earlier has none.
func (e *Earlier) AddPaths(t *actions.Trace, after trace.State) error {
	if e == nil {
		return nil
	} else if !hold(e.paths, after) {
		return errors.New("the workspace changed while it ran")
	}
	t.Paths = append(t.Paths, e.paths...)
	return nil
}

func hold(paths []actions.Input, state trace.State) bool {
	return !slices.ContainsFunc(paths, func(input actions.Input) bool { return state.Path(input.Name) != input.Digest })
}

// Keeps reports whether an earlier result answers one of the task's tests.
func (t *Task) Keeps(test string) bool {
	return t.Earlier != nil && slices.Contains(t.Earlier.Kept, test)
}

// findEarlier gives each open unit that must run the stored result that spares it the most tests.
// One that has failed on the present inputs runs whole.
func (p *Plan) findEarlier() {
	cache := p.planner.Runner.Engine.Workspace.Cache
	for _, t := range p.Tasks() {
		if t.Part.Info.Functions == nil || t.Entry.Answer.Found || t.Bypass != "" || t.Peers != nil || t.Narrowed() {
			continue
		}
		for stored, result := range cache.Stored(t.Entry.Answer) {
			if e := p.earlier(t, stored, result); e != nil && len(e.Kept) > 0 && (t.Earlier == nil || len(e.Kept) > len(t.Earlier.Kept)) {
				t.Earlier = e
			}
		}
	}
}

func (p *Plan) earlier(t *Task, stored actions.Trace, result actions.Result) *Earlier {
	state := t.Entry.State
	if result.Failed || !hold(stored.Paths, state) {
		return nil
	}
	var u uses
	data, _ := p.planner.Runner.Engine.Workspace.Cache.Read(result, usesFile) // Most that lack it never had one.
	e := &Earlier{paths: stored.Paths, result: result, reports: t.decode(result.Report)}
	if json.Unmarshal(data, &u) != nil || len(e.reports) == 0 || len(u.Entered) != len(e.reports) || len(u.Leaves) != len(e.reports) {
		return nil
	}
	held, changed := map[actions.Input]bool{}, new(big.Int)
	for _, input := range stored.Code {
		held[input] = true
	}
	for i, name := range u.Names {
		if e.code = append(e.code, actions.Input{Name: name, Digest: state.Code(name)}); !held[e.code[i]] {
			changed.SetBit(changed, i, 1)
		}
	}
	// tainted says that what an earlier test leaves behind may have changed. Start-up leaves all.
	tainted := false
	e.entered, e.changed = make([]big.Int, len(e.reports)), changed
	for i, report := range e.reports {
		name, leaves := report.Verdict.Name, i == 0 || u.Leaves[i]
		reached := tainted || new(big.Int).And(e.entered[i].SetBytes(u.Entered[i]), changed).Sign() != 0
		nameable := !strings.Contains(name, secret.Redacted) && !strings.Contains(name, toolchain.RepeatMark)
		kept := !reached && !leaves && nameable && !p.History.Unsettled(t.Part.Info.ID+":"+name+t.Variant)
		if e.reached, e.kept, tainted = append(e.reached, reached), append(e.kept, kept), tainted || reached && leaves; kept {
			e.Kept = append(e.Kept, name)
		}
	}
	return e
}

// strays reports whether a test that ran for an edit has passed without getting to it. Then a skipped
// test had led it there, by something that was not watched. Beside a failure, no pass is stored.
func (e *Earlier) strays(evidence *toolchain.Evidence) bool {
	if slices.ContainsFunc(evidence.Results, func(r toolchain.Result) bool { return r.Verdict.Status == event.Failed }) {
		return false
	}
	edited := map[string]bool{}
	for index, input := range e.code {
		edited[input.Name] = e.changed.Bit(index) == 1
	}
	for i, r := range evidence.Results {
		if new(big.Int).And(&e.entered[i], e.changed).Sign() != 0 &&
			!slices.ContainsFunc(r.Entered, func(index int) bool { return edited[evidence.Code[index].Name] }) {
			return true
		}
	}
	return false
}

// Complete gives the tests that a process skipped their earlier results. It reports
// false if those may not hold after what the process showed.
func (p *Plan) Complete(t *Task, evidence *toolchain.Evidence) bool {
	e, results := t.Earlier, evidence.Results
	if !evidence.Apart || len(results) != len(e.reports) {
		return false
	}
	tainted := false
	for i, r := range results {
		if r.Kept != e.kept[i] || r.Kept && (tainted || r.Verdict.Name != e.reports[i].Verdict.Name) {
			return false
		}
		// A plugin may skip a test because another did not run, or did not pass.
		if was, is := e.reports[i].Verdict.Status, r.Verdict.Status; !r.Kept && is != event.Failed && (was == event.Skipped) != (is == event.Skipped) {
			return false
		}
		tainted = tainted || r.Leaves && (e.reached[i] || r.Verdict.Status == event.Failed)
	}
	if e.strays(evidence) {
		return false
	}
	indexes := map[string]int{}
	for i, input := range evidence.Code {
		indexes[input.Name] = i
	}
	for i := range results {
		// What start-up entered for the sake of a kept test still counts.
		for index, input := range e.code {
			if (i == 0 || e.kept[i]) && e.entered[i].Bit(index) == 1 {
				if _, ok := indexes[input.Name]; !ok {
					indexes[input.Name], evidence.Code = len(evidence.Code), append(evidence.Code, input)
				}
				results[i].Entered = append(results[i].Entered, indexes[input.Name])
			}
		}
		if r, report := &results[i], e.reports[i]; r.Kept {
			output, _ := p.planner.Runner.Engine.Workspace.Cache.Read(e.result, report.Verdict.Name) // The verdict holds without it.
			r.Verdict, r.File, r.Line, r.Output = report.Verdict, report.File, report.Line, string(output)
		}
	}
	return true
}
