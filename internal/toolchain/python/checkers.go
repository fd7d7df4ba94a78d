package python

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

// checker is one run of a linter or type checker that prints its findings.
type checker struct {
	name, program string
	args          []string
	read          adapter.Reader
	// adjust, if not nil, completes the step.
	adjust func(*toolchain.Step)
}

func (c checker) run(ctx context.Context, steps toolchain.Steps, p toolchain.Project, python interpreter) ([]event.Diagnostic, error) {
	missing := toolchain.Missing(c.name, p, python.howToInstall(p, c.name))
	if c.program == "" {
		return nil, missing
	}
	command, err := python.command(steps, p)
	if err != nil {
		return nil, err
	}
	command.Args = append([]string{"/bin/sh", "-c", `out=$1; shift; exec "$@" >"$out"`, "sh", adapter.ReportPath, c.program}, c.args...)
	// A tool that pipx or uv has installed brings a Python of its own.
	command.Readable = slices.Concat(command.Readable, toolchain.Installation(c.program), interpreter{path: interpreterOf(c.program)}.folders())
	step := toolchain.Step{Name: c.name, Command: command, Sound: c.read.Sound}
	if c.adjust != nil {
		c.adjust(&step)
	}
	outcome, err := steps.Run(ctx, step)
	if err != nil {
		return nil, err
	} else if outcome.ExitCode == notInstalled {
		return nil, missing
	}
	findings, err := c.read.Findings(c.name, outcome)
	for i := range findings {
		findings[i].Code, findings[i].File = event.Finding, workspace.Path(p.Dir, findings[i].File)
	}
	return findings, err
}

// explains reports whether findings account for an exit code of 0 or 1.
func explains(findings []event.Diagnostic, outcome toolchain.Outcome) bool {
	return outcome.ExitCode == 0 || outcome.ExitCode == 1 && len(findings) > 0
}

// target names a path so that no tool takes it for a flag.
func target(p toolchain.Project, path string) string {
	name, err := filepath.Rel(p.Dir, path)
	if err != nil || name == "." {
		return "."
	}
	return "./" + name
}

func checkRuff(ctx context.Context, steps toolchain.Steps, p toolchain.Project, path string) ([]event.Diagnostic, error) {
	python := findInterpreter(p, "ruff")
	// Its cache goes by modification times, and it is fast without.
	args := []string{"check", "--no-cache", "--no-fix", "--no-fix-only", "--output-format=json", target(p, path)}
	return checker{name: "ruff", program: python.program("ruff"), args: args, read: readRuff}.run(ctx, steps, p, python)
}

func readRuff(outcome toolchain.Outcome) ([]event.Diagnostic, bool) {
	var report []struct {
		Code, Message, Filename string
		Location                struct{ Row, Column int }
		Fix                     struct{ Message string }
	}
	if json.Unmarshal(outcome.Files[adapter.ReportFile], &report) != nil {
		return nil, false
	}
	var findings []event.Diagnostic
	for _, r := range report {
		findings = append(findings, event.Diagnostic{
			Severity: event.Error, File: r.Filename, Line: r.Location.Row, Column: r.Location.Column,
			Rule: cmp.Or(r.Code, "invalid-syntax"), Message: r.Message, Help: r.Fix.Message,
		})
	}
	return findings, explains(findings, outcome)
}

func checkPyright(ctx context.Context, steps toolchain.Steps, p toolchain.Project, path string) ([]event.Diagnostic, error) {
	python := findInterpreter(p, "")
	c := checker{name: "pyright", program: python.program("pyright"), args: []string{"--outputjson"}, read: readPyright}
	if local := filepath.Join(p.Dir, "node_modules", ".bin", "pyright"); adapter.Exists(local) {
		c.program = local
	}
	if python.path != "" {
		c.args = append(c.args, "--pythonpath", python.path)
	}
	if path != p.Dir {
		c.args = append(c.args, target(p, path))
	}
	c.adjust = func(step *toolchain.Step) {
		step.Readable = append(step.Readable, toolchain.Installation("node")...)
		// The wrapper from PyPI would look for updates.
		step.Env = append(step.Env, toolchain.Variable{Name: "PYRIGHT_PYTHON_IGNORE_WARNINGS", Value: "1"})
	}
	return c.run(ctx, steps, p, python)
}

func readPyright(outcome toolchain.Outcome) ([]event.Diagnostic, bool) {
	var report struct {
		Version            string
		GeneralDiagnostics []struct {
			File, Severity, Message, Rule string
			Range                         struct{ Start struct{ Line, Character int } }
		}
	}
	if json.NewDecoder(bytes.NewReader(outcome.Files[adapter.ReportFile])).Decode(&report) != nil || report.Version == "" {
		return nil, false
	}
	var findings []event.Diagnostic
	for _, r := range report.GeneralDiagnostics {
		findings = append(findings, event.Diagnostic{
			Severity: severity(r.Severity), File: r.File, Line: r.Range.Start.Line + 1, Column: r.Range.Start.Character + 1,
			Rule: r.Rule, Message: r.Message,
		})
	}
	return findings, explains(findings, outcome)
}

func severity(word string) event.Severity {
	switch word {
	case "note", "information":
		return event.Info
	case "warning":
		return event.Warning
	}
	return event.Error
}
