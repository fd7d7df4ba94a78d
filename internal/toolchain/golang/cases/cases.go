// Package cases finds, in the source of a folder's tests, the parts of a test that can run
// alone: subtests, rows of a table, methods of a suite and Ginkgo's specs. It runs nothing,
// so it misses a case whose name is computed.
package cases

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/toolchain"
)

// MethodFlag starts the argument that gives testify a pattern for the methods to run.
const MethodFlag = "-testify.m="

// Folder holds the test files of one folder.
type Folder struct {
	fset  *token.FileSet
	files map[string]*ast.File
	// namedBy holds, for each name, the functions and types that mention it.
	namedBy map[string][]string
	tests   map[string]*ast.FuncDecl
	all     func() []toolchain.Case
	// oldGinkgo says that it imports version 1, which cannot choose a spec by its line.
	oldGinkgo bool
}

// Read reads a folder. unsaved holds the text of some files by their paths, and may be nil.
// Of a file with a syntax error it takes what it can.
func Read(dir string, unsaved map[string]string) *Folder {
	f := &Folder{fset: token.NewFileSet(), files: map[string]*ast.File{}, namedBy: map[string][]string{}, tests: map[string]*ast.FuncDecl{}}
	entries, _ := os.ReadDir(dir) // Then it has no case.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !strings.HasSuffix(path, "_test.go") {
			continue
		}
		text, edited := unsaved[path]
		if !edited {
			saved, _ := os.ReadFile(path) // The build says what is wrong.
			text = string(saved)
		}
		if file, _ := parser.ParseFile(f.fset, path, text, 0); file != nil {
			f.files[path] = file
			f.index(file)
		}
	}
	f.all = sync.OnceValue(func() (all []toolchain.Case) {
		for _, path := range slices.Sorted(maps.Keys(f.files)) {
			all = append(all, f.In(path)...)
		}
		return all
	})
	return f
}

func (f *Folder) index(file *ast.File) {
	f.oldGinkgo = f.oldGinkgo || slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"github.com/onsi/ginkgo"` })
	note := func(name string, node ast.Node) {
		for _, mentioned := range slices.Compact(slices.Sorted(slices.Values(namesIn(node)))) {
			f.namedBy[mentioned] = append(f.namedBy[mentioned], name)
		}
	}
	for node := range ast.Preorder(file) {
		if fn, ok := node.(*ast.FuncDecl); ok && fn.Recv == nil {
			if note(fn.Name.Name, fn); strings.HasPrefix(fn.Name.Name, "Test") && fn.Name.Name != "TestMain" && fn.Body != nil && slices.Contains(namesIn(fn.Type), "T") {
				f.tests[fn.Name.Name] = fn
			}
		} else if spec, ok := node.(*ast.TypeSpec); ok {
			note(spec.Name.Name, spec)
		}
	}
}

// Of returns the cases of one test.
func (f *Folder) Of(test string) []toolchain.Case {
	return slices.DeleteFunc(slices.Clone(f.all()), func(c toolchain.Case) bool { return !slices.Contains(c.Tests, test) })
}

// In returns the cases that one file declares. Each comes before those within it.
func (f *Folder) In(path string) (found []toolchain.Case) {
	file := f.files[path]
	if file == nil {
		return nil
	}
	for _, decl := range file.Decls {
		switch fn, ok := decl.(*ast.FuncDecl); {
		case ok && f.tests[fn.Name.Name] == fn:
			found = append(found, f.subtests(fn.Body, fn.Name.Name, "")...)
		case ok && fn.Recv.NumFields() == 1 && strings.HasPrefix(fn.Name.Name, "Test"):
			found = append(found, f.method(fn))
		default:
			found = append(found, f.specs(decl, "")...)
		}
	}
	return slices.DeleteFunc(found, func(c toolchain.Case) bool { return c.Tests == nil })
}

func (f *Folder) newCase(node ast.Node, name string, tests []string, part toolchain.Part) toolchain.Case {
	start := f.fset.PositionFor(node.Pos(), false)
	// Package testing writes a space in a name as an underscore.
	return toolchain.Case{Name: strings.ReplaceAll(name, " ", "_"), File: start.Filename, Line: start.Line, End: f.fset.PositionFor(node.End(), false).Line, Tests: tests, Part: part}
}

// method is a first-level subtest, unless a test runs its suite within a subtest. Then only testify can choose it.
func (f *Folder) method(fn *ast.FuncDecl) toolchain.Case {
	name := fn.Name.Name
	tests, reached := f.testsThatName(namesIn(fn.Recv.List[0].Type)[0])
	for _, test := range tests {
		for node := range ast.Preorder(f.tests[test]) {
			if _, body := subtestCall(node); body != nil && slices.ContainsFunc(namesIn(body), func(name string) bool { return reached[name] }) && f.namedBy["suite"] != nil {
				return f.newCase(fn, name, tests, toolchain.Part{Args: []string{MethodFlag + "^" + name + "$"}})
			}
		}
	}
	return f.newCase(fn, name, tests, toolchain.Part{Subtests: []string{name}})
}

// testsThatName returns the tests that come to a name, directly or through the folder's functions and types, and all those on the way.
func (f *Folder) testsThatName(name string) (tests []string, reached map[string]bool) {
	reached = map[string]bool{name: true}
	for wanted := []string{name}; len(wanted) > 0; wanted = wanted[1:] {
		for _, by := range f.namedBy[wanted[0]] {
			if reached[by] {
				continue
			}
			if reached[by], wanted = true, append(wanted, by); f.tests[by] != nil {
				tests = append(tests, by)
			}
		}
	}
	slices.Sort(tests)
	return tests, reached
}

func namesIn(node ast.Node) (names []string) {
	for inner := range ast.Preorder(node) {
		if name, ok := inner.(*ast.Ident); ok {
			names = append(names, name.Name)
		}
	}
	return names
}
