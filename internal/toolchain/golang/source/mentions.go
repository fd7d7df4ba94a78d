package source

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"
)

// mentions is every name in a piece of syntax that could lead outside it.
type mentions struct {
	// names are unqualified identifiers, local ones among them.
	names []string
	// unsure lists those names that may stand for a local or a field instead.
	unsure []string
	// qualified holds "x.Name" wherever x is an identifier and Name is exported.
	qualified []string
	// selectors are the names after a dot and the methods of interfaces.
	selectors []string
	// words are string literals that look like environment variables.
	words []string
	// closures counts function literals.
	closures int
}

var wordPattern = regexp.MustCompile(`^["\x60][A-Z][A-Z0-9_]{1,63}["\x60]$`)

func mentionsOf(nodes ...ast.Node) mentions {
	var m mentions
	for _, node := range nodes {
		m.walk(node)
	}
	for _, list := range []*[]string{&m.names, &m.unsure, &m.qualified, &m.selectors, &m.words} {
		slices.Sort(*list)
		*list = slices.Clone(slices.Compact(*list))
	}
	return m
}

func (m *mentions) walk(root ast.Node) {
	ast.Inspect(root, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.CommentGroup, *ast.BranchStmt:
			return false
		case *ast.Ident:
			m.names = append(m.names, n.Name)
		case *ast.SelectorExpr:
			m.selectors = append(m.selectors, n.Sel.Name)
			if x, ok := n.X.(*ast.Ident); ok && n.Sel.IsExported() {
				m.qualified = append(m.qualified, x.Name+"."+n.Sel.Name)
			}
			m.walk(n.X)
			return false
		case *ast.Field:
			m.declare(n.Names)
			m.walk(n.Type)
			return false
		case *ast.InterfaceType:
			for _, method := range n.Methods.List {
				for _, name := range method.Names {
					m.selectors = append(m.selectors, name.Name)
				}
			}
		case *ast.BasicLit:
			if n.Kind == token.STRING && len(n.Value) < 70 && wordPattern.MatchString(n.Value) {
				m.words = append(m.words, strings.Trim(n.Value, "\"`"))
			}
		case *ast.FuncLit:
			m.closures++
		default:
			m.noteLocals(node)
		}
		return true
	})
}

func (m *mentions) noteLocals(node ast.Node) {
	switch n := node.(type) {
	case *ast.AssignStmt:
		if n.Tok == token.DEFINE {
			m.doubt(n.Lhs...)
		}
	case *ast.RangeStmt:
		if n.Tok == token.DEFINE {
			m.doubt(n.Key, n.Value)
		}
	case *ast.ValueSpec:
		m.declare(n.Names)
	case *ast.TypeSpec:
		m.doubt(n.Name)
	case *ast.LabeledStmt:
		m.doubt(n.Label)
	case *ast.KeyValueExpr:
		m.doubt(n.Key)
	}
}

func (m *mentions) declare(names []*ast.Ident) {
	for _, name := range names {
		m.unsure = append(m.unsure, name.Name)
	}
}

func (m *mentions) doubt(exprs ...ast.Expr) {
	for _, expr := range exprs {
		if name, ok := expr.(*ast.Ident); ok {
			m.unsure = append(m.unsure, name.Name)
		}
	}
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}
