package python

import (
	"embed"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/sandbox"
)

//go:embed driver/*.py
var drivers embed.FS

// codeFolder holds compiled modules and their outlines.
const codeFolder = "python-code"

// command is what all of a project's commands share. Every Python that one starts
// finds the given sitecustomize, and with it the rules for byte code.
func (i interpreter) command(steps toolchain.Steps, p toolchain.Project) (toolchain.Command, error) {
	code, err := steps.Folder(codeFolder)
	if err != nil {
		return toolchain.Command{}, err
	}
	env := append(toolchain.Passed(
		"PYTHONDEVMODE", "PYTHONHASHSEED", "PYTHONNOUSERSITE", "PYTHONOPTIMIZE", "PYTHONUTF8", "PYTHONWARNINGS",
	),
		toolchain.Variable{Name: "PYTHONPATH", Value: strings.TrimSuffix(toolchain.Folder+":"+os.Getenv("PYTHONPATH"), ":")},
		toolchain.Variable{Name: "PYTHONDONTWRITEBYTECODE", Value: "1"},
		toolchain.Variable{Name: "ASSAY_PYTHON_CODE", Value: code, Incidental: true},
		toolchain.Variable{Name: "ASSAY_PYTHON_ROOT", Value: p.Root, Incidental: true},
	)
	if base := userBase(); base != "" {
		env = append(env, toolchain.Variable{Name: "PYTHONUSERBASE", Value: base})
	}
	if i.environment != "" {
		name := "CONDA_PREFIX"
		if adapter.Exists(i.environment, "pyvenv.cfg") {
			name = "VIRTUAL_ENV"
		}
		env = append(env, toolchain.Variable{Name: name, Value: i.environment},
			toolchain.Variable{Name: "PATH", Value: filepath.Dir(i.path) + ":" + os.Getenv("PATH"), Incidental: true})
	}
	c := toolchain.Command{
		Dir: p.Dir, Env: slices.Clip(env), Wanted: []string{adapter.ReportFile}, Readable: i.folders(), Shared: []string{code}, Weigh: weigh,
	}
	return give(c, "sitecustomize.py", "assay_imports.py"), nil
}

// give returns a command with some of the drivers' files added.
func give(c toolchain.Command, names ...string) toolchain.Command {
	given := map[string][]byte{}
	maps.Copy(given, c.Given)
	for _, name := range names {
		given[name], _ = drivers.ReadFile("driver/" + name) // It is embedded.
	}
	c.Given = given
	return c
}

// weigh lets a source stand for its byte code. The project's own byte code is read
// only by a Python that was started without the drivers' rules, and then it counts.
func weigh(a sandbox.Access) toolchain.Weight {
	switch {
	case a.Surveyed && a.Ops == sandbox.Stat, a.Missing && strings.Contains(a.Path, "/pytest-of-"):
		return toolchain.Unused
	case strings.Contains(a.Path+"/", "/__pycache__/") && (a.Missing || isInstalled(a.Path)):
		return toolchain.Unused
	case strings.HasSuffix(a.Path, ".py") || strings.HasSuffix(a.Path, ".pyi"):
		return toolchain.AsRead
	}
	return toolchain.AsSeen
}

func isInstalled(path string) bool {
	return slices.ContainsFunc([]string{"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3", "/lib/pypy3"},
		func(part string) bool { return strings.Contains(path, part) })
}
