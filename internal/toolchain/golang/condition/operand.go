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
	// parts are those whose values are noted, from left to right.
	parts []part
	// ordered says that something has been passed whose value a later call could change, if that went first.
	ordered bool
	// unsure says that no call may be moved.
	unsure bool
}

// part is a call, which is made ahead of the rest of its operand, or a read of a variable.
type part struct {
	ast.Expr
	isCall bool
	// args are the reads among a call's arguments. They are copied just before it.
	args []ast.Expr
}

func (r *rewriter) split(x ast.Expr) []part {
	o := &operand{r: r, unsure: strings.Contains(r.text(x), "\n")}
	if o.visit(x); !o.unsure {
		return o.parts
	}
	// A call that stays in its place may leave an index out of range, or a pointer nil.
	return slices.DeleteFunc(o.parts, func(p part) bool { return p.isCall || hasCall(x) && strings.ContainsAny(r.text(p), "[*") })
}

func (o *operand) visit(x ast.Expr) {
	if isRead(x) {
		if !slices.ContainsFunc(o.parts, func(p part) bool { return o.r.text(p) == o.r.text(x) }) {
			o.parts = append(o.parts, part{Expr: x})
		}
		// Go leaves open whether a variable is read before or after a later call, and the compiler does both.
		name, isName := x.(*ast.Ident)
		o.ordered = o.ordered || !isName || o.r.exposed[name.Name]
		return
	}
	switch x := x.(type) {
	case *ast.BasicLit:
	case *ast.Ident:
		o.ordered = o.ordered || x.Obj == nil && types.Universe.Lookup(x.Name) == nil // It may be another file's variable.
	case *ast.ParenExpr:
		o.visit(x.X)
	case *ast.SelectorExpr:
		o.visit(x.X)
		o.ordered = true
	case *ast.BinaryExpr:
		if o.visit(x.X); x.Op == token.LAND || x.Op == token.LOR {
			o.ordered, o.unsure = true, true // The right side may not be evaluated.
		} else {
			o.visit(x.Y)
		}
	case *ast.UnaryExpr:
		if x.Op == token.ARROW || x.Op == token.AND {
			o.ordered, o.unsure = true, true
		} else {
			o.visit(x.X)
		}
	case *ast.CallExpr:
		o.call(x)
	default:
		o.ordered, o.unsure = true, o.unsure || hasCall(x)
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
	p, measures := part{Expr: x, isCall: true}, isMeasure(x)
	// An inner call may have to come before an argument is read. The length of an array does not read it at all.
	if !hasCall(x.Fun) && !slices.ContainsFunc(x.Args, hasCall) {
		p.args = slices.DeleteFunc(slices.Clone(x.Args), func(arg ast.Expr) bool {
			return !isRead(arg) || o.r.isTester(arg) || measures && strings.ContainsAny(o.r.text(arg), "[*")
		})
	}
	o.parts = append(o.parts, p)
	// What may be a conversion to a named type must not come to precede a later call.
	method, _ := x.Fun.(*ast.SelectorExpr)
	if isFunction := measures || name != nil && name.Obj != nil && name.Obj.Kind != ast.Typ || method != nil && isRead(method.X); len(x.Args) == 1 && !isFunction {
		_, literal := x.Args[0].(*ast.BasicLit)
		o.ordered = o.ordered || !literal
	}
}

func isMeasure(call *ast.CallExpr) bool {
	name, ok := call.Fun.(*ast.Ident)
	return ok && name.Obj == nil && (name.Name == "len" || name.Name == "cap")
}

// hasCall reports whether other code can run while an expression is evaluated.
func hasCall(x ast.Expr) bool {
	for node := range ast.Preorder(x) {
		if call, ok := node.(*ast.CallExpr); ok && !isMeasure(call) {
			return true
		} else if unary, ok := node.(*ast.UnaryExpr); ok && unary.Op == token.ARROW {
			return true
		}
	}
	return false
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

// exposedIn names the variables of a file that a call might change: those of the package, those
// whose address may be taken, and those that a function literal sets and does not declare.
func exposedIn(file *ast.File) map[string]bool {
	exposed := map[string]bool{}
	for name := range file.Scope.Objects {
		exposed[name] = true
	}
	ast.PreorderStack(file, nil, func(node ast.Node, stack []ast.Node) bool {
		var addressed, set []ast.Expr
		switch node := node.(type) {
		case *ast.UnaryExpr:
			if node.Op == token.AND {
				addressed = []ast.Expr{node.X}
			}
		case *ast.SliceExpr:
			addressed = []ast.Expr{node.X}
		case *ast.SelectorExpr:
			addressed = []ast.Expr{node.X} // It may be a method with a pointer receiver.
		case *ast.AssignStmt:
			set = node.Lhs
		case *ast.IncDecStmt:
			set = []ast.Expr{node.X}
		case *ast.RangeStmt:
			set = []ast.Expr{node.Key, node.Value}
		}
		for i, x := range append(addressed, set...) {
			if name := rootOf(x); name != nil && name.Obj != nil && (i < len(addressed) || slices.ContainsFunc(stack, func(outer ast.Node) bool {
				_, isLiteral := outer.(*ast.FuncLit)
				return isLiteral && (name.Obj.Pos() < outer.Pos() || outer.End() < name.Obj.Pos())
			})) {
				exposed[name.Name] = true
			}
		}
		return true
	})
	return exposed
}

// rootOf returns the variable that an expression is a part of, or nil.
func rootOf(x ast.Expr) *ast.Ident {
	switch x := x.(type) {
	case *ast.Ident:
		return x
	case *ast.ParenExpr:
		return rootOf(x.X)
	case *ast.SelectorExpr:
		return rootOf(x.X)
	case *ast.IndexExpr:
		return rootOf(x.X)
	}
	return nil
}
