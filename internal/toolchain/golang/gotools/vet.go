package gotools

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

// reader gives a checker's findings, and reports whether they are its verdict.
type reader func(dir string, outcome toolchain.Outcome) ([]event.Diagnostic, bool)

func check(ctx context.Context, steps toolchain.Steps, step toolchain.Step, read reader) ([]event.Diagnostic, error) {
	step.Sound = func(outcome toolchain.Outcome) bool {
		_, ok := read(step.Dir, outcome)
		return ok && !lacksModules(outcome)
	}
	outcome, err := run(ctx, steps, step)
	if err != nil {
		return nil, err
	}
	findings, ok := read(step.Dir, outcome)
	if !ok {
		outcome.Output = slices.Concat(outcome.Files[reportFile], outcome.Output)
		return nil, toolchain.Broken(event.ToolchainBroken, step.Name, outcome)
	}
	for i := range findings {
		findings[i].Blocking = findings[i].Rule == typeCheck
	}
	return findings, nil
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
	for line := range strings.Lines(string(outcome.Files[reportFile])) {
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

var position = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:vet: )?(\S.*?\.\w+):(\d+)(?::(\d+))?: (.*)$`)
})

// placed reads file:line:column: message.
func placed(dir, line string, code event.Code) (event.Diagnostic, bool) {
	d := event.Diagnostic{Code: code, Severity: event.Error}
	match := position().FindStringSubmatch(line)
	if match == nil {
		return d, false
	}
	d.File, d.Message = absolute(dir, match[1]), match[4]
	d.Line, _ = strconv.Atoi(match[2])
	d.Column, _ = strconv.Atoi(match[3]) // Some have none.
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

func absolute(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
