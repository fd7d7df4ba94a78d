package condition

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// operand is an expression without && and || at its top, taken apart.
type operand struct {
	r *rewriter
	// parts are those whose values are noted, from left to right. The calls among them are made ahead
	// of the rest, into variables. The others only read variables, and are read again for the note.
	parts, calls []ast.Expr
	// ordered says that something has been passed whose value a later call could change, if that went first.
	ordered bool
	// unsure says that no call may be moved.
	unsure bool
}

func (r *rewriter) split(x ast.Expr) *operand {
	o := &operand{r: r, unsure: strings.Contains(r.text(x), "\n")}
	if o.visit(x); o.unsure {
		o.parts, o.calls = slices.DeleteFunc(o.parts, func(part ast.Expr) bool { return slices.Contains(o.calls, part) }), nil
	}
	return o
}

func (o *operand) visit(x ast.Expr) {
	if isRead(x) {
		o.show(x)
		o.ordered = o.ordered || strings.Contains(o.r.text(x), "[") // The compiler reads a map in its turn among the calls.
		return
	}
	switch x := x.(type) {
	case *ast.BasicLit, *ast.Ident:
	case *ast.ParenExpr:
		o.visit(x.X)
	case *ast.SelectorExpr:
		o.visit(x.X)
	case *ast.BinaryExpr:
		if o.visit(x.X); x.Op == token.LAND || x.Op == token.LOR {
			o.ordered = true // The right side may not be evaluated.
		} else {
			o.visit(x.Y)
		}
	case *ast.UnaryExpr:
		if x.Op == token.ARROW || x.Op == token.AND {
			o.ordered = true
		} else {
			o.visit(x.X)
		}
	case *ast.CallExpr:
		o.call(x)
	default:
		o.ordered = true
	}
}

func (o *operand) show(x ast.Expr) {
	if !slices.ContainsFunc(o.parts, func(part ast.Expr) bool { return o.r.text(part) == o.r.text(x) }) {
		o.parts = append(o.parts, x)
	}
}

func (o *operand) call(x *ast.CallExpr) {
	name, _ := x.Fun.(*ast.Ident)
	if name != nil && name.Obj == nil {
		// A conversion has no turn among the calls, and these built-in functions can give an untyped constant.
		_, converts := types.Universe.Lookup(name.Name).(*types.TypeName)
		if converts || slices.Contains([]string{"min", "max", "real", "imag", "complex"}, name.Name) {
			for _, arg := range x.Args {
				o.visit(arg)
			}
			o.ordered = true
			return
		}
	}
	o.unsure = o.unsure || o.ordered
	o.parts, o.calls = append(o.parts, x), append(o.calls, x)
	for _, arg := range x.Args {
		if isRead(arg) && !o.r.isTester(arg) {
			o.show(arg)
		}
	}
	// What may be a conversion to a named type must not come to precede a later call.
	method, _ := x.Fun.(*ast.SelectorExpr)
	isFunction := name != nil && (name.Obj != nil && name.Obj.Kind != ast.Typ || name.Name == "len" || name.Name == "cap") || method != nil && isRead(method.X)
	if len(x.Args) == 1 && !isFunction {
		_, literal := x.Args[0].(*ast.BasicLit)
		o.ordered = o.ordered || !literal
	}
}

// isRead reports whether an expression only reads a variable of this file, so that it is no constant, type or function.
func isRead(x ast.Expr) bool {
	switch x := x.(type) {
	case *ast.Ident:
		return x.Obj != nil && x.Obj.Kind == ast.Var
	case *ast.SelectorExpr:
		return isRead(x.X)
	case *ast.StarExpr:
		return isRead(x.X)
	case *ast.IndexExpr:
		_, literal := x.Index.(*ast.BasicLit)
		return isRead(x.X) && (literal || isRead(x.Index))
	}
	return false
}
