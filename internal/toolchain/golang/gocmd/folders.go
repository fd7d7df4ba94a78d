package gocmd

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/workspace"
)

// ModuleOf returns the folder of the module that dir is in, or "".
func ModuleOf(dir string) string { return workspace.FindUp(dir, "go.mod") }

// Relative spells path from dir. Both are absolute.
func Relative(dir, path string) string {
	if rel, err := filepath.Rel(dir, path); err == nil {
		return rel
	}
	return path
}

// Dotted spells a folder as the go command wants it: ".", "./a" or "../a".
func Dotted(from, dir string) string {
	rel := Relative(from, dir)
	if rel == "." || rel == ".." || strings.HasPrefix(rel, "../") {
		return rel
	}
	return "./" + rel
}

// Absolute spells a path, which may start at dir, from the top.
func Absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// RealPath follows the links in a path, if it exists.
func RealPath(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// SourceTypes are the extensions of the files that can go into a package.
var SourceTypes = strings.Fields(`.go .s .S .sx .c .h .cc .cpp .cxx .hh .hpp .hxx .m .f .F .for .f90 .swig .swigcxx .syso`)

// IsSource reports whether a file of that name can be compiled into a package,
// or configure a module.
func IsSource(path string) bool {
	name := filepath.Base(path)
	return !Hidden(name) && slices.Contains(SourceTypes, filepath.Ext(name)) ||
		slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum", "modules.txt"}, name)
}

// Hidden reports whether the go command leaves a file or folder of that name
// out of patterns and packages.
func Hidden(name string) bool { return name[0] == '.' || name[0] == '_' }

// SkipsFolder reports whether a wildcard passes over a folder and all below it.
func SkipsFolder(name string) bool { return Hidden(name) || name == "testdata" }

// HidesFolders reports whether a wildcard passes over the folders in a folder.
// One named vendor can itself be a package.
func HidesFolders(name string) bool { return SkipsFolder(name) || name == "vendor" }

// Ignores applies the ignore lines of a module's go.mod to one of its folders.
func Ignores(lines []string, module, dir string) bool {
	return dir != module && slices.ContainsFunc(lines, func(line string) bool {
		line, fromTop := strings.CutPrefix(line, "./")
		at := strings.Index(dir[len(module):]+"/", strings.TrimSuffix(filepath.Join("/", line), "/")+"/")
		return at == 0 || at > 0 && !fromTop
	})
}

// IsHiddenIn reports whether ./... in a module misses a folder, or those in it.
func IsHiddenIn(module, dir string) bool {
	return dir != module && (slices.ContainsFunc(strings.Split(Relative(module, dir), "/"), HidesFolders) || Ignores(IgnoredIn(module), module, dir))
}

// HasGoFiles reports whether a folder has a Go file that is not hidden.
func HasGoFiles(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !entry.IsDir() && strings.HasSuffix(entry.Name(), ".go") && !Hidden(entry.Name())
	})
}

// IsModule reports whether a folder has a go.mod.
func IsModule(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, "go.mod"))
	return err == nil && !info.IsDir()
}

// ArtifactsFolder is where package testing keeps artifacts, in the folder of -outputdir.
const ArtifactsFolder = "_artifacts"
