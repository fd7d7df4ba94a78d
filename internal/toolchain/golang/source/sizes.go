package source

import (
	"go/ast"
	"go/types"
	"strconv"
)

// smallArray is the greatest length of an array of a predeclared type that counts as small.
const smallArray = 256

// sizes notes where a type may be too large for a channel or a stack frame.
// The compiler finds that out only when it makes machine code.
func (r *reader) sizes(tree *ast.File) {
	for _, d := range tree.Decls {
		fn, isFunc := d.(*ast.FuncDecl)
		generic := isFunc && isGeneric(fn)
		ast.Inspect(d, func(node ast.Node) bool {
			if mayBeTooLarge(node) {
				private := isFunc && !generic && fn.Body != nil && node.Pos() > fn.Body.Lbrace
				_, isArray := node.(*ast.ArrayType)
				r.file.MindsSizes = true
				r.file.SharesSizes = r.file.SharesSizes || !private && (isArray || generic || hasTypeParameters(d))
			}
			return true
		})
	}
}

func hasTypeParameters(d ast.Decl) bool {
	if group, ok := d.(*ast.GenDecl); ok {
		for _, spec := range group.Specs {
			if t, ok := spec.(*ast.TypeSpec); ok && t.TypeParams != nil {
				return true
			}
		}
	}
	return false
}

func mayBeTooLarge(node ast.Node) bool {
	switch t := node.(type) {
	case *ast.ChanType:
		return !isSmall(t.Value)
	case *ast.ArrayType:
		_, spelledOut := t.Len.(*ast.Ellipsis) // No other code can name its type.
		return !spelledOut && !isSmall(t)
	}
	return false
}

// isSmall reports whether a type is small whatever is declared elsewhere.
func isSmall(expr ast.Expr) bool {
	switch t := expr.(type) {
	case *ast.StarExpr, *ast.FuncType, *ast.MapType, *ast.ChanType, *ast.InterfaceType:
		return true
	case *ast.StructType:
		return t.Fields.NumFields() == 0
	case *ast.Ident:
		return types.Universe.Lookup(t.Name) != nil
	case *ast.ArrayType:
		length, isLiteral := t.Len.(*ast.BasicLit)
		if _, nested := t.Elt.(*ast.ArrayType); !isLiteral || nested {
			return t.Len == nil
		}
		n, err := strconv.Atoi(length.Value)
		return err == nil && n <= smallArray && isSmall(t.Elt)
	}
	return false
}
