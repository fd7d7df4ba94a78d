package cases

import (
	"fmt"
	"go/ast"
	"go/token"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
)

// subtestCall reads x.Run(name, func…). It gives nil for any other node.
func subtestCall(node ast.Node) (name ast.Expr, body *ast.BlockStmt) {
	if call, ok := node.(*ast.CallExpr); ok && len(call.Args) == 2 {
		method, isMethod := call.Fun.(*ast.SelectorExpr)
		if fn, ok := call.Args[1].(*ast.FuncLit); ok && isMethod && method.Sel.Name == "Run" && slices.Contains(namesIn(fn.Type), "T") {
			return call.Args[0], fn.Body
		}
	}
	return nil, nil
}

// text returns a string literal's, if package testing would keep it as a name.
func text(e ast.Expr) (string, bool) {
	literal, ok := e.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return "", false
	}
	s, err := strconv.Unquote(literal.Value)
	return s, err == nil && s != "" && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) })
}

// subtests finds those of a test's body that have literal names, or that take them from a table's rows.
func (f *Folder) subtests(body ast.Node, test, above string) (found []toolchain.Case) {
	repeats := map[string]int{}
	add := func(node ast.Node, name string) string {
		name = above + strings.ReplaceAll(name, " ", "_")
		if repeats[name]++; repeats[name] > 1 {
			name += fmt.Sprintf("#%02d", repeats[name]-1)
		}
		found = append(found, f.newCase(node, name, []string{test}, toolchain.Part{Subtests: []string{name}}))
		return name
	}
	ast.PreorderStack(body, nil, func(node ast.Node, stack []ast.Node) bool {
		name, inner := subtestCall(node)
		if inner == nil {
			_, isFunction := node.(*ast.FuncLit)
			return !isFunction // Nothing says under which test that is called.
		}
		loops := slices.DeleteFunc(slices.Clone(stack), func(outer ast.Node) bool {
			_, ranges := outer.(*ast.RangeStmt)
			_, counts := outer.(*ast.ForStmt)
			return !ranges && !counts
		})
		if literal, ok := text(name); ok && len(loops) == 0 {
			below := add(node, literal) + "/"
			found = append(found, f.subtests(inner, test, below)...)
		} else if len(loops) == 1 {
			for row, literal := range rows(loops[0], name) {
				add(row, literal)
			}
		}
		return false
	})
	return found
}

// rows yields each row of the literal table that a loop ranges over, with the text that an expression has for it.
func rows(loop ast.Node, name ast.Expr) iter.Seq2[ast.Node, string] {
	return func(yield func(ast.Node, string) bool) {
		over, ok := loop.(*ast.RangeStmt)
		if !ok {
			return
		}
		table := literalOf(over.X)
		if table == nil {
			return
		}
		field, isField := name.(*ast.SelectorExpr)
		for _, row := range table.Elts {
			var key, named ast.Expr
			value := row
			if pair, ok := row.(*ast.KeyValueExpr); ok {
				key, value = pair.Key, pair.Value
			}
			if sameName(name, over.Key) {
				named = key
			} else if isField && sameName(field.X, over.Value) {
				named = fieldOf(literalOf(value), table.Type, field.Sel.Name)
			}
			if literal, ok := text(named); ok && !yield(row, literal) {
				return
			}
		}
	}
}

func sameName(a, b ast.Expr) bool {
	first, _ := a.(*ast.Ident)
	second, _ := b.(*ast.Ident)
	return first != nil && second != nil && first.Name == second.Name
}

// literalOf returns the composite literal that an expression is, points to or was declared as, or nil.
func literalOf(e ast.Expr) *ast.CompositeLit {
	if name, ok := e.(*ast.Ident); ok && name.Obj != nil {
		if assign, ok := name.Obj.Decl.(*ast.AssignStmt); ok && len(assign.Lhs) == 1 {
			e = assign.Rhs[0]
		} else if spec, ok := name.Obj.Decl.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
			e = spec.Values[0]
		}
	}
	if pointer, ok := e.(*ast.UnaryExpr); ok && pointer.Op == token.AND {
		e = pointer.X
	}
	literal, _ := e.(*ast.CompositeLit)
	return literal
}

// fieldOf returns a row's value for a field, or nil.
func fieldOf(row *ast.CompositeLit, table ast.Expr, field string) ast.Expr {
	if row == nil {
		return nil
	}
	fields := fieldsOf(table)
	for i, element := range row.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok && sameName(pair.Key, ast.NewIdent(field)) {
			return pair.Value
		} else if !ok && i < len(fields) && fields[i] == field {
			return element
		}
	}
	return nil
}

// fieldsOf names, in order, the fields of the rows of a table's type.
func fieldsOf(e ast.Expr) (names []string) {
	const longestChain = 8
	for range longestChain {
		switch t := e.(type) {
		case *ast.ArrayType:
			e = t.Elt
		case *ast.MapType:
			e = t.Value
		case *ast.StarExpr:
			e = t.X
		case *ast.Ident:
			if t.Obj != nil && t.Obj.Kind == ast.Typ {
				if spec, ok := t.Obj.Decl.(*ast.TypeSpec); ok {
					e = spec.Type
				}
			}
		case *ast.StructType:
			for _, field := range t.Fields.List {
				if field.Names == nil {
					names = append(names, "")
				}
				for _, name := range field.Names {
					names = append(names, name.Name)
				}
			}
			return names
		}
	}
	return nil
}
