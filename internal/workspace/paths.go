package workspace

import (
	"os"
	"path/filepath"
	"strings"
)

// Within reports whether path is dir or lies below it.
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// Name spells a path for a report: from the root, if it lies there.
func Name(root, path string) string {
	if !Within(root, path) {
		return path
	}
	return filepath.Clean(strings.TrimPrefix(path[len(root):], "/"))
}

// Path undoes Name. It also serves for the paths in assay.toml.
func Path(root, name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(root, name)
}

// Resolve resolves the links in as much of an absolute path as exists.
func Resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return filepath.Clean(target)
	}
	return filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
}

// FindUp returns the nearest folder at or above dir that holds name, or "".
func FindUp(dir, name string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// IsFolder does not follow a link.
func IsFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// SourceLine returns one line of a file for a report, or "".
func SourceLine(path string, number int) string {
	text, _ := os.ReadFile(path) // The report does without it.
	for line := range strings.Lines(string(text)) {
		if number--; number == 0 {
			return strings.TrimRight(strings.TrimPrefix(line, "\ufeff"), "\r\n")
		}
	}
	return ""
}
