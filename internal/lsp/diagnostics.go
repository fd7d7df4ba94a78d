package lsp

import (
	"cmp"
	"context"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
	"github.com/assay-build/assay/internal/workspace"
)

// sheet turns one snapshot of the server into diagnostics, without its mutex.
type sheet struct {
	// failures holds the failed tests by their workspace's root.
	failures map[string][]event.Test
	problems []problem
	aliases  aliases
	// uris holds the open documents' own, by path. texts holds their unsaved
	// text, and that of the other files that have been read.
	uris  map[string][]uri
	texts map[string]*text
	// reopened holds the documents that were opened since the last sheet. An
	// editor may have dropped their diagnostics.
	reopened map[uri]bool

	found map[uri][]diagnostic
}

func (s *state) newSheet() *sheet {
	sh := &sheet{
		failures: map[string][]event.Test{}, aliases: maps.Clone(s.aliases), uris: map[string][]uri{}, texts: map[string]*text{},
		reopened: map[uri]bool{}, found: map[uri][]diagnostic{},
	}
	for root, w := range s.workspaces {
		sh.failures[root], sh.problems = w.failures(), append(sh.problems, w.problems...)
	}
	for _, u := range slices.Sorted(maps.Keys(s.documents)) {
		doc := s.documents[u]
		sh.uris[doc.path], sh.texts[doc.path], sh.reopened[u] = append(sh.uris[doc.path], u), doc.text, !doc.published
		doc.published = true
		s.documents[u] = doc
	}
	return sh
}

func (sh *sheet) fill() map[uri][]diagnostic {
	for root, tests := range sh.failures {
		for _, test := range tests {
			sh.addFailures(root, test)
		}
	}
	for _, p := range sh.problems {
		text := sh.text(p.File)
		level := map[event.Severity]severity{event.Error: severityError, event.Warning: severityWarning, event.Info: severityInfo}[p.Severity]
		line := cmp.Or(text.follow(p.Line, p.source, 1, math.MaxInt), p.Line)
		sh.add(p.File, diagnostic{Range: text.span(line, p.Column), Severity: level, Code: string(p.Code), Message: strings.TrimSpace(p.Message + "\n" + p.Help)})
	}
	for _, diagnostics := range sh.found {
		slices.SortFunc(diagnostics, func(a, b diagnostic) int {
			return cmp.Or(cmp.Compare(a.Range.Start.Line, b.Range.Start.Line), strings.Compare(a.Message, b.Message))
		})
	}
	return sh.found
}

func (sh *sheet) text(path string) *text {
	if sh.texts[path] == nil {
		sh.texts[path] = savedText(path)
	}
	return sh.texts[path]
}

func (sh *sheet) urisOf(path string) []uri {
	if open := sh.uris[path]; open != nil {
		return open
	}
	return []uri{fileURI(sh.aliases.spell(path))}
}

func (sh *sheet) add(path string, d diagnostic) {
	d.Source, d.Message = "assay", printable(d.Message)
	for _, u := range sh.urisOf(path) {
		sh.found[u] = append(sh.found[u], d)
	}
}

// declaration finds a test, or returns nil if it has been removed. Of several
// that build tags tell apart, it takes the one in the file of the failure.
func (sh *sheet) declaration(root string, test event.Test) (*text, source.Test) {
	dir := filepath.Join(root, strings.TrimSuffix(test.ID, ":"+test.Name))
	var paths []string
	if f := test.Failure; f != nil && filepath.Dir(workspace.Path(root, f.File)) == dir {
		paths = append(paths, workspace.Path(root, f.File))
	}
	entries, _ := os.ReadDir(dir) // A folder that is gone declares nothing.
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			continue
		}
		for _, declared := range sh.text(path).tests() {
			if declared.Name == test.Name {
				return sh.text(path), declared
			}
		}
	}
	return nil, source.Test{}
}

