// Package report turns a run's events and summary into what people and scripts
// read: text for a terminal or a log, the JSON envelope, JUnit XML and GitHub
// annotations. It decides nothing about a run. Whatever a test printed or was
// named is only ever text here: it cannot move a cursor or break a format.
package report

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// Options says where the user is and what they typed, so that printed paths
// and commands work from their shell.
type Options struct {
	// Root is the workspace's absolute root, which event paths and ids are
	// relative to. If it is empty, paths are printed as they come.
	Root string
	// Dir is the absolute folder of the user's shell, possibly outside Root.
	// Printed paths are relative to it, or absolute if that is shorter.
	Dir string
	// RunDir is the folder that -C named, else Dir. The target of a rerun
	// command is relative to it.
	RunDir string
	// RerunPrefix starts a rerun command and ends with the subcommand, such as
	// {"assay", "-C", "../proj", "test"}. The default is {"assay", "test"}.
	RerunPrefix []string
	// RerunFlags are the flags to repeat. They may end with "--" or "-args"
	// and the tests' own arguments.
	RerunFlags []string
	// Verbose prints every test as it ends, with its whole output.
	Verbose bool
}

// Localize returns a copy of tests with every File relative to Dir and every
// Failure's Rerun filled in. It changes nothing that tests points to.
func (o Options) Localize(tests []event.Test, seed int64) []event.Test {
	local := make([]event.Test, len(tests))
	for i, test := range tests {
		local[i] = test
		local[i].File = o.path(test.File)
		local[i].Verdict = test.Edited(func(v *event.Verdict) {
			if f := v.Failure; f != nil {
				f.SpellFiles(o.path)
				f.Rerun = o.rerun(&tests[i], v.Name, seed)
			}
		})
	}
	return local
}

// LocalizeDiagnostics returns a copy of diagnostics with every File relative
// to Dir.
func (o Options) LocalizeDiagnostics(diagnostics []event.Diagnostic) []event.Diagnostic {
	local := make([]event.Diagnostic, len(diagnostics))
	for i, d := range diagnostics {
		local[i] = d.At(o.path(d.File), d.Line)
	}
	return local
}

func (o Options) path(file string) string { return o.pathFrom(o.Dir, file) }

// pathFrom spells an event's file for someone in dir.
func (o Options) pathFrom(dir, file string) string {
	if file == "" {
		return ""
	}
	abs := filepath.FromSlash(file)
	if !filepath.IsAbs(abs) {
		if o.Root == "" || dir == o.Root {
			return file
		}
		abs = filepath.Join(o.Root, abs)
	}
	rel, err := filepath.Rel(dir, abs)
	if err != nil || len(abs) < len(rel) {
		return filepath.ToSlash(abs)
	}
	return filepath.ToSlash(rel)
}

// folder spells a package's folder, such as ./cart, as a target for the
// user's shell. Any other name, such as an import path, stays as it is.
func (o Options) folder(pkg string) string {
	if !isDotted(pkg) {
		return pkg
	}
	local := o.path(pkg)
	if isDotted(local) || filepath.IsAbs(local) {
		return local
	}
	return "./" + local
}

func isDotted(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return first == "." || first == ".."
}

func (o Options) prefix() []string {
	if len(o.RerunPrefix) == 0 {
		return []string{"assay", "test"}
	}
	return o.RerunPrefix
}

// position writes file:line:column, as far as they are known.
func position(file string, line, column int) string {
	if file == "" || line <= 0 {
		return file
	}
	at := file + ":" + strconv.Itoa(line)
	if column > 0 {
		at += ":" + strconv.Itoa(column)
	}
	return at
}

// place is where f happened, or else where its test is declared.
func place(test *event.Test, f *event.Failure) (file string, line int) {
	if f.File == "" {
		return test.File, test.Line
	}
	return f.File, f.Line
}

// packageOf returns the folder in a test's id.
func packageOf(test *event.Test) string {
	rest := strings.TrimSuffix(test.ID, test.Name+test.Variant)
	if colon := strings.LastIndexByte(rest, ':'); colon >= 0 {
		rest = rest[:colon]
	}
	return cmp.Or(rest, ".")
}

// idOf extends a test's id to one of its subtests, given by its full name.
func idOf(test *event.Test, name string) string {
	return strings.TrimSuffix(test.ID, test.Variant) + strings.TrimPrefix(name, test.Name) + test.Variant
}
