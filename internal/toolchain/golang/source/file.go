package source

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/token"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/methods"
)

// File is the summary of one Go file. It is immutable and keeps no syntax tree.
type File struct {
	// Src is the text that was summarised.
	Src []byte
	// Funcs lists the functions and methods in order.
	Funcs []*Func
	// Starts holds the offset of each top-level declaration.
	Starts []int
	// Entries lists what a test binary's main names in it.
	Entries []Entry
	// Linknames holds the import path of each go:linkname's other end, or ""
	// where the directive names none.
	Linknames []string
	// Declarations covers all its tokens outside function bodies.
	Declarations cas.Digest
	// Outward adds all else that can decide whether an importer compiles and passes vet.
	Outward cas.Digest
	// Abstract says that it has an interface with a variadic method. An assignment
	// in any body of the package can then tell vet that the method prints.
	Abstract bool
	// MindsSizes says that it has a channel or an array that a type from elsewhere can make too large.
	// SharesSizes says that importers can come to use such an array, or such a channel in generic code.
	MindsSizes, SharesSizes bool

	name      string
	goVersion string
	imports   []importSpec
	decls     []*decl
	// required holds the methods of its interfaces.
	required     []string
	listsMethods bool
}

type importSpec struct{ name, path string }

// part is a piece of a file: its tokens' digest and what it mentions.
type part struct {
	tokens cas.Digest
	mentions
	file *File
}

// Func is a function or a method.
type Func struct {
	// Brace is the offset just past the body's opening brace, or 0 without one.
	Brace int
	// Generic says that importers compile its body.
	Generic bool

	name, receiver  string
	whole, outwards part // the declaration, and its signature alone
	lines           cas.Digest
}

// key names the function within its package.
func (f *Func) key() string {
	if f.receiver != "" {
		return f.receiver + "." + f.name
	}
	return f.name
}

// decl is one package-level constant, variable or type.
type decl struct {
	kind token.Token
	name string
	part
	// aliasOf is the type that an alias names, pointers aside.
	aliasOf string
	// terms are those of an untyped constant that is a sum of literals and names.
	terms []string
	// value is nil for a variable without an initialiser.
	value  *initialiser
	embeds []string
	lines  cas.Digest
}

// Parse summarises a file. name is its base name.
func Parse(name string, src []byte) (*File, error) {
	fset, tree, err := parse(name, src)
	if err != nil {
		return nil, err
	}
	r := reader{
		file:      &File{Src: src, name: name, goVersion: tree.GoVersion},
		positions: fset.File(tree.Package), tokens: scan(src),
	}
	if strings.HasSuffix(name, "_test.go") {
		r.file.Entries = entries(tree)
	}
	for _, spec := range tree.Imports {
		imported := importSpec{}
		imported.path, _ = strconv.Unquote(spec.Path.Value)
		if spec.Name != nil {
			imported.name = spec.Name.Name
		}
		r.file.imports = append(r.file.imports, imported)
	}
	after := tree.Name.End()
	declarations := []string{tree.Name.Name, tree.GoVersion}
	for _, d := range tree.Decls {
		switch d := d.(type) {
		case *ast.FuncDecl:
			r.function(d, after)
			declarations = append(declarations, string(r.tokens.between(r.positions.Offset(d.Pos()), r.positions.Offset(d.Type.End()))))
		case *ast.GenDecl:
			r.group(d, after)
			declarations = append(declarations, r.text(d))
		}
		after, r.file.Starts = d.End(), append(r.file.Starts, r.positions.Offset(d.Pos()))
	}
	r.file.Declarations = cas.Join(declarations...)
	r.outward(tree)
	r.sizes(tree)
	r.file.Linknames, r.file.listsMethods = Linknames(src), methods.Lists(src)
	return r.file, nil
}

// Linknames returns File.Linknames without parsing the file.
func Linknames(src []byte) (paths []string) {
	if !bytes.Contains(src, []byte("//go:linkname")) {
		return nil
	}
	for _, d := range scan(src).directives {
		if fields := strings.Fields(d.text); fields[0] == "//go:linkname" {
			paths = append(paths, symbolPackage(fields[len(fields)-1]))
		}
	}
	return paths
}

// symbolPackage returns the import path in a linker symbol such as a/b%2ec.F.
func symbolPackage(symbol string) string {
	dir, last := path.Split(symbol)
	last, _, found := strings.Cut(last, ".")
	if unescaped, err := url.PathUnescape(dir + last); found && err == nil {
		return unescaped
	}
	return ""
}

type reader struct {
	file      *File
	positions *token.File
	tokens    *tokens
}

func (r *reader) text(node ast.Node) string {
	return string(r.tokens.between(r.positions.Offset(node.Pos()), r.positions.Offset(node.End())))
}

func (r *reader) directives(start, end token.Pos) []string {
	return r.tokens.directivesBetween(r.positions.Offset(start), r.positions.Offset(end))
}

// lines covers every position that the runtime can report for a node.
func (r *reader) lines(node ast.Node) cas.Digest {
	start := r.positions.Position(node.Pos())
	return cas.Join(start.Filename, strconv.Itoa(start.Line), string(r.file.Src[start.Offset:r.positions.Offset(node.End())]))
}

