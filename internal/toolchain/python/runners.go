package python

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

const (
	// notInstalled is a shell's, a shim's and a driver's exit code for a missing tool.
	notInstalled  = 127
	installPython = "Install Python 3 with your system's package manager, or with `uv python install`."
)

// order tells a driver what to do. Its paths are from the project's folder, so
// that it is the same in every checkout.
type order struct {
	// File holds the tests to run. Without one, pytest's driver lists the files.
	File string `json:"file,omitempty"`
	// Name is a part of the name of every test to run.
	Name string `json:"name,omitempty"`
	// Root is the workspace.
	Root string `json:"root"`
	// Top and Whole are a testFile's.
	Top   string `json:"top,omitempty"`
	Whole bool   `json:"whole,omitempty"`
	// Nested folders are left out of a listing.
	Nested []string `json:"nested,omitempty"`
	// Folders is a listing's.
	Folders map[string][]string `json:"folders,omitempty"`
	// Clash is a file that pytest collects earlier under the same module's name.
	Clash string `json:"clash,omitempty"`

	// These come from a launch, and are in no key.
	Line       int      `json:"line,omitempty"`
	Only       []string `json:"only,omitempty"`
	Skip       []string `json:"skip,omitempty"`
	WholeFiles bool     `json:"whole_files,omitempty"`
	Timeout    float64  `json:"timeout,omitempty"`
	// Members are the orders of a company's command, each with the ID of its unit.
	Members []order `json:"members,omitempty"`
	ID      string  `json:"id,omitempty"`
	Fork    bool    `json:"fork,omitempty"`
}

const orderFile = "order.json"

// runner runs one of the drivers in a project.
type runner struct {
	project toolchain.Project
	base    toolchain.Command
	company *toolchain.Company
}

func newRunner(steps toolchain.Steps, p toolchain.Project, python interpreter, driver string) (runner, error) {
	if python.path == "" {
		return runner{}, toolchain.Missing("Python", p, installPython)
	}
	c, err := python.command(steps, p)
	c.Args, c.Wanted = append([]string{python.path, toolchain.Folder + "/" + driver}, p.Suite.Args...), append(c.Wanted, stackFile)
	c.Env = slices.Concat(c.Env, toolchain.Passed("DJANGO_SETTINGS_MODULE", "PYTEST_ADDOPTS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "PYTEST_PLUGINS"),
		// Hypothesis would otherwise read and write its examples in the workspace.
		[]toolchain.Variable{{Name: "HYPOTHESIS_STORAGE_DIRECTORY", Value: toolchain.Folder + "/hypothesis"}})
	return runner{p, give(c, driver, "assay_report.py", "assay_process.py"), newCompany()}, err
}

func (r runner) relative(path string) string {
	name, _ := filepath.Rel(r.project.Dir, path) // Both are absolute.
	return name
}

func (r runner) command(o order, args []string) toolchain.Command {
	c := give(r.base)
	o.Root = r.relative(r.project.Root)
	c.Given[orderFile], _ = json.Marshal(o) // It is only text.
	c.Args = slices.Concat(c.Args, args)
	return c
}

func (r runner) unit(o order) toolchain.Unit {
	return toolchain.Unit{
		File: filepath.Join(r.project.Dir, o.File),
		Command: func(name string, args []string) toolchain.Command {
			named := o
			named.Name = name
			return r.command(named, args)
		},
		Read: func(_ string, outcome toolchain.Outcome) ([]toolchain.Result, bool) {
			return readResults(r.project, outcome)
		},
		Company: r.company,
		Amend: func(c toolchain.Command, l toolchain.Launch) toolchain.Command {
			return amended(c, func(o *order) {
				if o.Skip, o.WholeFiles, o.Timeout = l.Kept, l.WholeFiles, l.Timeout.Seconds(); l.Only != nil {
					o.Line, o.Only = l.Only.Line, l.Only.Names
				}
			})
		},
	}
}

func pytestUnits(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]toolchain.Unit, error) {
	python := findInterpreter(p, "pytest")
	r, err := newRunner(steps, p, python, "assay_pytest.py")
	if err != nil {
		return nil, err
	}
	r.base = give(r.base, "assay_collect.py", "assay_outcomes.py", "assay_outline.py", "assay_probes.py", "assay_state.py", "assay_uses.py")
	if p.Suite.Within != "" {
		r.base.Args = append(r.base.Args, r.relative(p.Suite.Within))
	}
	found, err := r.list(ctx, steps, python)
	if err != nil {
		return nil, err
	}
	code, err := r.source(ctx, steps, found.Compiler)
	if err != nil {
		return nil, err
	}
	units := make([]toolchain.Unit, len(found.Files))
	for i, file := range found.Files {
		units[i] = r.unit(order{File: file, Folders: found.Folders, Clash: found.Clashes[file]})
		units[i].Functions, units[i].Narrows = code, true
	}
	warnUncollected(steps, p, testFiles(p), units, found.Ignored, "pytest", "Name it test_*.py, or see to python_files and testpaths in pytest's settings.")
	return units, nil
}

