package source

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"
	"sync"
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
	// words may be the names of environment variables. One that ends in * stands for all that start so.
	words []string
	// closures counts function literals.
	closures int
	// localTypes counts the types declared inside it.
	localTypes int
	// tame lists "x.New" and "SetFlags" if each use is a call with flags for
	// package log that print no line.
	tame []string
	// hinted holds the traits that its string literals suggest, and namesTypes
	// says that one can print a type's name.
	hinted     Traits
	namesTypes bool
}

func mentionsOf(nodes ...ast.Node) mentions {
	var m mentions
	for _, node := range nodes {
		m.walk(node)
	}
	count := func(list []string, name string) int {
		return len(slices.DeleteFunc(slices.Clone(list), func(other string) bool { return other != name }))
	}
	m.tame = slices.DeleteFunc(slices.Clone(m.tame), func(name string) bool {
		return count(m.tame, name) != count(m.qualified, name)+count(m.selectors, name)
	})
	for _, list := range []*[]string{&m.tame, &m.names, &m.unsure, &m.qualified, &m.selectors, &m.words} {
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
				if x.Name == "time" && slices.Contains(inLocalTime, n.Sel.Name) {
					m.words = append(m.words, "TZ")
				}
			}
			m.walk(n.X)
			return false
		case *ast.Field:
			m.declare(n.Names)
			if m.walk(n.Type); n.Tag != nil {
				m.noteVariables(n.Tag.Value)
			}
			return false
		case *ast.InterfaceType:
			for _, method := range n.Methods.List {
				for _, name := range method.Names {
					m.selectors = append(m.selectors, name.Name)
				}
			}
		case *ast.BasicLit:
			if n.Kind == token.STRING {
				m.noteText(n.Value[1 : len(n.Value)-1])
			}
		case *ast.CallExpr:
			m.noteTame(n)
			m.noteLookUp(n)
		case *ast.FuncLit:
			m.closures++
		default:
			m.noteLocals(node)
		}
		return true
	})
}

func (m *mentions) noteText(text string) {
	name := strings.TrimSuffix(text, "=")
	if len(name) > 1 && len(name) <= 64 && name[0] >= 'A' && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == "" {
		if m.words = append(m.words, name); strings.HasSuffix(text, "_") {
			m.words = append(m.words, name+"*")
		}
	} else if len(text) <= 256 && strings.Contains(text, "$") {
		m.noteVariables(text)
	}
	if strings.Contains(text, ".ModTime") { // in a template
		m.hinted |= SeesTimes
	}
	if strings.HasSuffix(text, ".go") || strings.Contains("/"+text+"/", "/.git/") {
		m.hinted |= SeesSource
	}
	m.namesTypes = m.namesTypes || strings.Contains(text, "%T") || strings.Contains(text, "%#v")
}

// inLocalTime lists the names in package time whose results depend on TZ.
var inLocalTime = []string{"Now", "Local", "Unix", "UnixMilli", "UnixMicro"}

// variableIn matches a variable in a text for os.ExpandEnv, or in a field's tag.
var variableIn = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:\$\{?|\benv\w*:")([A-Z][A-Z0-9_]+)\b`) })

func (m *mentions) noteVariables(text string) {
	if strings.Contains(text, "$") || strings.Contains(text, "env") {
		for _, match := range variableIn().FindAllStringSubmatch(text, -1) {
			m.words = append(m.words, match[1])
		}
	}
}

// noteLookUp takes a name in any case from a call that surely looks a variable up.
func (m *mentions) noteLookUp(call *ast.CallExpr) {
	if callee, ok := call.Fun.(*ast.SelectorExpr); ok && len(call.Args) == 1 && (callee.Sel.Name == "Getenv" || callee.Sel.Name == "LookupEnv") {
		if name, ok := call.Args[0].(*ast.BasicLit); ok && name.Kind == token.STRING {
			m.words = append(m.words, name.Value[1:len(name.Value)-1])
		}
	}
}

func (m *mentions) noteTame(call *ast.CallExpr) {
	callee, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || len(call.Args) == 0 || !printsNoLine(call.Args[len(call.Args)-1]) {
		return
	}
	if x, ok := callee.X.(*ast.Ident); ok && callee.Sel.Name == "New" && len(call.Args) == 3 {
		m.tame = append(m.tame, x.Name+".New")
	} else if callee.Sel.Name == "SetFlags" {
		m.tame = append(m.tame, "SetFlags")
	}
}

// printsNoLine reports whether flags for package log surely lack the file's.
func printsNoLine(flags ast.Expr) bool {
	switch x := flags.(type) {
	case *ast.BasicLit:
		return x.Value == "0"
	case *ast.BinaryExpr:
		return x.Op == token.OR && printsNoLine(x.X) && printsNoLine(x.Y)
	case *ast.SelectorExpr:
		qualifier, ok := x.X.(*ast.Ident)
		return ok && qualifier.Name == "log" && slices.Contains([]string{"Ldate", "Ltime", "Lmicroseconds", "LUTC", "Lmsgprefix", "LstdFlags"}, x.Sel.Name)
	}
	return false
}

func (m *mentions) noteLocals(node ast.Node) {
	switch n := node.(type) {
	case *ast.AssignStmt:
		if n.Tok == token.DEFINE {
			m.noteUnsure(n.Lhs...)
		}
	case *ast.RangeStmt:
		if n.Tok == token.DEFINE {
			m.noteUnsure(n.Key, n.Value)
		}
	case *ast.ValueSpec:
		m.declare(n.Names)
	case *ast.TypeSpec:
		m.noteUnsure(n.Name)
		m.localTypes++
	case *ast.LabeledStmt:
		m.noteUnsure(n.Label)
	case *ast.KeyValueExpr:
		m.noteUnsure(n.Key)
	}
}

func (m *mentions) declare(names []*ast.Ident) {
	for _, name := range names {
		m.unsure = append(m.unsure, name.Name)
	}
}

func (m *mentions) noteUnsure(exprs ...ast.Expr) {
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
