// Package selection says which tests a run takes, and which rules apply to each:
// by targets, names, suites, shards and the changes since a revision. It starts no
// process and reads no store.
package selection

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/workspace"
)

// Everything is the target of a command that names none.
func Everything(dir string) toolchain.Target {
	return toolchain.Target{Text: ".", Dir: dir, Below: true}
}

// ParseTarget reads the forms that every tool shares: a file, with or without a line or
// a name, a folder, and a pattern of folders. Paths start at dir, and a file's also at root.
func ParseTarget(root, dir, text string) (toolchain.Target, error) {
	if t, ok := parseFile(text, dir, root); ok {
		return t, nil
	}
	if path, info, ok := toolchain.Locate(dir, text); ok && info.IsDir() {
		return toolchain.Target{Text: text, Dir: path, Below: true}, nil
	}
	if before, _, isPattern := strings.Cut(text, "..."); isPattern {
		fixed, _ := filepath.Split(before)
		if path, info, ok := toolchain.Locate(dir, fixed+"."); ok && info.IsDir() {
			return toolchain.Target{Text: text, Dir: path, Below: true, Folders: toolchain.Wildcard(filepath.Join(path, text[len(fixed):]))}, nil
		}
	}
	return toolchain.Target{}, toolchain.Target{Text: text}.Missing()
}

// NearPaths returns a target with its first missing element replaced by each name that is there.
func NearPaths(dir, text string) (paths []string) {
	path, _, _ := strings.Cut(text, ":")
	for start := 0; start < len(path); {
		name, _, _ := strings.Cut(path[start:], "/")
		if _, _, exists := toolchain.Locate(dir, path[:start]+name); !exists {
			entries, _ := os.ReadDir(workspace.Path(dir, path[:start]+".")) // Then none is near.
			for _, entry := range entries {
				paths = append(paths, text[:start]+entry.Name()+text[start+len(name):])
			}
			break
		}
		start += len(name) + 1
	}
	return paths
}

// parseFile reads a file, file:line, file:name or file::name. After two colons, a
// number is a name too. The file is looked for from each folder in turn.
func parseFile(text string, from ...string) (toolchain.Target, bool) {
	for end := 1; end <= len(text); end++ {
		if end < len(text) && text[end] != ':' {
			continue
		}
		for _, dir := range from {
			path, info, ok := toolchain.Locate(dir, text[:end])
			if !ok || info.IsDir() || detect.IsSource(path) {
				continue
			}
			t := toolchain.Target{Text: text, Dir: filepath.Dir(path), File: path, Test: strings.TrimPrefix(strings.TrimPrefix(text[end:], ":"), ":")}
			if line, err := strconv.Atoi(t.Test); err == nil && !strings.HasPrefix(text[end:], "::") {
				t.Line, t.Test = line, ""
			}
			return t, true
		}
	}
	return toolchain.Target{}, false
}

// NamesUnit reports whether a target names a file that is not a Planner's own.
func NamesUnit(t toolchain.Target) bool { return t.Tool == "" && t.File != "" }

// Enters reports whether a target takes in tests of a unit's file.
func Enters(t toolchain.Target, file string) bool {
	return t.Tool == "" && (t.File == file || t.File == "" && t.Holds(filepath.Dir(file), ""))
}

// names reports whether a target's name is that of a unit's test, or of the class,
// block or function that holds it.
func names(t toolchain.Target, test string) bool {
	rest, ok := strings.CutPrefix(test, t.Test)
	return ok && (t.Test == "" || rest == "" || rest[0] == '[' || strings.HasPrefix(rest, "::") || strings.HasPrefix(rest, " > "))
}

// inside reports whether a target names nothing that another does not.
func inside(t, other toolchain.Target) bool {
	if NamesUnit(t) {
		return Enters(other, t.File)
	}
	return !NamesUnit(other) && workspace.Within(other.Dir, t.Dir)
}
