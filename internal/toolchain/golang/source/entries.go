package source

import (
	"go/ast"
	"go/doc"
	"go/token"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The kinds of entry. Each is how the names of its functions begin.
const (
	MainKind      = "TestMain"
	TestKind      = "Test"
	BenchmarkKind = "Benchmark"
	FuzzKind      = "Fuzz"
	ExampleKind   = "Example"
)

// Entry is a function that the main of a test binary names.
type Entry struct {
	Kind, Name string
	// Output is what an Example must print, in any order of lines if it is Unordered.
	Output    string
	Unordered bool
	// Doubtful says that its signature is not the usual one, so the go command may refuse it.
	Doubtful bool

	start, end token.Pos
}

// entries lists those of a test file as the go command does: the Examples come last.
func entries(file *ast.File) []Entry {
	var all []Entry
	examples := map[string]*ast.FuncDecl{}
	for _, decl := range file.Decls {
		fn, ok := decl.(*ast.FuncDecl)
		if !ok || fn.Recv != nil {
			continue
		}
		e := Entry{Name: fn.Name.Name, start: fn.Pos(), end: fn.End()}
		qualifier, takes := parameter(fn)
		switch {
		case e.Name == MainKind && takes != "T":
			e.Kind, e.Doubtful = MainKind, takes != "M"
		case named(e.Name, TestKind):
			e.Kind, e.Doubtful = TestKind, takes != "T"
		case named(e.Name, BenchmarkKind):
			e.Kind, e.Doubtful = BenchmarkKind, takes != "B"
		case named(e.Name, FuzzKind):
			e.Kind, e.Doubtful = FuzzKind, takes != "F"
		default:
			if strings.HasPrefix(e.Name, ExampleKind) {
				examples[e.Name] = fn
			}
			continue
		}
		e.Doubtful = e.Doubtful || fn.Type.Results.NumFields()+fn.Type.TypeParams.NumFields() > 0 || !namesTesting(file, qualifier)
		all = append(all, e)
	}
	if len(examples) == 0 {
		return all
	}
	documented := doc.Examples(file)
	slices.SortFunc(documented, func(a, b *doc.Example) int { return a.Order - b.Order })
	for _, example := range documented {
		if fn := examples[ExampleKind+example.Name]; fn != nil && (example.Output != "" || example.EmptyOutput) {
			all = append(all, Entry{
				Kind: ExampleKind, Name: fn.Name.Name, Output: example.Output, Unordered: example.Unordered,
				Doubtful: fn.Type.Results.NumFields()+fn.Type.TypeParams.NumFields() > 0, start: fn.Pos(), end: fn.End(),
			})
		}
	}
	return all
}

// named follows the go command: no lower-case letter may follow the prefix.
func named(name, prefix string) bool {
	rest, ok := strings.CutPrefix(name, prefix)
	next, _ := utf8.DecodeRuneInString(rest)
	return ok && !unicode.IsLower(next)
}

// parameter returns q and T for a function that takes only a *q.T. Without a q, it is ".".
func parameter(fn *ast.FuncDecl) (qualifier, name string) {
	if fn.Type.Params.NumFields() != 1 {
		return "", ""
	}
	pointer, ok := fn.Type.Params.List[0].Type.(*ast.StarExpr)
	if !ok {
		return "", ""
	}
	switch x := pointer.X.(type) {
	case *ast.Ident:
		return ".", x.Name
	case *ast.SelectorExpr:
		return baseName(x.X), x.Sel.Name
	}
	return "", ""
}

// namesTesting reports whether a file imports package testing under that name.
func namesTesting(file *ast.File, name string) bool {
	return slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool {
		return spec.Path.Value == `"testing"` && (spec.Name == nil && name == "testing" || spec.Name != nil && spec.Name.Name == name)
	})
}

// Is reports whether the entry is a function that package testing runs as a test.
func (f *Func) Is(e Entry) bool { return f.receiver == "" && f.name == e.Name && e.Kind != MainKind }
