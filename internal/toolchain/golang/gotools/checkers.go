package gotools

import (
	"cmp"
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

// reader is an adapter.Reader for a checker that ran in dir.
type reader func(dir string, outcome toolchain.Outcome) ([]event.Diagnostic, bool)

func check(ctx context.Context, steps toolchain.Steps, step toolchain.Step, readIn reader) ([]event.Diagnostic, error) {
	read := adapter.Reader(func(outcome toolchain.Outcome) ([]event.Diagnostic, bool) { return readIn(step.Dir, outcome) })
	step.Sound = func(outcome toolchain.Outcome) bool { return read.Sound(outcome) && !lacksModules(outcome) }
	outcome, err := run(ctx, steps, step)
	if err != nil {
		return nil, err
	}
	findings, err := read.Findings(step.Name, outcome)
	for i := range findings {
		findings[i].Blocking = findings[i].Rule == typeCheck
	}
	return findings, err
}

func checkVet(ctx context.Context, steps toolchain.Steps, p toolchain.Project, path string) ([]event.Diagnostic, error) {
	// Which stream has the JSON depends on Go's version.
	step, err := goStep("go vet", p, `exec go vet -json "$1" >"$0" 2>&1`, pattern(p, path))
	if err != nil {
		return nil, err
	}
	return check(ctx, steps, step, readVet)
}

// readVet reads one indented JSON object for each package, between the compiler's errors.
func readVet(dir string, outcome toolchain.Outcome) ([]event.Diagnostic, bool) {
	var (
		findings     []event.Diagnostic
		object, text strings.Builder
	)
	for line := range strings.Lines(string(outcome.Files[adapter.ReportFile])) {
		if object.Len() == 0 && line != "{\n" {
			text.WriteString(line)
			continue
		}
		if object.WriteString(line); strings.TrimRight(line, "\n") != "}" {
			continue
		}
		var packages map[string]map[string][]struct{ Posn, Message string }
		if json.Unmarshal([]byte(object.String()), &packages) != nil {
			return nil, false
		}
		object.Reset()
		for _, analysers := range packages {
			for rule, reports := range analysers {
				for _, r := range reports {
					d, _ := placed(dir, r.Posn+": ", event.Finding)
					d.Rule, d.Message = rule, r.Message
					findings = append(findings, d)
				}
			}
		}
	}
	broken := compilerErrors(dir, text.String(), event.Finding)
	for _, d := range broken {
		d.Rule = typeCheck
		findings = append(findings, d)
	}
	slices.SortFunc(findings, func(a, b event.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(findings), object.Len() == 0 && (outcome.ExitCode == 0 || outcome.ExitCode == 1 && len(broken) > 0)
}

// typeCheck is the rule of code that does not compile, as golangci-lint names it.
const typeCheck = "typecheck"

var position = adapter.Pattern(`^(?:vet: )?(\S.*?\.\w+):(\d+)(?::(\d+))?: (.*)$`)

// placed reads file:line:column: message.
func placed(dir, line string, code event.Code) (event.Diagnostic, bool) {
	d := event.Diagnostic{Code: code, Severity: event.Error}
	match := position().FindStringSubmatch(line)
	if match == nil {
		return d, false
	}
	d.File, d.Message = workspace.Path(dir, match[1]), match[4]
	d.Line, d.Column = adapter.Number(match[2]), adapter.Number(match[3])
	return d, true
}

func compilerErrors(dir, text string, code event.Code) (found []event.Diagnostic) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if d, ok := placed(dir, line, code); ok {
			found = append(found, d)
		} else if strings.HasPrefix(line, "\t") && found != nil {
			found[len(found)-1].Message += "\n" + line
		}
	}
	return found
}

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
	step, err := goStep(linter, p, `exec "$@"`, program, "run", "--output.json.path="+adapter.ReportPath, "--path-mode=abs", "--show-stats=false",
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
	if json.Unmarshal(outcome.Files[adapter.ReportFile], &report) != nil {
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
			File: workspace.Path(dir, issue.Pos.Filename), Line: issue.Pos.Line, Column: issue.Pos.Column,
		})
	}
	return findings, outcome.ExitCode == 0 || outcome.ExitCode == 1 && len(findings) > 0
}
