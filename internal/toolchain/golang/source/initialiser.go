package source

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// initialiser is what a package-level variable's value does when it is
// computed. It is inert if it runs none of the user's code, changes nothing and
// cannot panic: then it matters only to code that mentions the variable.
type initialiser struct {
	// active is set if the syntax alone shows that it is not inert.
	active bool
	// operands must not be variables, and callees must be inert to call. Each is
	// a name or "x.Name".
	operands, callees []string
	// conversions are callees of a literal, and so may also be types. keys must not
	// be functions, which cannot be hashed.
	conversions, keys []string
	// harmless calls are inert if they do not panic.
	harmless []harmlessCall
	// risky says that the value of an operand can make it panic.
	risky bool
	// builds says that it has a composite literal or a call, and calls the latter.
	builds, calls bool
}

func readInitialiser(value ast.Expr) *initialiser {
	var in initialiser
	in.read(value)
	ast.Inspect(value, func(node ast.Node) bool {
		_, composite := node.(*ast.CompositeLit)
		_, call := node.(*ast.CallExpr)
		_, function := node.(*ast.FuncLit)
		in.builds, in.calls = in.builds || composite || call, in.calls || call
		return !function
	})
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
		in.risky = in.risky || slices.Contains([]token.Token{token.QUO, token.REM, token.SHL, token.SHR}, x.Op)
		in.read(x.X)
		in.read(x.Y)
	case *ast.CompositeLit:
		for _, element := range x.Elts {
			in.read(element)
		}
	case *ast.KeyValueExpr:
		switch ast.Unparen(x.Key).(type) {
		case *ast.BasicLit:
			in.read(x.Value)
		case *ast.Ident, *ast.SelectorExpr:
			_, selects := ast.Unparen(x.Key).(*ast.SelectorExpr)
			in.risky = in.risky || selects
			in.add(&in.keys, ast.Unparen(x.Key))
			in.read(x.Key)
			in.read(x.Value)
		default:
			in.active = true // An unhashable key panics.
		}
	case *ast.CallExpr:
		if !in.readHarmless(x) {
			in.readCall(x)
		}
	default:
		in.active = true
	}
}

func (in *initialiser) readCall(call *ast.CallExpr) {
	if name, ok := call.Fun.(*ast.Ident); ok && name.Name == "make" && len(call.Args) > 1 && !slices.ContainsFunc(call.Args[1:], mayBeHuge) {
		in.add(&in.callees, name)
		return
	}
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
		in.risky = true
		in.add(&in.operands, fun.X)
	case *ast.ArrayType: // []byte("text")
		in.active = in.active || fun.Len != nil
	default:
		if _, literal := argument.(*ast.BasicLit); literal {
			in.add(&in.conversions, fun)
		} else {
			in.add(&in.callees, fun)
		}
	}
	switch argument.(type) {
	case *ast.MapType, *ast.ChanType: // make's
	default:
		in.read(argument)
	}
}

func mayBeHuge(size ast.Expr) bool {
	literal, ok := size.(*ast.BasicLit)
	return !ok || literal.Kind != token.INT || len(literal.Value) > 5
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
