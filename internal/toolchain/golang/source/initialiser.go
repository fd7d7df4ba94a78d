package source

import (
	"go/ast"
	"go/token"
	"go/types"
)

// initialiser is what a package-level variable's value does when it is
// computed. It is inert if it calls nothing, reads no variable and cannot
// panic: then it matters only to code that mentions the variable.
type initialiser struct {
	// active is set if the syntax alone shows that it is not inert.
	active bool
	// operands must not be variables, and callees must be inert to call. Each is
	// a name or "x.Name".
	operands, callees []string
}

func readInitialiser(value ast.Expr) *initialiser {
	var in initialiser
	in.read(value)
	return &in
}

func (in *initialiser) read(expr ast.Expr) {
	switch x := ast.Unparen(expr).(type) {
	case *ast.BasicLit, *ast.FuncLit:
	case *ast.Ident, *ast.SelectorExpr:
		in.add(&in.operands, x)
	case *ast.UnaryExpr:
		in.active = in.active || x.Op == token.ARROW
		in.read(x.X)
	case *ast.BinaryExpr:
		// Comparing arrays of interfaces can panic. Other operands are constants.
		in.active = in.active || x.Op == token.EQL || x.Op == token.NEQ
		in.read(x.X)
		in.read(x.Y)
	case *ast.CompositeLit:
		for _, element := range x.Elts {
			in.read(element)
		}
	case *ast.KeyValueExpr:
		switch ast.Unparen(x.Key).(type) {
		case *ast.BasicLit, *ast.Ident, *ast.SelectorExpr:
			in.read(x.Key)
			in.read(x.Value)
		default:
			in.active = true // An unhashable key panics.
		}
	case *ast.CallExpr:
		in.readCall(x)
	default:
		in.active = true
	}
}

func (in *initialiser) readCall(call *ast.CallExpr) {
	if len(call.Args) != 1 {
		in.active = true
		return
	}
	argument := call.Args[0]
	switch fun := ast.Unparen(call.Fun).(type) {
	case *ast.StarExpr: // (*T)(nil), unless T turns out to be a variable
		if name, ok := argument.(*ast.Ident); !ok || name.Name != "nil" {
			in.active = true
		}
		in.add(&in.operands, fun.X)
	case *ast.ArrayType: // []byte("text")
		in.active = in.active || fun.Len != nil
	default:
		in.add(&in.callees, fun)
	}
	switch argument.(type) {
	case *ast.MapType, *ast.ChanType: // make's
	default:
		in.read(argument)
	}
}

func (in *initialiser) add(list *[]string, expr ast.Expr) {
	switch x := expr.(type) {
	case *ast.Ident:
		*list = append(*list, x.Name)
		return
	case *ast.SelectorExpr:
		if qualifier, ok := x.X.(*ast.Ident); ok {
			*list = append(*list, qualifier.Name+"."+x.Sel.Name)
			return
		}
	}
	in.active = true
}

// inertBuiltin reports whether a call of a predeclared name with one inert
// argument is inert.
func inertBuiltin(name string) bool {
	_, isType := types.Universe.Lookup(name).(*types.TypeName)
	return isType || name == "make" || name == "new" || name == "len"
}
