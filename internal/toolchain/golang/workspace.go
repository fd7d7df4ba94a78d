package golang

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/assay-build/assay/internal/config"
)

// FindRoot returns the workspace that a folder belongs to: the nearest folder
// with an assay.toml, at or above its module. Failing that it is the git
// repository or the go.work that holds the module, whichever is larger, then
// the module, then the folder itself.
func FindRoot(dir string) string {
	if module := findUp(dir, "go.mod"); module != "" {
		dir = module
	} else if findUp(dir, ".git") == "" {
		dir = outermostProject(dir)
	}
	top := findUp(dir, ".git")
	if home, _ := os.UserHomeDir(); top == home || top == "/" || isPublic(top) {
		top = "" // a repository of dot files
	}
	if work := findUp(dir, "go.work"); work != "" && (top == "" || within(work, top)) {
		top = work
	}
	if configured := findUp(dir, config.Name); configured != "" && !isPublic(configured) && (top == "" || within(top, configured)) {
		return configured
	}
	if top != "" {
		return top
	}
	return dir
}

// ModuleOf returns the folder of the module that dir is in, or "".
func ModuleOf(dir string) string { return findUp(dir, "go.mod") }

// outermostProject finds the manifest of another ecosystem, below the user's home.
func outermostProject(dir string) string {
	home, _ := os.UserHomeDir()
	for top := dir; top != home && top != filepath.Dir(top) && !isPublic(top); top = filepath.Dir(top) {
		for _, manifest := range []string{"pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "package.json", "Cargo.toml"} {
			if _, err := os.Stat(filepath.Join(top, manifest)); err == nil {
				dir = top
			}
		}
	}
	return dir
}

// isPublic reports whether a folder is like /tmp, where anyone's files may lie.
func isPublic(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&fs.ModeSticky != 0 && info.Mode().Perm()&0o002 != 0
}

// findUp returns the nearest folder at or above dir that holds name, or "".
func findUp(dir, name string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// within reports whether path is dir or lies below it.
func within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// relative spells path from dir. Both are absolute.
func relative(dir, path string) string {
	if rel, err := filepath.Rel(dir, path); err == nil {
		return rel
	}
	return path
}

// dotted spells a folder as the go command wants it: ".", "./a" or "../a".
func dotted(from, dir string) string {
	rel := relative(from, dir)
	if rel == "." || rel == ".." || strings.HasPrefix(rel, "../") {
		return rel
	}
	return "./" + rel
}
