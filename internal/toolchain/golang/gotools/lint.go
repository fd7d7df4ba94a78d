package gotools

import (
	"context"
	"encoding/json"
	"os/exec"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

const linter = "golangci-lint"

func checkLint(ctx context.Context, steps toolchain.Steps, p toolchain.Project, path string) ([]event.Diagnostic, error) {
	program, err := exec.LookPath(linter)
	if err != nil {
		return nil, toolchain.Missing(linter, p, "run `go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@latest`, or pass --tool vet")
	}
	cache, err := steps.Folder(linter)
	if err != nil {
		return nil, err
	}
	step, err := goStep(linter, p, `exec "$@"`, program, "run", "--output.json.path="+reportPath, "--path-mode=abs", "--show-stats=false",
		"--fix=false", "--issues-exit-code=1", "--max-issues-per-linter=0", "--max-same-issues=0", "--allow-parallel-runners", pattern(p, path))
	if err != nil {
		return nil, err
	}
	step.Env = append(step.Env, toolchain.Variable{Name: "GOLANGCI_LINT_CACHE", Value: cache, Incidental: true})
	step.Shared, step.Readable = []string{cache}, toolchain.Installation(program)
	return check(ctx, steps, step, readLint)
}

func readLint(dir string, outcome toolchain.Outcome) ([]event.Diagnostic, bool) {
	var report struct {
		Issues []struct {
			FromLinter, Text string
			Pos              struct {
				Filename     string
				Line, Column int
			}
		}
	}
	if json.Unmarshal(outcome.Files[reportFile], &report) != nil {
		return nil, false
	}
	var findings []event.Diagnostic
	for _, issue := range report.Issues {
		// The compiler's errors come as one issue, at the top of the package's first file.
		if broken := compilerErrors(dir, issue.Text, event.Finding); issue.FromLinter == typeCheck && broken != nil {
			for _, d := range broken {
				d.Rule = typeCheck
				findings = append(findings, d)
			}
			continue
		}
		// Any issue fails golangci-lint, whatever severity its configuration gives it.
		findings = append(findings, event.Diagnostic{
			Code: event.Finding, Severity: event.Error, Rule: issue.FromLinter, Message: issue.Text,
			File: absolute(dir, issue.Pos.Filename), Line: issue.Pos.Line, Column: issue.Pos.Column,
		})
	}
	return findings, outcome.ExitCode == 0 || outcome.ExitCode == 1 && len(findings) > 0
}
