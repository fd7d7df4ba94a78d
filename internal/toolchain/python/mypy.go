package python

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

func checkMypy(ctx context.Context, steps toolchain.Steps, p toolchain.Project, path string) ([]event.Diagnostic, error) {
	// Its cache names modules by relative paths, so each project needs its own.
	cache, err := steps.Folder("mypy " + p.Dir)
	if err != nil {
		return nil, err
	}
	python := findInterpreter(p, "mypy")
	c := checker{name: "mypy", program: python.program("mypy"), args: []string{"--output=json", "--no-error-summary"}, read: readMypy}
	if python.environment != "" && filepath.Dir(c.program) != filepath.Dir(python.path) {
		c.args = append(c.args, "--python-executable", python.path)
	}
	config := section(adapter.Text(p.Dir, shown(p.Dir, toolchain.Configuration, mypySigns...).File), "mypy")
	if path != p.Dir || !regexp.MustCompile(`(?m)^\s*(files|packages|modules)\s*[=:]`).MatchString(config) {
		c.args = append(c.args, target(p, path))
	}
	c.adjust = func(step *toolchain.Step) {
		step.Env = append(append(step.Env, toolchain.Passed("MYPYPATH")...), toolchain.Variable{Name: "MYPY_CACHE_DIR", Value: cache, Incidental: true})
		step.Shared = append(step.Shared, cache)
		step.Prepare = func() error { return distrust(cache, sourceFolders(p, python, config)) }
	}
	return c.run(ctx, steps, p, python)
}

// section returns the lines of an INI file's section, or of a TOML file's table for that tool.
func section(config, tool string) string {
	_, rest, _ := strings.Cut(strings.ReplaceAll(config, "[tool.", "["), "["+tool+"]")
	rest, _, _ = strings.Cut(rest, "\n[")
	return rest
}

// distrust empties mypy's cache if an edit in some folders could have escaped it. mypy
// takes a file for unchanged while its size and the second of its modification time are.
func distrust(cache string, folders []string) error {
	mark := filepath.Join(cache, "assay-last-run")
	var began, ended time.Time
	if info, err := os.Stat(mark); err == nil {
		began = info.ModTime()
	}
	walkFiles(cache, 0, func(info fs.FileInfo, _ int64) {
		if info.ModTime().After(ended) {
			ended = info.ModTime()
		}
	})
	// The new mark comes first, so that it precedes any edit that the walk misses.
	if err := os.WriteFile(mark, []byte("\n"), 0o644); err != nil || ended.IsZero() {
		return err
	}
	hidden := false
	for _, dir := range folders {
		walkFiles(dir, 0, func(info fs.FileInfo, changed int64) {
			source := strings.HasSuffix(info.Name(), ".py") || strings.HasSuffix(info.Name(), ".pyi")
			hidden = hidden || source && changed >= began.UnixNano() && (info.ModTime().Unix() <= ended.Unix() || info.ModTime().UnixNano() > changed)
		})
	}
	var errs []error
	for _, path := range children(cache, "") {
		if hidden && path != mark {
			errs = append(errs, os.RemoveAll(path))
		}
	}
	return errors.Join(errs...)
}

// walkFiles gives each file with the last time that it changed, or came to its
// path with a folder or a link. It passes over what it cannot read, as mypy does.
func walkFiles(path string, moved int64, visit func(info fs.FileInfo, changed int64)) {
	info, err := os.Lstat(path)
	if err != nil {
		return
	}
	s := stamp.Of(info)
	if !info.IsDir() {
		if info, err := os.Stat(path); err == nil {
			visit(info, max(moved, s.Changed, stamp.Of(info).Changed))
		}
		return
	}
	if s.Changed != s.Modified { // A new entry sets both.
		moved = max(moved, s.Changed)
	}
	for _, child := range children(path, "") {
		if !slices.Contains([]string{".git", "node_modules", "__pycache__"}, filepath.Base(child)) {
			walkFiles(child, moved, visit)
		}
	}
}

// sourceFolders lists where the user may edit what mypy reads.
func sourceFolders(p toolchain.Project, python interpreter, config string) []string {
	folders := []string{p.Root}
	named := append(python.sources(), filepath.SplitList(os.Getenv("MYPYPATH"))...)
	for _, dir := range append(named, regexp.MustCompile(`\.\./[^\s"',:]*`).FindAllString(config, -1)...) {
		if dir, err := filepath.EvalSymlinks(workspace.Path(p.Dir, dir)); err == nil && filepath.IsAbs(dir) && !workspace.Within(p.Root, dir) {
			folders = append(folders, dir)
		}
	}
	return folders
}

func readMypy(outcome toolchain.Outcome) ([]event.Diagnostic, bool) {
	var findings []event.Diagnostic
	// Some versions print the errors that stop them as text, whatever was asked for.
	plain := regexp.MustCompile(`^(.+?):(\d+):(?:\d+:)* error: (.*?)(?:  \[([\w-]+)\])?\s*$`)
	for line := range bytes.Lines(outcome.Files[adapter.ReportFile]) {
		var r struct {
			File, Message, Hint, Code, Severity string
			Line, Column                        int
		}
		if json.Unmarshal(line, &r) == nil {
			findings = append(findings, event.Diagnostic{
				Severity: severity(r.Severity), File: r.File, Line: max(r.Line, 0), Column: r.Column + 1, Rule: r.Code, Message: r.Message, Help: r.Hint,
			})
		} else if m := plain.FindStringSubmatch(string(line)); m != nil {
			findings = append(findings, event.Diagnostic{Severity: event.Error, File: m[1], Line: adapter.Number(m[2]), Rule: m[4], Message: m[3]})
		}
	}
	const stopped = 2
	if outcome.ExitCode == stopped && !bytes.Contains(outcome.Output, []byte("INTERNAL ERROR")) {
		for i := range findings {
			findings[i].Blocking = findings[i].Severity == event.Error
		}
		return findings, slices.ContainsFunc(findings, event.Diagnostic.IsError)
	}
	return findings, explains(findings, outcome)
}
