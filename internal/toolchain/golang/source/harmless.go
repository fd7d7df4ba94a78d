package source

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"net/netip"
	"path"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	templates "text/template/parse"
)

// Some functions of the standard library do nothing but return a value, or panic. A call with
// constant arguments is tried here. If it does not panic, it is as inert as a literal.

// harmless describes such a function.
type harmless struct {
	importPath string
	// accepts is nil if any inert arguments will do. Otherwise they must be untyped constants.
	accepts func(texts []string) bool
}

func always([]string) bool { return true }

func parses[T any](read func(string) (T, error)) func([]string) bool {
	return func(texts []string) bool {
		_, err := read(strings.Join(texts, ""))
		return err == nil
	}
}

func validPattern(flags syntax.Flags) func([]string) bool {
	return parses(func(pattern string) (*syntax.Regexp, error) {
		if strings.Contains(strings.ToLower(pattern), `\p`) {
			pattern = "(" // The names of Unicode classes differ between releases.
		}
		return syntax.Parse(pattern, flags)
	})
}

func validTemplate(texts []string) bool {
	builtIn := map[string]any{}
	for name := range strings.FieldsSeq("and call html index slice js len not or print printf println urlquery eq ge gt le lt ne") {
		builtIn[name] = true
	}
	_, err := templates.Parse(texts[0], texts[len(texts)-1], "", "", builtIn)
	return err == nil
}

// harmlessCalls is keyed by the usual spelling of each function.
var harmlessCalls = sync.OnceValue(func() map[string]harmless {
	calls := map[string]harmless{
		"regexp.MustCompile":      {"regexp", validPattern(syntax.Perl)},
		"regexp.MustCompilePOSIX": {"regexp", validPattern(syntax.POSIX)},
		"netip.MustParseAddr":     {"net/netip", parses(netip.ParseAddr)},
		"netip.MustParsePrefix":   {"net/netip", parses(netip.ParsePrefix)},
		"template.Must":           {"text/template html/template", validTemplate},
		"strings.NewReplacer":     {"strings", func(texts []string) bool { return len(texts)%2 == 0 }},
		// Any other argument could have a method that they call.
		"fmt.Errorf": {"fmt", always}, "fmt.Sprintf": {"fmt", always}, "fmt.Sprint": {"fmt", always},
	}
	for name := range strings.FieldsSeq(`errors.New errors.Join context.Background context.TODO math/big.NewInt reflect.TypeOf
		strings.Fields strings.Split strings.Join strings.ToLower strings.ToUpper strings.TrimSpace strings.ReplaceAll
		sync.OnceFunc sync.OnceValue sync.OnceValues time.FixedZone path.Join path/filepath.Join`) {
		calls[path.Base(name)] = harmless{importPath: strings.TrimSuffix(name, path.Ext(name))}
	}
	return calls
})

// harmlessCall is a call that is spelled like one of those.
type harmlessCall struct {
	callee string
	// arguments holds the terms of each, if they must be constants.
	arguments [][]string
}

// readHarmless reports false unless a call is spelled like a harmless one.
func (in *initialiser) readHarmless(call *ast.CallExpr) bool {
	c, arguments := harmlessCall{callee: types.ExprString(call.Fun)}, call.Args
	known, ok := harmlessCalls()[c.callee]
	if ok && c.callee == "template.Must" {
		arguments = templateArguments(call)
		ok = arguments != nil
	}
	if !ok || call.Ellipsis.IsValid() {
		return false
	}
	for _, argument := range arguments {
		if known.accepts == nil {
			in.read(argument)
		} else {
			c.arguments = append(c.arguments, termsOf(argument))
		}
	}
	in.harmless = append(in.harmless, c)
	return true
}

// templateArguments returns the name and the text in Must(template.New(name).Parse(text)), or nil.
func templateArguments(must *ast.CallExpr) []ast.Expr {
	only := func(call *ast.CallExpr, ok bool) ast.Expr {
		if !ok || len(call.Args) != 1 {
			return nil
		}
		return call.Args[0]
	}
	parsing, ok := only(must, true).(*ast.CallExpr)
	if text := only(parsing, ok); text != nil {
		if method, ok := parsing.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "Parse" {
			making, ok := method.X.(*ast.CallExpr)
			if name := only(making, ok); name != nil && types.ExprString(making.Fun) == "template.New" {
				return []ast.Expr{name, text}
			}
		}
	}
	return nil
}

// termsOf returns the literals and names of a sum, as they are spelled. It is nil for any other expression.
func termsOf(expr ast.Expr) []string {
	switch x := ast.Unparen(expr).(type) {
	case *ast.BasicLit:
		return []string{x.Value}
	case *ast.Ident:
		return []string{x.Name}
	case *ast.BinaryExpr:
		if left, right := termsOf(x.X), termsOf(x.Y); x.Op == token.ADD && left != nil && right != nil {
			return append(left, right...)
		}
	}
	return nil
}

// textOf returns the value of a sum of untyped constants, if they are strings. It reports false
// if they are not all known as such constants, or if the sum is too costly to work out.
func (s *scope) textOf(terms []string, budget *int) (text string, ok bool) {
	for _, term := range terms {
		var part string
		if *budget--; *budget < 0 {
			return "", false
		} else if d := s.decls[term]; d != nil {
			part, ok = s.textOf(d.terms, budget)
		} else if ok = !token.IsIdentifier(term); ok && (term[0] == '"' || term[0] == '`') {
			value := constant.MakeFromLiteral(term, token.STRING, 0)
			part, ok = constant.StringVal(value), value.Kind() == constant.String
		}
		if text += part; !ok {
			return "", false
		}
	}
	return text, ok
}

// mayPanic reports whether a call that is spelled like a harmless one may panic, or be another function's.
func (s *scope) mayPanic(c harmlessCall, imports fileImports) bool {
	known := harmlessCalls()[c.callee]
	qualifier, _, _ := strings.Cut(c.callee, ".")
	if !slices.Contains(strings.Fields(known.importPath), imports.byName[qualifier]) {
		return true
	}
	texts, budget := make([]string, len(c.arguments)), 1000
	for i, terms := range c.arguments {
		var ok bool
		if texts[i], ok = s.textOf(terms, &budget); !ok {
			return true
		}
	}
	return known.accepts != nil && !known.accepts(texts)
}
