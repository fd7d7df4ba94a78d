// Package golang is the adapter for Go. It gives each package as a toolchain.Group,
// forms the command for its tests and reads what they did. Below it, gocmd drives the
// go command, matching reads targets, listing knows the packages, building makes
// their binaries, source digests code, output reads verdicts, and gotools lints.
package golang

import (
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/gotools"
)

// Ecosystem returns Go's tools. Each module is a project, also in a go.work.
func Ecosystem() toolchain.Ecosystem {
	return toolchain.Ecosystem{
		Name: "go", Markers: []string{"go.mod"}, LockFiles: []string{"go.sum", "go.work", "go.work.sum"},
		Module: "go.mod", WorkFile: "go.work", Foreign: []string{"vendor", "testdata"},
		IsSource: gocmd.IsSource, IsCode: isCode, Planner: newPlanner,
		Runners: []toolchain.Runner{gotools.Runner()}, Checkers: gotools.Checkers(), Builders: []toolchain.Builder{gotools.Builder()},
	}
}

func isCode(path string) bool {
	return strings.HasSuffix(path, ".go") && !strings.Contains("/"+path, "/testdata/")
}

// CheckFlags reports the first flag of `go test` whose value is wrong.
func CheckFlags(flags []toolchain.Flag) error {
	_, err := gocmd.ParseFlags(flags)
	return err
}
