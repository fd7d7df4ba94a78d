package lsp

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
)

// lenses returns one for the whole file, and one for each test of its unsaved text.
func (s *server) lenses(u uri) []codeLens {
	s.mu.Lock()
	defer s.mu.Unlock()
	lenses := []codeLens{{}}
	doc, ok := s.documents[u]
	if !ok || len(doc.tests()) == 0 {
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
	if !ok || len(doc.tests()) == 0 {
		return commands
	}
	for _, test := range doc.tests() {
		if test.Line <= line && line <= test.End {
			result := s.workspaces[doc.root].result(testID(doc.root, doc.path, test.Name))
			commands = append(commands, runs(titled("Run "+test.Name, describe(result.Verdict)), target{u, test.Name}))
		}
	}
	return append(commands, runs("Run the tests of "+printable(filepath.Base(doc.path)), target{URI: u}))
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
