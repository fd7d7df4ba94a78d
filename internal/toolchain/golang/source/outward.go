package source

import (
	"go/ast"

	"github.com/assay-build/assay/cas"
)

// outward notes what importers take from a file besides its declarations. They
// compile its generic bodies, and vet learns from variadic ones which of them print.
func (r *reader) outward(tree *ast.File) {
	parts := []string{string(r.file.Declarations[:])}
	for _, d := range r.tokens.directives {
		parts = append(parts, d.text)
	}
	for _, d := range tree.Decls {
		variadic := false
		ast.Inspect(d, func(node ast.Node) bool {
			if abstract, ok := node.(*ast.InterfaceType); ok {
				for _, method := range abstract.Methods.List {
					r.file.Abstract = r.file.Abstract || isVariadic(method.Type)
					for _, name := range method.Names {
						r.file.required = append(r.file.required, name.Name)
					}
				}
			}
			variadic = variadic || isVariadic(node)
			return true
		})
		if fn, ok := d.(*ast.FuncDecl); ok && (variadic || fn.Body == nil || isGeneric(fn)) {
			parts = append(parts, r.text(fn))
		}
	}
	r.file.Outward = cas.Join(parts...)
}

func isVariadic(node ast.Node) bool {
	fn, ok := node.(*ast.FuncType)
	if !ok || len(fn.Params.List) == 0 {
		return false
	}
	_, ok = fn.Params.List[len(fn.Params.List)-1].Type.(*ast.Ellipsis)
	return ok
}

func isGeneric(fn *ast.FuncDecl) bool {
	generic := fn.Type.TypeParams != nil
	if fn.Recv != nil {
		ast.Inspect(fn.Recv, func(node ast.Node) bool {
			switch node.(type) {
			case *ast.IndexExpr, *ast.IndexListExpr:
				generic = true
			}
			return true
		})
	}
	return generic
}
