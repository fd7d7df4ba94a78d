// Package gotools adapts Go's checkers and its build. Package golang runs its tests.
package gotools

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
)

// Runner only detects a module: a Planner finds its tests.
func Runner() toolchain.Runner {
	return toolchain.Runner{Tool: toolchain.Tool{Name: "go", Cmd: "go test ./...", Detect: adapter.ConfiguredBy("go.mod")}}
}

// Checkers returns golangci-lint and vet.
func Checkers() []toolchain.Checker {
	module := adapter.ConfiguredBy("go.mod")
	lint := adapter.ConfiguredBy(".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json")
	return []toolchain.Checker{
		{Tool: toolchain.Tool{Name: linter, Cmd: "golangci-lint run ./...", Detect: inherited(module, lint)}, Check: checkLint},
		// It only stands in for golangci-lint, which runs vet's analysers itself.
		{Tool: toolchain.Tool{Name: "vet", Cmd: "go vet ./...", Detect: weak(module)}, Check: checkVet},
	}
}

// Builder compiles a module, and links its commands.
func Builder() toolchain.Builder {
	return toolchain.Builder{Tool: toolchain.Tool{Name: "go", Cmd: "go build ./...", Detect: adapter.ConfiguredBy("go.mod")}, Build: build}
}

type detector = func(toolchain.Project) toolchain.Clue

func weak(detect detector) detector {
	return func(p toolchain.Project) toolchain.Clue {
		found := detect(p)
		found.Strength = min(found.Strength, toolchain.Layout)
		return found
	}
}

// inherited looks for a module's configuration in its folder and those above it in the workspace.
func inherited(module, configuration detector) detector {
	return func(p toolchain.Project) toolchain.Clue {
		if module(p).Strength == toolchain.None {
			return toolchain.Clue{}
		}
		for dir, up := p.Dir, ""; ; dir, up = filepath.Dir(dir), up+"../" {
			if found := configuration(toolchain.Project{Dir: dir}); found.Strength != toolchain.None {
				found.File = up + found.File
				return found
			} else if dir == p.Root || dir == filepath.Dir(dir) {
				return found
			}
		}
	}
}

// goStep runs a shell script, whose $0 is the report's path.
func goStep(name string, p toolchain.Project, script string, args ...string) (toolchain.Step, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return toolchain.Step{}, toolchain.Missing("go", p, "install it from https://go.dev/dl")
	}
	step := toolchain.Step{Name: name, Command: toolchain.Command{
		Args: append([]string{"/bin/sh", "-c", script, adapter.ReportPath}, args...), Dir: p.Dir, Wanted: []string{adapter.ReportFile},
		Env: []toolchain.Variable{
			// The go command's index of imports goes by size and modification time.
			{Name: "GODEBUG", Value: strings.TrimPrefix(os.Getenv("GODEBUG")+",goindex=0", ",")},
			// Stamping a binary runs git status, which would rewrite git's index.
			{Name: "GIT_OPTIONAL_LOCKS", Value: "0"},
			{Name: "GOPROXY", Value: "off"},
		},
	}}
	step.Toolchain = true
	return step, nil
}

// run downloads the modules that a step turns out to lack, and then tries it again.
func run(ctx context.Context, steps toolchain.Steps, step toolchain.Step) (toolchain.Outcome, error) {
	outcome, err := steps.Run(ctx, step)
	if err != nil || !lacksModules(outcome) {
		return outcome, err
	}
	if outcome, err = adapter.Install(ctx, steps, "go mod download", step.Dir, "go", "mod", "download"); err != nil {
		return outcome, err
	}
	return steps.Run(ctx, step)
}

func lacksModules(outcome toolchain.Outcome) bool {
	return outcome.ExitCode != 0 && bytes.Contains(slices.Concat(outcome.Output, outcome.Files[adapter.ReportFile]), []byte("disabled by GOPROXY=off"))
}

// pattern names the packages at and below a path, or that of a file.
func pattern(p toolchain.Project, path string) string {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return gocmd.Dotted(p.Dir, filepath.Dir(path))
	}
	return gocmd.Dotted(p.Dir, path) + "/..."
}

// buildScript compiles every package, and then links each command into bin. A
// command whose name is taken goes into a folder named by its import path. With
// GOBIN set, the go command says what it would call each.
const buildScript = `set -ef
commands=$(GOOS= GOARCH= GOBIN=/bin go list -e -f '{{if and (eq .Name "main") (or .GoFiles .CgoFiles)}}{{.ImportPath}}:{{.Target}}{{end}}' ./...)
go list -export ./... >/dev/null
suffix=$(go env GOEXE) taken=/ plain=
for command in $commands; do
	path=${command%%:*} name=${command##*/}
	case $taken in
	*/"$name"/*) go build -o "bin/$path.d/" "$path"; echo "bin/$path.d/$name$suffix" >>"$0" ;;
	*) taken=$taken$name/ plain="$plain $path"; echo "bin/$name$suffix" >>"$0" ;;
	esac
done
[ -z "$plain" ] || go build -o bin/ $plain`

func build(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]string, error) {
	step, err := goStep("go build", p, buildScript)
	if err != nil {
		return nil, err
	}
	artifacts := func(outcome toolchain.Outcome) (paths []string) {
		for name := range strings.FieldsSeq(string(outcome.Files[adapter.ReportFile])) {
			paths = append(paths, filepath.Join(p.Dir, name))
		}
		return paths
	}
	step.Writes, step.Products = true, artifacts
	outcome, err := run(ctx, steps, step)
	if err != nil {
		return nil, err
	} else if outcome.ExitCode == 0 {
		return artifacts(outcome), nil
	}
	var problems []error
	for _, d := range compilerErrors(p.Dir, string(outcome.Output), event.BuildFailed) {
		problems = append(problems, d)
	}
	if problems == nil {
		return nil, toolchain.Broken(event.BuildFailed, step.Name, outcome)
	}
	return nil, errors.Join(problems...)
}
