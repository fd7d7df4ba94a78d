package rust

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

// report is what cargo's JSON messages say.
type report struct {
	artifacts   []artifact
	diagnostics []event.Diagnostic
	finished    bool
}

type artifact struct {
	PackageID    string `json:"package_id"`
	ManifestPath string `json:"manifest_path"`
	Target       struct {
		Name    string
		Kind    []string
		SrcPath string `json:"src_path"`
	}
	Profile    struct{ Test bool }
	Features   []string
	Filenames  []string
	Executable string
}

func (a artifact) isOwn() bool { return strings.Contains(a.PackageID, "path+file:") }

// packageName reads "NAME VERSION (URL)", "URL#NAME@VERSION" or "URL/NAME#VERSION".
func (a artifact) packageName() string {
	if name, _, old := strings.Cut(a.PackageID, " "); old {
		return name
	}
	url, fragment, _ := strings.Cut(a.PackageID, "#")
	if name, _, ok := strings.Cut(fragment, "@"); ok {
		return name
	}
	url, _, _ = strings.Cut(url, "?")
	return path.Base(url)
}

type compilerMessage struct {
	Message, Level string
	Code           struct{ Code string }
	Spans          []span
	Children       []compilerMessage
}

type span struct {
	FileName    string `json:"file_name"`
	LineStart   int    `json:"line_start"`
	ColumnStart int    `json:"column_start"`
	IsPrimary   bool   `json:"is_primary"`
	Label       string
	Expansion   *struct{ Span span }
}

func (c *cargo) read(outcome toolchain.Outcome) (r report) {
	// A file is compiled once for each target that has it, with the same complaints.
	seen := map[event.Diagnostic]bool{}
	for line := range bytes.Lines(outcome.Files[messagesFile]) {
		var m struct {
			artifact
			Reason  string
			Message compilerMessage
		}
		// Macros print among cargo's lines.
		if json.Unmarshal(line, &m) != nil {
			continue
		}
		switch m.Reason {
		case "compiler-artifact":
			r.artifacts = append(r.artifacts, m.artifact)
		case "build-finished":
			r.finished = true
		case "compiler-message":
			if d, ok := c.diagnostic(m.Message, filepath.Dir(m.ManifestPath)); ok && !seen[d] {
				seen[d], r.diagnostics = true, append(r.diagnostics, d)
			}
		}
	}
	slices.SortStableFunc(r.diagnostics, func(a, b event.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
	return r
}

func (c *cargo) diagnostic(m compilerMessage, packageDir string) (event.Diagnostic, bool) {
	d := event.Diagnostic{Code: event.Finding, Severity: event.Warning, Message: m.Message, Rule: m.Code.Code}
	if strings.HasPrefix(m.Level, "error") {
		d.Severity = event.Error
	}
	for _, child := range m.Children {
		if child.Level == "help" && d.Help == "" {
			d.Help = child.Message
		} else if child.Level == "note" && len(m.Spans) == 0 {
			d.Message += "\n" + child.Message // The linker's own words.
		}
	}
	i := slices.IndexFunc(m.Spans, func(s span) bool { return s.IsPrimary })
	if i < 0 {
		return d, d.Severity == event.Error && !strings.HasPrefix(m.Message, "aborting due to")
	}
	s := m.Spans[i]
	if s.Label != "" && s.Label != m.Message {
		d.Message += ": " + s.Label
	}
	// Trouble inside another's macro belongs where the user called it.
	for s.Expansion != nil && !workspace.Within(c.Root, c.source(s.FileName, packageDir)) {
		s = s.Expansion.Span
	}
	d.File, d.Line, d.Column = c.source(s.FileName, packageDir), s.LineStart, s.ColumnStart
	return d, true
}

// source makes a path of the compiler's absolute. Those are from the root of
// cargo's workspace, which is the project's folder or one above the package's.
func (c *cargo) source(name, packageDir string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	if usual := filepath.Join(c.Dir, name); adapter.Exists(usual) {
		return usual
	}
	for dir := packageDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if path := filepath.Join(dir, name); adapter.Exists(path) {
			return path
		}
	}
	return filepath.Join(c.Dir, name)
}
