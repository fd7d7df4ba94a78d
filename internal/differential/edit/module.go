package edit

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/assay-build/assay/internal/differential/tree"
)

// module is a tree during one draw.
type module struct {
	tree    tree.Tree
	random  *rand.Rand
	reached Lines
	// names lists the tree's Sources.
	names  []string
	parsed map[string]*file
}

func newModule(t tree.Tree, random *rand.Rand, reached Lines) *module {
	m := &module{tree: t, random: random, reached: reached, names: Sources(t), parsed: map[string]*file{}}
	// One draw in ten may land in code that no test runs.
	if random.IntN(10) == 0 {
		m.reached = nil
	}
	return m
}

// Sources lists the Go files that `go test` compiles on this machine when it is
// given every package.
func Sources(t tree.Tree) []string {
	target := build.Default
	target.JoinPath = path.Join
	target.OpenFile = func(name string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(t.Text(name))), nil
	}
	var names []string
	for _, name := range t.Files() {
		if path.Ext(name) != ".go" || !builds(t, path.Dir(name)) {
			continue
		}
		if match, err := target.MatchFile(path.Split(name)); match && err == nil {
			names = append(names, name)
		}
	}
	return names
}

// builds reports whether a folder is a package of the module or of its go.work.
func builds(t tree.Tree, dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		base := path.Base(dir)
		foreign := t.Has(dir+"/go.mod") && !slices.Contains(strings.Fields(t.Text("go.work")), "./"+dir)
		if base == "testdata" || base == "vendor" || base[0] == '.' || base[0] == '_' || foreign {
			return false
		}
	}
	return true
}

// path is the import path of the root folder.
func (m *module) path() string { return modfile.ModulePath([]byte(m.tree.Text("go.mod"))) }

// weight favours larger files, up to a point, and code over its tests.
func (m *module) weight(name string) int {
	size := min(len(m.tree.Text(name)), 20_000) + 500
	if isTest(name) {
		return size / 4
	}
	return size
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.go") }

// file is a parsed Go file of a module.
type file struct {
	*module
	name, text string
	syntax     *ast.File
}

// parse returns nil for a file with a syntax error.
func (m *module) parse(name string) *file {
	f, known := m.parsed[name]
	if !known {
		text := m.tree.Text(name)
		if syntax, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ParseComments|parser.SkipObjectResolution); err == nil {
			f = &file{m, name, text, syntax}
		}
		m.parsed[name] = f
	}
	return f
}

// siblings returns the files of f's package, f among them.
func (f *file) siblings() []*file {
	var files []*file
	for _, name := range f.names {
		if path.Dir(name) != path.Dir(f.name) {
			continue
		}
		if other := f.parse(name); other != nil && other.syntax.Name.Name == f.syntax.Name.Name {
			files = append(files, other)
		}
	}
	return files
}

// nowhere is the offset of a choice that changes some other file.
const nowhere = -1

func (f *file) offset(pos token.Pos) int { return int(pos - f.syntax.FileStart) }

func (f *file) source(n ast.Node) string { return f.text[f.offset(n.Pos()):f.offset(n.End())] }

func (f *file) place(offset int) string {
	if offset == nowhere {
		return "data"
	}
	return fmt.Sprintf("%s:%d", f.name, 1+strings.Count(f.text[:offset], "\n"))
}

// splice offers to put text between two positions.
func (f *file) splice(from, to token.Pos, text string) choice {
	start, end := f.offset(from), f.offset(to)
	return choice{offset: start, what: fmt.Sprintf("`%s` to `%s`", brief(f.text[start:end]), brief(text)), apply: func() tree.Tree {
		return f.tree.With(f.name, f.text[:start]+text+f.text[end:])
	}}
}

func (f *file) replace(n ast.Node, text string) choice { return f.splice(n.Pos(), n.End(), text) }

// swap offers to exchange two nodes, of which a comes first.
func (f *file) swap(a, b ast.Node) choice {
	return f.splice(a.Pos(), b.End(), f.source(b)+f.text[f.offset(a.End()):f.offset(b.Pos())]+f.source(a))
}

// extend offers to add declarations at the end of the file, where no line moves.
func (f *file) extend(about ast.Node, code string) choice {
	return choice{offset: f.offset(about.Pos()), what: "append `" + brief(code) + "`", apply: func() tree.Tree {
		return f.tree.With(f.name, f.text+"\n"+code+"\n")
	}}
}

// beside offers to add a file to f's package, first or last in its order.
func (f *file) beside(about ast.Node, code string) choice {
	name := pick(f.random, "a_", "z_") + f.fresh()
	if isTest(f.name) {
		name += "_test"
	}
	return choice{offset: f.offset(about.Pos()), what: "add a file with `" + brief(code) + "`", apply: func() tree.Tree {
		return f.tree.With(path.Join(path.Dir(f.name), name+".go"), "package "+f.syntax.Name.Name+"\n\n"+code+"\n")
	}}
}

// fresh returns an identifier that stacked edits are unlikely to have used.
func (m *module) fresh() string { return fmt.Sprintf("edit%05d", m.random.IntN(100_000)) }

func brief(code string) string {
	const limit = 70
	words := []rune(strings.Join(strings.Fields(code), " "))
	if len(words) > limit {
		return string(words[:limit]) + "…"
	}
	return string(words)
}

// each collects the choices that find offers for every N under root.
func each[N ast.Node](root ast.Node, find func(N) []choice) []choice {
	var choices []choice
	for node := range ast.Preorder(root) {
		if n, ok := node.(N); ok {
			choices = append(choices, find(n)...)
		}
	}
	return choices
}

// specs returns the file's top-level specifications of one keyword.
func specs[S ast.Spec](f *file, keyword token.Token) []S {
	var found []S
	for _, d := range f.syntax.Decls {
		if group, ok := d.(*ast.GenDecl); ok && group.Tok == keyword {
			for _, s := range group.Specs {
				found = append(found, s.(S))
			}
		}
	}
	return found
}

func (f *file) functions() []*ast.FuncDecl {
	var found []*ast.FuncDecl
	for _, d := range f.syntax.Decls {
		if function, ok := d.(*ast.FuncDecl); ok && function.Body != nil {
			found = append(found, function)
		}
	}
	return found
}
