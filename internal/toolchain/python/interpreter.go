package python

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// interpreter is the Python of a project.
type interpreter struct {
	// path is "" if there is none. Its links are not resolved, since a virtual
	// environment is known by the name that its interpreter was started under.
	path string
	// environment is the virtual or conda environment that the user chose, or "".
	environment string
}

// ownEnvironment returns the virtual environment in a folder, or "".
func ownEnvironment(dir string) string {
	for _, name := range []string{".venv", "venv"} {
		if adapter.Exists(dir, name, "bin", "python") {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// findInterpreter prefers the project's environment, then an active one, then the
// Python that would run if the user typed script, which may be "".
func findInterpreter(p toolchain.Project, script string) interpreter {
	var environments []string
	for _, dir := range adapter.UpTo(p.Root, p.Dir) {
		environments = append(environments, ownEnvironment(dir))
	}
	environments = append(environments, os.Getenv("VIRTUAL_ENV"))
	// conda's base environment is active in every shell, whatever the project needs.
	if conda := os.Getenv("CONDA_PREFIX"); adapter.Exists(conda, "bin", script) {
		environments = append(environments, conda)
	}
	for _, dir := range environments {
		if path := filepath.Join(dir, "bin", "python"); filepath.IsAbs(dir) && adapter.Exists(path) {
			return interpreter{path, dir}
		}
	}
	return interpreter{path: cmp.Or(interpreterOf(onPath(script)), onPath("python3"), onPath("python"))}
}

func onPath(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	return ""
}

// interpreterOf returns the Python that a script names, or else the one beside
// it, as beside a version manager's shim. It is "" if there is neither.
func interpreterOf(script string) string {
	target, err := filepath.EvalSymlinks(script)
	if script == "" || err != nil {
		return ""
	}
	if file, err := os.Open(target); err == nil {
		head := make([]byte, 512)
		n, _ := file.Read(head)
		_ = file.Close() // It was only read.
		line, _, _ := strings.Cut(string(head[:n]), "\n")
		if rest, ok := strings.CutPrefix(line, "#!"); ok {
			if path, _, _ := strings.Cut(strings.TrimSpace(rest), " "); strings.HasPrefix(filepath.Base(path), "py") {
				return onPath(path)
			}
		}
	}
	return onPath(filepath.Join(filepath.Dir(target), "python3"))
}

// program finds a tool in the environment, or else on PATH. It is "" if it is in neither.
func (i interpreter) program(name string) string {
	if i.environment != "" && adapter.Exists(i.environment, "bin", name) {
		return filepath.Join(i.environment, "bin", name)
	}
	return onPath(name)
}

// userBase is where `pip install --user` has put packages, or "".
func userBase() string {
	home, _ := os.UserHomeDir() // Without one, only the variable counts.
	base := cmp.Or(os.Getenv("PYTHONUSERBASE"), filepath.Join(home, ".local"))
	if !filepath.IsAbs(base) || len(children(filepath.Join(base, "lib"), "python")) == 0 {
		return ""
	}
	return base
}

// children returns the paths in a folder whose names start with prefix.
func children(dir, prefix string) []string {
	var paths []string
	entries, _ := os.ReadDir(dir) // Most of the folders that are tried do not exist.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// folders lists all that the interpreter can import from, with links resolved.
func (i interpreter) folders() []string {
	if i.path == "" {
		return nil
	}
	prefix := filepath.Dir(filepath.Dir(i.path))
	folders := append(toolchain.Installation(i.path), i.sources()...)
	for line := range strings.Lines(adapter.Text(prefix, "pyvenv.cfg")) {
		if name, value, _ := strings.Cut(line, "="); strings.TrimSpace(name) == "home" {
			folders = append(folders, toolchain.Installation(filepath.Join(strings.TrimSpace(value), "python3"))...)
		}
	}
	if base := userBase(); base != "" {
		folders = append(folders, filepath.Join(base, "lib"))
	}
	var resolved []string
	home, _ := os.UserHomeDir()
	for _, dir := range folders {
		if dir, err := filepath.EvalSymlinks(dir); err == nil && filepath.IsAbs(dir) && dir != home && !slices.Contains(resolved, dir) {
			resolved = append(resolved, dir)
		}
	}
	return resolved
}

// sources lists what the interpreter can import from outside its installation.
func (i interpreter) sources() []string {
	prefix := filepath.Dir(filepath.Dir(i.path))
	prefixes := []string{prefix}
	if filepath.Base(filepath.Dir(i.path)) == "shims" {
		// Which version a shim picks is known only once it runs.
		prefixes = append(children(filepath.Join(prefix, "versions"), ""), children(filepath.Join(prefix, "installs", "python"), "")...)
	}
	if base := userBase(); base != "" {
		prefixes = append(prefixes, base)
	}
	paths := filepath.SplitList(os.Getenv("PYTHONPATH"))
	for _, prefix := range prefixes {
		for _, lib := range children(filepath.Join(prefix, "lib"), "py") {
			paths = append(paths, editables(filepath.Join(lib, "site-packages"))...)
		}
	}
	return paths
}

var quotedPath = adapter.Pattern(`'(/[^']+)'|"(/[^"]+)"`)

// editables lists the sources that a site-packages folder points to: in path
// files, and in the finders that setuptools and others write.
func editables(site string) []string {
	var paths []string
	for _, file := range children(site, "") {
		switch name := filepath.Base(file); {
		case strings.HasSuffix(name, ".pth"):
			for line := range strings.Lines(adapter.Text(file)) {
				if line = strings.TrimSpace(line); filepath.IsAbs(line) {
					paths = append(paths, line)
				} else if strings.HasPrefix(line, "..") {
					paths = append(paths, filepath.Join(site, line))
				}
			}
		case strings.HasSuffix(name, ".py") && strings.Contains(name, "_editable_"):
			for _, match := range quotedPath().FindAllStringSubmatch(adapter.Text(file), -1) {
				paths = append(paths, match[1]+match[2], match[1]+match[2]+".py")
			}
		}
	}
	return paths
}
