package gotools

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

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
