package edit

import (
	"go/ast"
	"go/token"
	"slices"
	"strconv"
	"strings"
)

// inBodies is each for the lines of function bodies that tests reach. Coverage
// says nothing of test files, so all their lines count.
func inBodies[N ast.Node](f *file, find func(N) []choice) []choice {
	var choices []choice
	for _, function := range f.functions() {
		choices = append(choices, each(function.Body, find)...)
	}
	if len(f.reached) == 0 || isTest(f.name) {
		return choices
	}
	return slices.DeleteFunc(choices, func(c choice) bool {
		line, _, _ := strings.Cut(f.text[strings.LastIndexByte(f.text[:c.offset], '\n')+1:], "\n")
		return !f.reached[strings.TrimSpace(line)]
	})
}

var otherOperator = map[token.Token]token.Token{
	token.EQL: token.NEQ, token.NEQ: token.EQL,
	token.LSS: token.GEQ, token.GEQ: token.LSS, token.GTR: token.LEQ, token.LEQ: token.GTR,
	token.LAND: token.LOR, token.LOR: token.LAND,
	token.ADD: token.SUB, token.SUB: token.ADD, token.MUL: token.ADD, token.QUO: token.MUL, token.REM: token.QUO,
	token.AND: token.OR, token.OR: token.AND, token.XOR: token.OR, token.SHL: token.SHR, token.SHR: token.SHL,
}

func operators(f *file) []choice {
	return inBodies(f, func(e *ast.BinaryExpr) []choice {
		other, ok := otherOperator[e.Op]
		switch {
		case !ok:
			return nil
		case e.Op == token.ADD && strings.ContainsAny(f.source(e), "\"`"):
			// Strings cannot be subtracted.
			return []choice{f.swap(e.X, e.Y)}
		}
		return []choice{f.replace(e, f.source(e.X)+" "+other.String()+" "+f.source(e.Y))}
	})
}

func conditions(f *file) []choice {
	return inBodies(f, func(s *ast.IfStmt) []choice {
		return []choice{f.replace(s.Cond, "!("+f.source(s.Cond)+")")}
	})
}

// statements disables a statement and does not delete it, so that the variables
// and imports that it names are still used.
func statements(f *file) []choice {
	disable := func(list []ast.Stmt) []choice {
		var choices []choice
		for _, statement := range list {
			switch s := statement.(type) {
			case *ast.AssignStmt:
				if s.Tok == token.DEFINE {
					continue
				}
			case *ast.ExprStmt, *ast.IncDecStmt, *ast.DeferStmt, *ast.RangeStmt:
			default:
				continue
			}
			choices = append(choices, f.replace(statement, "if false { "+f.source(statement)+" }"))
		}
		return choices
	}
	return slices.Concat(
		inBodies(f, func(b *ast.BlockStmt) []choice { return disable(b.List) }),
		inBodies(f, func(c *ast.CaseClause) []choice { return disable(c.Body) }))
}

func literals(f *file) []choice { return inBodies(f, f.otherValue) }

// otherValue offers a different value of the same type for a literal.
func (f *file) otherValue(e ast.Expr) []choice {
	old, text := f.source(e), ""
	switch e := e.(type) {
	case *ast.Ident:
		text = map[string]string{"true": "false", "false": "true"}[old]
	case *ast.BasicLit:
		text = f.otherLiteral(e.Kind, old)
	}
	if text == "" || text == old {
		return nil
	}
	return []choice{f.replace(e, text)}
}

func (m *module) otherLiteral(kind token.Token, text string) string {
	switch kind {
	case token.INT:
		if n, err := strconv.ParseUint(text, 0, 64); err == nil {
			// Flipping a low bit overflows no type.
			return strconv.FormatUint(n^pick[uint64](m.random, 1, 1, 2), 10)
		}
	case token.FLOAT:
		return "(2 * " + text + ")"
	case token.CHAR:
		return pick(m.random, "'~'", "'q'")
	case token.STRING:
		return text[:1] + pick(m.random, "q", "7") + text[1:]
	}
	return ""
}
