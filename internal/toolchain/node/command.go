package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

const installNode = "Install Node.js 20 or later with your system's package manager, or with a version manager such as fnm."

// command is what all of a project's commands in the sandbox share.
func command(p toolchain.Project) toolchain.Command {
	env := append(toolchain.Passed("NODE_OPTIONS", "NODE_PATH"),
		// These caches lie in node_modules, and some go by modification times.
		toolchain.Variable{Name: "BABEL_DISABLE_CACHE", Value: "1"},
		toolchain.Variable{Name: "JITI_CACHE", Value: "false"},
		toolchain.Variable{Name: "JITI_FS_CACHE", Value: "false"},
		// These would be filled, and thrown away with the private TMPDIR.
		toolchain.Variable{Name: "NODE_DISABLE_COMPILE_CACHE", Value: "1"},
		toolchain.Variable{Name: "DISABLE_V8_COMPILE_CACHE", Value: "1"},
	)
	return toolchain.Command{Dir: p.Dir, Env: slices.Clip(env), Readable: slices.Concat(toolchain.Installation("node"), linked(p)), Weigh: weigh, Spawned: spawned}
}

var startsPrograms = adapter.Pattern(`child_process|\b(execa|tinyexec|cross-spawn|shelljs|nano-spawn)\b|["']zx["']|Bun\.spawn|node:cluster`)

// spawned passes over a runner's workers and compilers. A worker cannot be told from a node
// that a test starts, so the test's own source decides.
func spawned(outcome sandbox.Outcome) bool {
	return slices.ContainsFunc(outcome.Accesses, func(a sandbox.Access) bool {
		own := !strings.Contains(a.Path, "/"+modules+"/")
		return own && a.Ops&sandbox.Read != 0 && sourceName().MatchString(a.Path) && startsPrograms().MatchString(adapter.Text(a.Path))
	}) || slices.ContainsFunc(outcome.Programs, func(program string) bool {
		return !strings.Contains(program, "/"+modules+"/") && !slices.Contains(strings.Fields("node nodejs bun sh dash bash env"), filepath.Base(program))
	})
}

var sourceName = adapter.Pattern(`\.[cm]?[jt]sx?$`)

// scratch matches the copy of a configuration that Vite makes to load it, and the
// record of vitest's type check, which tsc compares with the sources' content.
var scratch = regexp.MustCompile(`(/node_modules/\.vite-temp|\.timestamp-\d+-\w+\.mjs|/vitest/dist/tsconfig\.tmp\.tsbuildinfo)$`)

func weigh(a sandbox.Access) toolchain.Weight {
	if scratch.MatchString(a.Path) {
		return toolchain.Unused
	}
	return toolchain.AsSeen
}

// linked lists the folders outside the workspace that a project's packages lie in.
func linked(p toolchain.Project) (dirs []string) {
	add := func(path string) {
		if target, err := filepath.EvalSymlinks(path); err == nil && !workspace.Within(p.Root, target) {
			dirs = append(dirs, installation(target))
		}
	}
	var scan func(dir string)
	scan = func(dir string) {
		entries, _ := os.ReadDir(dir) // Then it has no packages.
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); entry.Type()&os.ModeSymlink != 0 {
				add(path)
			} else if entry.Name()[0] == '@' {
				scan(path)
			}
		}
	}
	for _, dir := range adapter.UpTo("/", p.Dir) {
		add(filepath.Join(dir, modules))
		scan(filepath.Join(dir, modules))
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// installation returns the folder that holds a package with its dependencies.
func installation(dir string) string {
	if before, _, ok := strings.Cut(dir, "/"+modules+"/"); ok {
		return filepath.Join(before, modules)
	}
	return dir
}

// findPackage returns the real folder of a tool's package. One on PATH serves only
// a project that does not ask for a version of its own.
func findPackage(p toolchain.Project, name, program string) (string, error) {
	if _, err := exec.LookPath("node"); err != nil {
		return "", toolchain.Missing("Node.js", p, installNode)
	}
	for _, dir := range adapter.UpTo("/", p.Dir) {
		if adapter.Exists(dir, modules, name, manifestFile) {
			return filepath.EvalSymlinks(filepath.Join(dir, modules, name))
		}
	}
	manager := managerOf(p)
	if slices.ContainsFunc(adapter.UpTo(p.Root, p.Dir), func(dir string) bool { return readManifest(dir).depends(name) }) {
		return "", toolchain.Missing(name, p, "Run `"+manager+" install`.")
	}
	if path, err := exec.LookPath(program); err == nil {
		path, _ = filepath.EvalSymlinks(path) // It was just found.
		for _, dir := range adapter.UpTo("/", filepath.Dir(path)) {
			if readManifest(dir).Name == name {
				return dir, nil
			}
		}
	}
	return "", toolchain.Missing(name, p, "Run `"+manager+" add -D "+name+"`.")
}

// toolCommand starts node for a tool, as a script of the project does. It also
// returns the tool's folder.
func toolCommand(p toolchain.Project, name, program string, script call) (toolchain.Command, string, error) {
	dir, err := findPackage(p, name, program)
	if err != nil {
		return toolchain.Command{}, "", err
	}
	c := command(p)
	c.Args, c.Env, c.Wanted = slices.Concat([]string{"node"}, script.nodeFlags), slices.Concat(c.Env, script.env), []string{adapter.ReportFile}
	if !workspace.Within(p.Root, dir) {
		c.Readable = append(c.Readable, installation(dir))
	}
	return c, dir, nil
}