func (r runner) source(ctx context.Context, steps toolchain.Steps, compiler string) (*source, error) {
	folder, err := steps.Folder(codeFolder)
	return &source{project: r.project, view: steps.View(), folder: folder, compiler: compiler, outlineAll: func(paths []string) {
		c := r.base
		c.Args = append([]string{c.Args[0], toolchain.Folder + "/assay_outline.py"}, paths...)
		// Its products are its store. Without them, the tests run.
		_, _ = steps.Run(ctx, toolchain.Step{Name: "the outline of Python's functions", Command: c, Sound: func(toolchain.Outcome) bool { return false }})
	}}, err
}

func unittestUnits(_ context.Context, steps toolchain.Steps, p toolchain.Project) ([]toolchain.Unit, error) {
	r, err := newRunner(steps, p, findInterpreter(p, ""), "assay_unittest.py")
	if err != nil {
		return nil, err
	}
	if p.Suite.Within != "" {
		return nil, nil // Its usual search already looks wherever unittest can.
	}
	var units []toolchain.Unit
	files := testFiles(p)
	for _, file := range files {
		if file.top != "" {
			units = append(units, r.unit(order{File: r.relative(file.path), Top: r.relative(file.top), Whole: file.whole}))
		}
	}
	warnUncollected(steps, p, files, units, nil, "unittest", "Name it test*.py, as a module can be named, and give its folder an __init__.py.")
	return units, nil
}

func (i interpreter) howToInstall(p toolchain.Project, tool string) string {
	if detectUv(p).Strength != toolchain.None {
		return "Run `uv sync`, after `uv add --dev " + tool + "` if the project does not list it."
	}
	python := "python3"
	if i.path != "" {
		python = strings.TrimPrefix(i.path, p.Dir+"/")
	}
	if strings.ContainsAny(python, " '\"$&;()") {
		python = "'" + strings.ReplaceAll(python, "'", `'\''`) + "'"
	}
	return "Run `" + python + " -m pip install --upgrade " + tool + "`."
}

const listingStep = "pytest --collect-only"

// listing is what pytest finds without importing a test.
type listing struct {
	// Ignored lists what the project's settings and hooks leave out.
	Files, Ignored []string
	// Skipped says that a conftest.py skipped its folder.
	Skipped bool
	// Folders has the names that pytest's start-up looks for in some folders.
	// A unit is told them, so that no other new file there reruns it.
	Folders map[string][]string
	// Clashes gives the Clash of each file that has one.
	Clashes map[string]string
	// Compiler is in the name of each outline.
	Compiler string
}

// noDatabase stands in for a test's database, whose address settings often read
// as they are imported. Nothing listens there.
func noDatabase() []toolchain.Variable {
	const url = "postgresql:///none?host=" + toolchain.Folder
	return []toolchain.Variable{
		{Name: "DATABASE_URL", Value: url}, {Name: "TEST_DATABASE_URL", Value: url}, {Name: "PGHOST", Value: toolchain.Folder},
		{Name: "PGPORT", Value: "5432"}, {Name: "PGUSER", Value: "none"}, {Name: "PGPASSWORD"}, {Name: "PGDATABASE", Value: "none"},
	}
}

func wantedServer(outcome toolchain.Outcome) bool {
	return outcome.ExitCode > 0 && bytes.Contains(bytes.ToLower(outcome.Output), []byte("connect"))
}

// list finds pytest's files. A listing has no servers, so where a conftest.py may
// have missed one, the files are listed without, and each finds out for itself.
func (r runner) list(ctx context.Context, steps toolchain.Steps, python interpreter) (found listing, err error) {
	var o order
	for _, dir := range r.project.Nested {
		o.Nested = append(o.Nested, r.relative(dir))
	}
	try := func(into *listing, args ...string) (toolchain.Outcome, bool, error) {
		c := r.command(o, args)
		c.Env = slices.Concat(c.Env, noDatabase())
		outcome, err := steps.Run(ctx, toolchain.Step{Name: listingStep, Command: c, Sound: func(outcome toolchain.Outcome) bool {
			return outcome.ExitCode == 0 || wantedServer(outcome)
		}})
		return outcome, err == nil && outcome.ExitCode == 0 && json.Unmarshal(outcome.Files[adapter.ReportFile], into) == nil, err
	}
	outcome, ok, err := try(&found)
	if found.Skipped || wantedServer(outcome) {
		var plain listing
		if _, listed, _ := try(&plain, "--noconftest"); listed { // Else the first answer stands.
			plain.Files = slices.Compact(slices.Sorted(slices.Values(append(plain.Files, found.Files...))))
			return plain, nil
		}
	}
	switch {
	case ok || err != nil:
		return found, err
	case outcome.ExitCode == notInstalled:
		return found, toolchain.Missing("pytest 7 or later", r.project, python.howToInstall(r.project, "pytest"))
	}
	return found, toolchain.Broken(event.BuildFailed, listingStep, outcome)
}
