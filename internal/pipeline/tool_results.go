package pipeline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
)

// The task of an open unit always starts with a test that stands for the whole
// file. The rest are those of its stored result or its last run, until it has run.

// listingFile, in the last result of that first test, holds the rest.
const listingFile = "listing"

// repeatMark and a number tell a test from an earlier one of the same name.
const repeatMark = " #"

func wholeName(g *group) string { return "(" + cmp.Or(g.unit.Label, "file") + ")" }

func (p *plan) wholeOf(g *group) test {
	return p.unitTest(g, toolchain.Test{Name: wholeName(g), Line: 1})
}

// known turns a unit's tests into its task's. sure says that there are no others.
func (p *plan) known(g *group, found []toolchain.Test, sure bool) []test {
	tests := make([]test, len(found))
	for i, t := range found {
		t.File = p.path(t.File)
		tests[i] = p.unitTest(g, t)
	}
	p.choose(g, tests)
	whole := p.wholeOf(g)
	whole.implicit = sure || len(found) > 0
	if p.request.Failed && !p.wanted(whole) {
		for i := range tests {
			tests[i].unselected = tests[i].unselected || !p.wanted(tests[i])
		}
	}
	return slices.Insert(tests, 0, whole)
}

func (p *plan) lastKnown(g *group) []test {
	var found []toolchain.Test
	if data, err := p.cache.Read(p.lasts[p.wholeOf(g).id].Result, listingFile); err == nil {
		_ = json.Unmarshal(data, &found) // The blob's digest held.
	}
	return p.known(g, found, false)
}

func (t *task) listing() actions.File {
	found := make([]toolchain.Test, len(t.tests)-1)
	for i, test := range t.tests[1:] {
		found[i] = toolchain.Test{Name: test.Name, File: test.File, Line: test.Line}
	}
	data, _ := json.Marshal(found) // Strings and numbers always encode.
	return actions.File{Name: listingFile, Data: data}
}

// adopt takes an open unit's tests from its stored result.
func (p *plan) adopt(t *task) {
	found := make([]toolchain.Test, len(t.stored)-1)
	for i, r := range t.stored[1:] {
		found[i] = toolchain.Test{Name: r.verdict.Name, File: r.file, Line: r.line}
	}
	t.tests = p.known(t.group, found, true)
}

// narrow lets tasks leave out the tests that were not asked for: Go's by their
// suites, and by their names those of open units that must run. It reports whether
// any now has another key.
func (p *plan) narrow() (changed bool) {
	for _, g := range p.groups {
		if g.pkg != nil && p.dropUnasked(g) {
			changed = true
		}
		if !g.open() || len(g.tasks) == 0 || p.reusable(g.tasks[0]) {
			continue
		}
		t, name := g.tasks[0], p.request.Name
		if own := p.askingFor(g); len(own) == 1 && own[0].Test != wholeName(g) {
			name = cmp.Or(own[0].Test, name)
		}
		if name, _, _ = strings.Cut(name, repeatMark); name != "" {
			p.formCommand(t, t.applies, name)
			changed = true
		}
	}
	return changed
}

// readUnit turns an outcome into one result for each test. For an open unit it
// also says which those are.
func (p *plan) readUnit(t *task, outcome executor.Outcome) (tests []test, results []output.Result) {
	g := t.group
	read, complete := g.unit.Read(t.name, toolOutcome(outcome))
	var (
		found  []toolchain.Test
		failed bool
	)
	repeats := map[string]int{}
	whole := output.Result{Verdict: event.Verdict{Name: t.tests[0].Name, Status: event.Passed}}
	for _, r := range read {
		name := r.Verdict.Name
		if name == "" && g.open() && r.Verdict.Status == event.Failed {
			r.Verdict.Name = whole.Verdict.Name
			whole, failed = output.Result{Verdict: p.placed(r.Verdict), Output: r.Output}, true
			continue
		}
		if repeats[name]++; repeats[name] > 1 {
			r.Verdict.Name += repeatMark + strconv.Itoa(repeats[name])
		}
		if g.open() {
			r.Verdict.Name = t.env.redactName(r.Verdict.Name, cmp.Or(r.File, g.unit.File))
		}
		found = append(found, toolchain.Test{Name: r.Verdict.Name, File: r.File, Line: r.Line})
		results, failed = append(results, output.Result{Verdict: p.placed(r.Verdict), Output: r.Output}), failed || r.Verdict.Status == event.Failed
	}
	// A runner may take it amiss that no test has the name that was asked for.
	if !complete || outcome.TimedOut || outcome.ExitCode != 0 && !failed && len(read) > 0 || !g.open() && len(read) != 1 {
		f := &event.Failure{Code: event.Fault, Message: fmt.Sprintf("%s did not report on all its tests: %s", g.Tool, ending(outcome.Outcome))}
		if outcome.TimedOut {
			f.Code, f.Message = event.Timeout, "it ran for longer than "+t.timeout.String()
		}
		whole.Verdict.Status, whole.Verdict.Failure, whole.Output = event.Failed, f, string(outcome.Output)
	}
	switch {
	case g.open():
		return p.known(g, found, true), slices.Insert(results, 0, whole)
	case whole.Verdict.Failure != nil && (!failed || outcome.TimedOut || len(read) > 1):
		results = []output.Result{whole}
	}
	return t.tests, results
}

// redactName leaves alone the start of a test's name if that is its file's own text.
func (e *environment) redactName(name, file string) string {
	hidden := e.secrets.Redact(name)
	if hidden == name {
		return name
	}
	source, _ := os.ReadFile(file) // Then none of it is.
	head, _, _ := strings.Cut(name, "[")
	for part := range strings.SplitSeq(strings.ReplaceAll(head, "::", " > "), " > ") {
		if !bytes.Contains(source, []byte(part)) {
			return hidden
		}
	}
	if tail := e.secrets.Redact(name[len(head):]); e.secrets.Redact(head)+tail == hidden {
		return head + tail
	}
	return hidden
}

// isRedacted reports whether a test's name has lost a part, so that any name that was asked for may be its own.
func isRedacted(name string) bool { return strings.Contains(name, secret.Redacted) }

// placed spells a verdict's files from the root, and adds the lines that they name.
func (p *plan) placed(v event.Verdict) event.Verdict {
	if v.Status == event.Failed && v.Failure == nil {
		v.Failure = &event.Failure{Code: event.AssertionFailed, Message: "it failed"}
	}
	if v.Failure != nil {
		f := *v.Failure
		f.Source, f.File, f.Frames = sourceLine(f.File, f.Line), p.name(f.File), slices.Clone(f.Frames)
		for i := range f.Frames {
			f.Frames[i].File = p.name(f.Frames[i].File)
		}
		v.Failure = &f
	}
	for i, sub := range v.Subtests {
		v.Subtests[i] = p.placed(sub)
	}
	return v
}

func sourceLine(path string, number int) string {
	text, _ := os.ReadFile(path) // The report does without it.
	for line := range strings.Lines(string(text)) {
		if number--; number == 0 {
			return strings.TrimRight(strings.TrimPrefix(line, "\ufeff"), "\r\n")
		}
	}
	return ""
}
