package lsp

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

// lenses returns one for the whole file, and one for each test and case of its unsaved text.
func (s *server) lenses(u uri) []codeLens {
	s.mu.Lock()
	defer s.mu.Unlock()
	lenses := []codeLens{{}}
	doc, ok := s.documents[u]
	if !ok || len(doc.tests())+len(doc.cases()) == 0 {
		return lenses[:0]
	}
	counts := map[event.Status]int{}
	for _, test := range doc.tests() {
		result := s.workspaces[doc.root].result(testID(doc.root, doc.path, test.Name))
		counts[result.Status]++
		note := describe(result.Verdict)
		if s.awaits(doc.path, test.Name) {
			note = "running…"
		}
		lenses = append(lenses, codeLens{doc.span(test.Line, 0), runs(titled("run test", note), target{u, test.Name})})
	}
	for _, c := range doc.cases() {
		lenses = append(lenses, codeLens{doc.span(c.Line, 0), runs(titled("run case", s.describeCase(doc, c)), target{u, c.Tests[0] + "/" + c.Name})})
	}
	note := tally(counts)
	if s.awaits(doc.path, "") {
		note = "running…"
	}
	clause := slices.IndexFunc(doc.lines(), func(line string) bool { return strings.HasPrefix(line, "package ") })
	lenses[0] = codeLens{doc.span(clause+1, 0), runs(titled("run file", note), target{URI: u})}
	return lenses
}

// actions offers the lenses' commands at a line, for editors that show no lenses.
func (s *server) actions(u uri, line int) []command {
	s.mu.Lock()
	defer s.mu.Unlock()
	commands := []command{}
	doc, ok := s.documents[u]
	if !ok || len(doc.tests())+len(doc.cases()) == 0 {
		return commands
	}
	for _, c := range slices.Backward(doc.cases()) {
		if name := c.Tests[0] + "/" + c.Name; c.Line <= line && line <= c.End {
			commands = append(commands, runs(titled("Run "+printable(name), s.describeCase(doc, c)), target{u, name}))
		}
	}
	for _, test := range doc.tests() {
		if test.Line <= line && line <= test.End {
			result := s.workspaces[doc.root].result(testID(doc.root, doc.path, test.Name))
			commands = append(commands, runs(titled("Run "+test.Name, describe(result.Verdict)), target{u, test.Name}))
		}
	}
	return append(commands, runs("Run the tests of "+printable(filepath.Base(doc.path)), target{URI: u}))
}

// describeCase words a case's last result: its own if it ran apart, or else that within its test's.
func (s *server) describeCase(doc document, c toolchain.Case) string {
	w, name := s.workspaces[doc.root], c.Tests[0]+"/"+c.Name
	if s.awaits(doc.path, name) {
		return "running…"
	}
	found := w.result(testID(doc.root, doc.path, name)).Verdict
	w.result(testID(doc.root, doc.path, c.Tests[0])).Edited(func(v *event.Verdict) {
		if v.Name == name && found.Status == "" {
			found = *v
		}
	})
	return describe(found)
}

func runs(title string, t target) command { return command{title, runCommand, []target{t}} }

func titled(action, note string) string {
	if note == "" {
		return action
	}
	return action + " · " + note
}

func describe(v event.Verdict) string {
	elapsed := (time.Duration(v.DurationMS) * time.Millisecond).String()
	if v.DurationMS == 0 {
		elapsed = "0ms"
	}
	switch v.Status {
	case event.Passed:
		return "✓ passed in " + elapsed
	case event.Failed:
		return "✗ failed in " + elapsed
	case event.NotRun:
		return "not finished"
	}
	return string(v.Status)
}

func tally(counts map[event.Status]int) string {
	var parts []string
	for _, status := range []event.Status{event.Failed, event.Flaky, event.Passed, event.Skipped} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	return strings.Join(parts, ", ")
}
