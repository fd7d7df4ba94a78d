// Package condition rewrites a test file so that a condition which fails a test notes the values
// of its parts. Each call is still made once and in its turn, and a pass does no more work. No line
// moves. It knows no types, so it leaves alone whatever it is not sure of.
package condition

import (
	"bytes"
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
)

// edit replaces the text from one offset to another.
type edit struct {
	from, to int
	text     string
}

// rewriter holds one file.
type rewriter struct {
	name    string
	src     []byte
	file    *token.File
	testify bool
	exposed map[string]bool
	edits   []edit
}

// Rewrite returns a file's text, in which `if a && b { t.Fatal() }` has become, on the same lines,
// a block that evaluates each operand, calls _assayNote if the test is to fail, and ends in the if.
func Rewrite(name string, src []byte) []byte {
	// A noted variable lives longer, which a test of garbage collection could see.
	for _, unsure := range []string{"//line ", `"C"`, `"weak"`, "runtime.GC", "SetFinalizer", "AddCleanup"} {
		if bytes.Contains(src, []byte(unsure)) {
			return src
		}
	}
	fset := token.NewFileSet()
	tree, err := parser.ParseFile(fset, name, src, 0)
	if err != nil {
		return src
	}
	r := &rewriter{name: name, src: src, file: fset.File(tree.Pos()), testify: bytes.Contains(src, []byte("/testify/")), exposed: exposedIn(tree)}
	for node := range ast.Preorder(tree) {
		switch node := node.(type) {
		case *ast.IfStmt:
			r.guard(node)
		case *ast.BlockStmt:
			r.assertions(node.List)
		case *ast.CaseClause:
			r.assertions(node.Body)
		}
	}
	slices.SortStableFunc(r.edits, func(a, b edit) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	text, done := make([]byte, 0, 2*len(src)), 0
	for _, e := range r.edits {
		text, done = append(append(text, src[done:e.from]...), e.text...), e.to
	}
	return append(text, src[done:]...)
}

func (r *rewriter) between(from, to token.Pos) string {
	return string(r.src[r.file.Offset(from):r.file.Offset(to)])
}

func (r *rewriter) text(node ast.Node) string { return r.between(node.Pos(), node.End()) }

func (r *rewriter) replace(from, to token.Pos, text string) {
	r.edits = append(r.edits, edit{r.file.Offset(from), r.file.Offset(to), text})
}

// guard rewrites an if whose body fails the test.
func (r *rewriter) guard(s *ast.IfStmt) {
	for _, inner := range s.Body.List {
		call, method := methodCall(inner)
		if call == nil || !slices.Contains([]string{"Error", "Errorf", "Fatal", "Fatalf"}, method.Sel.Name) || !r.isTester(method.X) {
			continue
		}
		// The message of a plain check for an error has that error already.
		if r.text(s.Cond) == "err != nil" && strings.Contains(r.text(call), "err)") {
			return
		}
		if steps, ok := r.evaluate(s.Cond, true, r.text(method.X), call); ok {
			r.replace(s.If, s.If+token.Pos(len("if")), "{")
			r.replace(s.Cond.Pos(), s.Cond.End(), steps+"if "+result)
			r.replace(s.End(), s.End(), "}")
		}
		return
	}
}

// assertions rewrites testify's True and False.
func (r *rewriter) assertions(list []ast.Stmt) {
	for _, s := range list {
		call, method := methodCall(s)
		if call == nil || len(call.Args) == 0 || call.Ellipsis.IsValid() {
			continue
		}
		name, tester, cond := strings.TrimSuffix(method.Sel.Name, "f"), "nil", call.Args[0]
		if name != "True" && name != "False" || !r.isGetter(method.X) {
			continue
		}
		if owner, ok := method.X.(*ast.Ident); ok && owner.Obj == nil {
			if !r.testify || len(call.Args) < 2 || !r.isTester(cond) {
				continue
			}
			tester, cond = r.text(cond), call.Args[1]
		} else if !r.testify && !isBoolean(cond) {
			continue
		}
		// A call among the later arguments may come before a variable of the condition is read.
		later := call.Args[slices.Index(call.Args, cond)+1:]
		if strings.Contains(r.between(call.Pos(), cond.End()), "\n") || slices.ContainsFunc(later, hasCall) {
			continue
		}
		if steps, ok := r.evaluate(cond, name == "False", tester, call); ok {
			r.replace(s.Pos(), s.Pos(), "{"+steps)
			r.replace(cond.Pos(), cond.End(), result+"==(0==0)")
			r.replace(s.End(), s.End(), "}")
		}
	}
}

// methodCall returns nil unless a statement is just a call of the form x.F().
func methodCall(s ast.Stmt) (*ast.CallExpr, *ast.SelectorExpr) {
	if statement, ok := s.(*ast.ExprStmt); ok {
		if call, ok := statement.X.(*ast.CallExpr); ok {
			if method, ok := call.Fun.(*ast.SelectorExpr); ok {
				return call, method
			}
		}
	}
	return nil, nil
}

// isTester reports whether an expression is a parameter of one of testing's types, or a suite's T().
func (r *rewriter) isTester(e ast.Expr) bool {
	if name, ok := e.(*ast.Ident); ok && name.Obj != nil {
		field, ok := name.Obj.Decl.(*ast.Field)
		return ok && slices.Contains([]string{"*testing.T", "testing.TB"}, r.text(field.Type))
	}
	return r.isGetter(e) && strings.HasSuffix(r.text(e), ".T()")
}

// isGetter reports whether an expression is a name, or one with a suite's T(), Require() or Assert(), which have no effect.
func (r *rewriter) isGetter(e ast.Expr) bool {
	name, method, _ := strings.Cut(r.text(e), ".")
	return token.IsIdentifier(name) && slices.Contains([]string{"", "T()", "Require()", "Assert()"}, method)
}

func isBoolean(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.BinaryExpr:
		return e.Op.Precedence() <= token.EQL.Precedence()
	case *ast.UnaryExpr:
		return e.Op == token.NOT
	}
	return false
}
