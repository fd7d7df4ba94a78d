package plan

import (
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/toolchain"
)

// Company is the same for the tasks that one command can run: those of one project's runner under the same rules.
// It is zero for a task that needs a command of its own.
type Company struct {
	*toolchain.Company
	rules   selection.Applying
	variant string
}

// Company returns the task's.
func (t *Task) Company() Company {
	if t.Part.Info.Company == nil || len(t.Part.Errors) > 0 {
		return Company{}
	}
	return Company{t.Part.Info.Company, t.applying, t.Variant}
}

// joinPeers gives one process to the units of a company whose rules ask for that. Each one's key then holds the others'.
func (p *Plan) joinPeers() {
	companies := map[Company][]*Task{}
	for _, t := range p.Tasks() {
		if c := t.Company(); c.Company != nil && t.Rules.SharedProcess {
			companies[c] = append(companies[c], t)
		}
	}
	for _, peers := range companies {
		if len(peers) == 1 {
			continue
		}
		keys := make([]string, len(peers))
		for i, t := range peers {
			key := t.Entry.Action.Key()
			keys[i] = string(key[:])
		}
		shared := actions.Input{Name: "the tests that share its process", Digest: cas.Join(keys...)}
		for _, t := range peers {
			t.Peers, t.inputs = peers, append(slices.Clip(t.inputs), shared)
			_ = p.key(t, nil) // Its program is the same.
		}
	}
}

// PartsFiles reports whether files that their runner would load into one process each get their own.
func (p *Plan) PartsFiles() bool {
	seen := map[*toolchain.Company]bool{}
	for _, t := range p.Tasks() {
		if c := t.Part.Info.Company; c != nil && c.Shares && t.Peers == nil {
			if seen[c] {
				return true
			}
			seen[c] = true
		}
	}
	return false
}

// narrowUnits lets each open unit that must run anyway leave out the tests that were not asked
// for, or else those that an earlier result still answers.
func (p *Plan) narrowUnits() {
	var narrowed []*engine.Entry
	for _, t := range p.Tasks() {
		if !t.Part.Info.Open || t.Reusable || t.Peers != nil {
			continue
		}
		whole := *t
		if t.NamePart, t.Only = p.selector.NamePart(t.Part.Info), p.only(t); t.Narrowed() {
			t.unnarrowed, t.Profile = &whole, p.newProfile(t, *t.Profile)
			_ = p.key(t, nil) // Its program is the same.
			narrowed = append(narrowed, &t.Entry)
		}
	}
	if narrowed != nil {
		p.planner.Runner.Engine.LookUp(narrowed...)
		p.readAnswers()
	}
}

// Narrowed reports whether the task runs only some of an open unit's tests.
func (t *Task) Narrowed() bool { return t.NamePart != "" || t.Only != nil }

// only returns what a line or --failed takes of an open unit, or nil.
func (p *Plan) only(t *Task) *toolchain.Only {
	if !t.Part.Info.Narrows {
		return nil
	} else if line := p.selector.Line(t.Part.Info); line > 0 {
		return &toolchain.Only{Line: line}
	} else if !p.Request.Failed || p.wanted(t.Tests[0]) {
		return nil
	}
	only := &toolchain.Only{}
	for _, test := range t.Tests[1:] {
		if name, _, _ := strings.Cut(test.Name, toolchain.RepeatMark); !test.Unselected {
			only.Names = append(only.Names, name, test.Name)
		}
	}
	if only.Names == nil || strings.Contains(strings.Join(only.Names, " "), secret.Redacted) {
		return nil
	}
	only.Names = slices.Compact(only.Names)
	return only
}
