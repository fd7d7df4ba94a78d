// Package source is the graph's Go reader. It turns the packages that a test
// binary links into named nodes (function bodies, declarations, start-up) with
// digests and uses edges. Names are resolved without type checking, always
// erring towards one edge too many.
package source

import (
	"bytes"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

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
	examples := exampleOutputs(file)
	for _, decl := range file.Decls {
		fn, ok := decl.(*ast.FuncDecl)
		if !ok || fn.Recv != nil {
			continue
		}
		name := fn.Name.Name
		_, isExample := examples[name]
		// Lines are those of the file as saved, whatever //line says.
		switch test := (Test{name, fset.PositionFor(fn.Pos(), false).Line, fset.PositionFor(fn.End(), false).Line}); {
		case name == "TestMain" && !takes(fn, "T"):
			main = test
		case isExample, named(name, "Test"), named(name, "Fuzz"):
			found = append(found, test)
		}
	}
	return found, main
}

// exampleOutputs maps each Example that runs to what it must print.
func exampleOutputs(file *ast.File) map[string]string {
	if !slices.ContainsFunc(file.Decls, func(d ast.Decl) bool {
		fn, ok := d.(*ast.FuncDecl)
		return ok && strings.HasPrefix(fn.Name.Name, "Example")
	}) {
		return nil
	}
	outputs := map[string]string{}
	for _, example := range doc.Examples(file) {
		if example.Output != "" || example.EmptyOutput {
			outputs["Example"+example.Name] = strconv.FormatBool(example.Unordered) + example.Output
		}
	}
	return outputs
}

// named follows the go command: no lower-case letter may follow the prefix.
func named(name, prefix string) bool {
	rest, ok := strings.CutPrefix(name, prefix)
	next, _ := utf8.DecodeRuneInString(rest)
	return ok && !unicode.IsLower(next)
}

func takes(fn *ast.FuncDecl, typeName string) bool {
	if fn.Type.Params.NumFields() != 1 {
		return false
	}
	pointer, ok := fn.Type.Params.List[0].Type.(*ast.StarExpr)
	if !ok {
		return false
	}
	switch x := pointer.X.(type) {
	case *ast.Ident:
		return x.Name == typeName
	case *ast.SelectorExpr:
		return x.Sel.Name == typeName
	}
	return false
}