func (r *reader) part(texts []string, nodes ...ast.Node) part {
	return part{tokens: cas.Join(texts...), mentions: mentionsOf(nodes...), file: r.file}
}

func (r *reader) function(d *ast.FuncDecl, after token.Pos) {
	fn := &Func{Generic: isGeneric(d), name: d.Name.Name, lines: r.lines(d)}
	nodes := []ast.Node{d.Type}
	signature := []string{fn.name}
	if d.Recv != nil && len(d.Recv.List) > 0 {
		fn.receiver = baseName(d.Recv.List[0].Type)
		nodes = append(nodes, d.Recv)
	}
	// The names of parameters are the body's own affair.
	for _, list := range []*ast.FieldList{d.Recv, d.Type.Params, d.Type.Results} {
		if signature = append(signature, "("); list != nil {
			for _, field := range list.List {
				signature = append(signature, slices.Repeat([]string{r.text(field.Type)}, max(len(field.Names), 1))...)
			}
		}
	}
	if d.Type.TypeParams != nil {
		signature = append(signature, r.text(d.Type.TypeParams))
	}
	directives := r.directives(after, d.End())
	fn.outwards = r.part(append(signature, directives...), d.Type)

	if d.Body != nil {
		fn.Brace = r.positions.Offset(d.Body.Lbrace) + 1
		nodes = append(nodes, d.Body)
	}
	fn.whole = r.part(append([]string{r.text(d), r.expectedOutput(fn)}, directives...), nodes...)
	r.file.Funcs = append(r.file.Funcs, fn)
}

// expectedOutput is what a function must print if it is an Example, and how.
func (r *reader) expectedOutput(fn *Func) string {
	if fn.receiver == "" && strings.HasPrefix(fn.name, ExampleKind) {
		if i := slices.IndexFunc(r.file.Entries, func(e Entry) bool { return e.Name == fn.name }); i >= 0 {
			return strconv.FormatBool(r.file.Entries[i].Unordered) + r.file.Entries[i].Output
		}
	}
	return ""
}

// baseName returns T for T, *T and T[K].
func baseName(expr ast.Expr) string {
	switch x := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return x.Name
	case *ast.StarExpr:
		return baseName(x.X)
	case *ast.IndexExpr:
		return baseName(x.X)
	case *ast.IndexListExpr:
		return baseName(x.X)
	}
	return ""
}

func (r *reader) group(d *ast.GenDecl, after token.Pos) {
	var repeated *ast.ValueSpec // the spec whose values a constant without any takes
	for index, spec := range d.Specs {
		directives := r.directives(after, spec.End())
		after = spec.End()
		switch s := spec.(type) {
		case *ast.TypeSpec:
			t := &decl{kind: token.TYPE, name: s.Name.Name, part: r.part(append(directives, r.text(s)), s)}
			if s.Assign.IsValid() {
				t.aliasOf = baseName(s.Type)
			}
			r.file.decls = append(r.file.decls, t)
		case *ast.ValueSpec:
			if d.Tok == token.VAR {
				r.variables(s, directives)
				continue
			}
			if len(s.Values) > 0 || repeated == nil {
				repeated = s
			}
			for i, name := range s.Names {
				texts, nodes := r.value(repeated, i)
				c := &decl{kind: token.CONST, name: name.Name, part: r.part(texts, nodes...)}
				if repeated.Type == nil && len(nodes) == 1 {
					c.terms = termsOf(nodes[0].(ast.Expr))
				}
				if has(c.names, "iota") {
					c.tokens = cas.Join(append(texts, strconv.Itoa(index))...)
				}
				r.file.decls = append(r.file.decls, c)
			}
		}
	}
}

// value returns the type and the value of a spec's i-th name.
func (r *reader) value(s *ast.ValueSpec, i int) (texts []string, nodes []ast.Node) {
	texts = []string{"", ""}
	if s.Type != nil {
		texts[0], nodes = r.text(s.Type), append(nodes, s.Type)
	}
	if len(s.Values) > 0 {
		value := s.Values[min(i, len(s.Values)-1)]
		texts[1], nodes = r.text(value), append(nodes, value)
	}
	if len(s.Values) > 0 && len(s.Values) != len(s.Names) {
		texts = append(texts, fmt.Sprint(i, s.Names))
	}
	return texts, nodes
}

func (r *reader) variables(s *ast.ValueSpec, directives []string) {
	for i, name := range s.Names {
		texts, nodes := r.value(s, i)
		v := &decl{kind: token.VAR, name: name.Name, part: r.part(append(texts, directives...), nodes...)}
		if len(s.Values) > 0 {
			v.value, v.lines = readInitialiser(s.Values[min(i, len(s.Values)-1)]), r.lines(s)
		}
		for _, d := range directives {
			if patterns, ok := strings.CutPrefix(d, "//go:embed"); ok {
				v.embeds = append(v.embeds, strings.Fields(patterns)...)
			}
		}
		r.file.decls = append(r.file.decls, v)
	}
}
