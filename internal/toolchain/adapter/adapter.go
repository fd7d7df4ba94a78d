// Package adapter holds what the adapters of all ecosystems do alike: they look at a
// project's files, run a step for its effect or its findings, and read what it printed.
package adapter

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

// ReportFile takes what a tool prints for a machine, which may be too long for its output.
const (
	ReportFile = "report"
	ReportPath = toolchain.Folder + "/" + ReportFile
)

// Exists joins the parts of a path, and follows a link.
func Exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// Text is a file's text without its byte order mark, or "" if it cannot be read.
func Text(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimPrefix(string(data), "\ufeff")
}

// UpTo lists a folder and those above it, as far as top.
func UpTo(top, dir string) []string {
	dirs := []string{dir}
	for dir != top && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

// ConfiguredBy detects a tool by the first of some files that a project's folder has.
func ConfiguredBy(names ...string) func(toolchain.Project) toolchain.Clue {
	return func(p toolchain.Project) toolchain.Clue {
		for _, name := range names {
			if Exists(p.Dir, name) {
				return toolchain.Clue{Strength: toolchain.Configuration, File: name}
			}
		}
		return toolchain.Clue{}
	}
}

// Succeed runs a step, and takes any exit code but 0 for a failed build.
func Succeed(ctx context.Context, steps toolchain.Steps, step toolchain.Step) (toolchain.Outcome, error) {
	outcome, err := steps.Run(ctx, step)
	if err == nil && outcome.ExitCode != 0 {
		err = toolchain.Broken(event.BuildFailed, step.Name, outcome)
	}
	return outcome, err
}

// Install is Succeed for a command that may fetch packages, and so runs outside the sandbox.
func Install(ctx context.Context, steps toolchain.Steps, name, dir string, args ...string) (toolchain.Outcome, error) {
	return Succeed(ctx, steps, toolchain.Step{Name: name, Command: toolchain.Command{Args: args, Dir: dir}, Installs: true})
}

// Reader gives a checker's findings, and reports whether they are its verdict.
type Reader func(toolchain.Outcome) ([]event.Diagnostic, bool)

// Sound is the Sound of a checker's step: only a verdict is stored.
func (read Reader) Sound(outcome toolchain.Outcome) bool {
	_, ok := read(outcome)
	return ok
}

// Findings returns an error, with all that the checker printed, unless the outcome is a verdict.
func (read Reader) Findings(checker string, outcome toolchain.Outcome) ([]event.Diagnostic, error) {
	if findings, ok := read(outcome); ok {
		return findings, nil
	}
	outcome.Output = slices.Concat(outcome.Files[ReportFile], outcome.Output)
	return nil, toolchain.Broken(event.ToolchainBroken, checker, outcome)
}

// Pattern compiles a regular expression at its first use, which most runs never reach.
func Pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// Number reads the digits that a pattern has matched. It is 0 if there are none.
func Number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
