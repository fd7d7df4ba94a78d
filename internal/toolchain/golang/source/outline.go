// Package source is the graph's Go reader. It turns the packages that a test
// binary links into named nodes (function bodies, declarations, start-up) with
// digests and uses edges. Names are resolved without type checking, always
// erring towards one edge too many.
package source

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/cas"
)

// Outline is what planning needs of a file.
type Outline struct {
	// Header covers all in the file that can change the answer of `go list`.
	Header cas.Digest
	// Tests are in the order in which a test binary runs them, kind by kind.
	Tests []Test
	// Main is where the file declares TestMain, if it does.
	Main Test
}

// Test is a top-level test, a fuzz target or an Example with an output comment.
type Test struct {
	Name      string
	Line, End int
}

// ReadOutline reads as much of a file with syntax errors as it can.
func ReadOutline(name string, src []byte) Outline {
	if !strings.HasSuffix(name, "_test.go") {
		fset := token.NewFileSet()
		file, _ := parser.ParseFile(fset, name, src, parseMode|parser.ImportsOnly)
		return Outline{Header: header(fset, file, src)}
	}
	fset, file, err := parse(name, src)
	outline := Outline{Header: header(fset, file, src)}
	if err != nil {
		// The parser can lose its way after an error, in a file that the compiler accepts.
		if otherSet, other, err := parse(name, testsAlone(src)); err == nil {
			fset, file = otherSet, other
		}
	}
	outline.Tests, outline.Main = tests(fset, file)
	return outline
}

func header(fset *token.FileSet, file *ast.File, src []byte) cas.Digest {
	if !file.Package.IsValid() {
		return cas.Sum(src)
	}
	positions, parts := fset.File(file.Package), []string{file.Name.Name}
	for _, spec := range file.Imports {
		parts = append(parts, spec.Path.Value)
		if path, _ := strconv.Unquote(spec.Path.Value); path == "C" {
			// The preamble's #cgo lines are part of the answer.
			parts = append(parts, string(src[:positions.Offset(spec.End())]))
		}
	}
	// Whether a constraint counts depends on the comments and blank lines around it.
	top := src[:positions.Offset(file.Package)]
	if bytes.Contains(top, []byte("go:")) || bytes.Contains(top, []byte("+build")) {
		parts = append(parts, string(top))
	}
	if bytes.Contains(src, []byte("//go:embed")) {
		// It counts only as a comment of its own. Some releases also want it first on its line.
		for _, d := range scan(src).directives {
			if strings.HasPrefix(d.text, "//go:embed") {
				parts = append(parts, string(src[bytes.LastIndexByte(src[:d.offset], '\n')+1:d.offset]), d.text)
			}
		}
	}
	return cas.Join(parts...)
}

func tests(fset *token.FileSet, file *ast.File) (found []Test, main Test) {
	all := entries(file)
	slices.SortStableFunc(all, func(a, b Entry) int { return int(a.start - b.start) })
	for _, e := range all {
		// Lines are those of the file as saved, whatever //line says.
		switch test := (Test{e.Name, fset.PositionFor(e.start, false).Line, fset.PositionFor(e.end, false).Line}); e.Kind {
		case MainKind:
			main = test
		case TestKind, FuzzKind, ExampleKind:
			found = append(found, test)
		}
	}
	return found, main
}
