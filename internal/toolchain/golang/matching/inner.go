package matching

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// ginkgoNode matches the functions that declare a spec or a container of specs.
var ginkgoNode = adapter.Pattern(`^[FPX]?(Describe|DescribeTable|DescribeTableSubtree|Context|When|It|Specify|Entry)$`)

// withInner turns a target in a test file into one for the suite methods or Ginkgo specs that it
// names. Those have no test of their own, so it looks in the folder for the tests that run them.
func withInner(t toolchain.Target) toolchain.Target {
	if !strings.HasSuffix(t.File, "_test.go") {
		return t
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, t.File, nil, parser.SkipObjectResolution)
	if err != nil {
		return t // The build says what is wrong.
	}
	holds := func(node ast.Node) bool {
		return t.Line == 0 || fset.Position(node.Pos()).Line <= t.Line && t.Line <= fset.Position(node.End()).Line
	}
	var (
		part    toolchain.Part
		through []string
	)
	for _, decl := range slices.DeleteFunc(slices.Clone(file.Decls), func(d ast.Decl) bool { return !holds(d) }) {
		fn, ok := decl.(*ast.FuncDecl)
		switch {
		case ok && fn.Recv == nil && testName().MatchString(fn.Name.Name):
			return t
		case ok && fn.Recv.NumFields() == 1 && strings.HasPrefix(fn.Name.Name, "Test"):
			part.Subtests, through = append(part.Subtests, fn.Name.Name), append(through, namesIn(fn.Recv.List[0].Type)[0])
		default:
			if spec := innermostSpec(decl, holds); spec != nil {
				focus := "-ginkgo.focus-file=/" + regexp.QuoteMeta(filepath.Base(t.File)) + "$"
				if t.Line > 0 {
					focus += ":" + strconv.Itoa(fset.Position(spec.Lparen).Line)
				}
				part.Args, through = []string{focus}, append(through, "RunSpecs")
			}
		}
	}
	if tests := testsThatName(t.Dir, through); tests != nil {
		t.File, t.Line, t.Test, t.OtherTests, t.Part = "", 0, tests[0], tests[1:], part
	}
	return t
}

func innermostSpec(decl ast.Decl, holds func(ast.Node) bool) (spec *ast.CallExpr) {
	ast.Inspect(decl, func(node ast.Node) bool {
		if call, ok := node.(*ast.CallExpr); ok && holds(call) {
			if names := namesIn(call.Fun); 0 < len(names) && len(names) <= 2 && ginkgoNode().MatchString(names[len(names)-1]) {
				spec = call
			}
		}
		return true
	})
	return spec
}

func namesIn(node ast.Node) (names []string) {
	for inner := range ast.Preorder(node) {
		if name, ok := inner.(*ast.Ident); ok {
			names = append(names, name.Name)
		}
	}
	return names
}

// testsThatName returns the tests in a folder that come to one of some names, directly or
// through the functions and types of its test files.
func testsThatName(dir string, wanted []string) (tests []string) {
	if wanted == nil {
		return nil
	}
	namedBy := map[string][]string{}
	note := func(name string, node ast.Node) {
		for _, mentioned := range namesIn(node) {
			namedBy[mentioned] = append(namedBy[mentioned], name)
		}
	}
	entries, _ := os.ReadDir(dir) // Then no test is found.
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, entry.Name()), nil, parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		for node := range ast.Preorder(file) {
			if fn, ok := node.(*ast.FuncDecl); ok && fn.Recv == nil {
				note(fn.Name.Name, fn)
			} else if spec, ok := node.(*ast.TypeSpec); ok {
				note(spec.Name.Name, spec)
			}
		}
	}
	reached := map[string]bool{}
	for i := 0; i < len(wanted); i++ {
		for _, name := range namedBy[wanted[i]] {
			if !reached[name] {
				reached[name], wanted = true, append(wanted, name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(reached)) {
		if strings.HasPrefix(name, "Test") && slices.Contains(namedBy["testing"], name) {
			tests = append(tests, name)
		}
	}
	return tests
}