func (sh *sheet) addFailures(root string, test event.Test) {
	home, declared := sh.declaration(root, test)
	if home == nil {
		return
	}
	for _, v := range report.Causes(test.Verdict) {
		f := v.Failure
		text, line := sh.place(root, f, home, declared)
		d := diagnostic{Range: text.span(line, 0), Severity: severityError, Code: string(f.Code), Message: explain(v.Name, f, test.Hints)}
		if text != home {
			d.Related = append(d.Related, related{location{sh.urisOf(home.path)[0], home.span(declared.Line, 0)}, test.Name})
		}
		for _, frame := range f.Frames {
			if path := workspace.Path(root, frame.File); workspace.Within(root, path) && (frame.File != f.File || frame.Line != f.Line) {
				d.Related = append(d.Related, related{location{sh.urisOf(path)[0], sh.text(path).span(frame.Line, 0)}, printable(frame.Function)})
			}
		}
		sh.add(text.path, d)
	}
}

// place finds a failure's line in the text as it is now. One that has no line in
// the workspace, or whose line is gone, is put on its test.
func (sh *sheet) place(root string, f *event.Failure, home *text, declared source.Test) (*text, int) {
	path := workspace.Path(root, f.File)
	if f.Line == 0 || !workspace.Within(root, path) || sh.text(path).content == "" {
		return home, declared.Line
	}
	text, line := sh.text(path), 0
	if text == home {
		// Neighbouring tests often have the very same line.
		line = text.follow(f.Line, f.Source, declared.Line, declared.End)
		if line == 0 && declared.Line <= f.Line && f.Line <= declared.End {
			line = f.Line
		}
	}
	if line = cmp.Or(line, text.follow(f.Line, f.Source, 1, math.MaxInt)); line == 0 && text == home {
		return home, declared.Line
	}
	return text, cmp.Or(line, f.Line)
}

func explain(name string, f *event.Failure, hints []event.Hint) string {
	lines := []string{name + ": " + strings.TrimSpace(f.Message)}
	if f.Expected != nil && f.Actual != nil && (!strings.Contains(f.Message, *f.Expected) || !strings.Contains(f.Message, *f.Actual)) {
		lines = append(lines, "expected: "+*f.Expected, "actual:   "+*f.Actual)
	}
	for _, hint := range hints {
		lines = append(lines, "hint: "+hint.Message, hint.Help)
	}
	return strings.Join(lines, "\n")
}

// publishEvery bounds how often a run or a typist makes the editor redraw.
const publishEvery = 50 * time.Millisecond

// wake has the diagnostics worked out again.
func (s *server) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// refresh has the lenses fetched again too. The mutex must be held.
func (s *server) refresh() {
	s.staleLenses = true
	s.wake()
}

// publish sends what has changed since it last did. An error of the connection
// means that the client has gone, which ends ctx.
func (s *server) publish(ctx context.Context, conn *jsonrpc2.Conn) {
	var sent map[uri][]diagnostic
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		}
		s.mu.Lock()
		sheet, refresh := s.newSheet(), s.staleLenses && s.refreshes && s.phase == serving
		s.staleLenses = false
		s.mu.Unlock()

		now := sheet.fill()
		// Clearing comes first: an old URI and a new one may name the same buffer.
		for u := range sent {
			if now[u] == nil {
				_ = conn.Notify(ctx, "textDocument/publishDiagnostics", publishParams{u, []diagnostic{}})
			}
		}
		for _, u := range slices.Sorted(maps.Keys(now)) {
			if !reflect.DeepEqual(now[u], sent[u]) || sheet.reopened[u] {
				_ = conn.Notify(ctx, "textDocument/publishDiagnostics", publishParams{u, now[u]})
			}
		}
		if sent = now; refresh {
			_, _ = conn.DispatchCall(ctx, "workspace/codeLens/refresh", nil)
		}
		time.Sleep(publishEvery)
	}
}
