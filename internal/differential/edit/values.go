package edit

import (
	"fmt"
	"go/ast"
	"go/token"
	"strings"
)

// constants changes a constant's value, or renumbers those that iota counts.
func constants(f *file) []choice {
	var choices []choice
	all := specs[*ast.ValueSpec](f, token.CONST)
	for i, s := range all {
		choices = append(choices, each(s, f.otherValue)...)
		if len(s.Values) > 0 {
			continue
		}
		choices = append(choices, f.replace(s, "_; "+f.source(s)))
		if i > 0 && len(all[i-1].Values) == 0 {
			choices = append(choices, f.swap(all[i-1], s))
		}
	}
	return choices
}

// initialisers changes the value that a package's variable starts with.
func initialisers(f *file) []choice {
	var choices []choice
	for _, s := range specs[*ast.ValueSpec](f, token.VAR) {
		own := append(each(s, f.otherValue), each(s, func(c *ast.CompositeLit) []choice {
			if len(c.Elts) < 2 {
				return nil
			}
			i := f.random.IntN(len(c.Elts) - 1)
			return []choice{f.splice(c.Elts[i].Pos(), c.Elts[i+1].Pos(), ""), f.swap(c.Elts[i], c.Elts[i+1])}
		})...)
		// One for each variable, or a long table would crowd out the rest.
		if len(own) > 0 {
			choices = append(choices, pick(f.random, own...))
		}
	}
	return choices
}

// startUps clears a variable from a new file, before any test begins.
func startUps(f *file) []choice {
	var choices []choice
	for _, s := range specs[*ast.ValueSpec](f, token.VAR) {
		if name := s.Names[0].Name; name != "_" {
			form := pick(f.random, "func init() { %s }", "var _ = func() bool { %s; return true }()")
			code := fmt.Sprintf(form, "reflect.ValueOf(&"+name+").Elem().SetZero()")
			choices = append(choices, f.beside(s, "import \"reflect\"\n\n"+code))
		}
	}
	return choices
}

// reorderings exchanges neighbouring declarations, which changes the order of
// initialisation, of tests and of lines, and no token of either.
func reorderings(f *file) []choice {
	var choices []choice
	for i := 1; i < len(f.syntax.Decls); i++ {
		first := f.syntax.Decls[i-1]
		if group, ok := first.(*ast.GenDecl); !ok || group.Tok != token.IMPORT {
			choices = append(choices, f.swap(first, f.syntax.Decls[i]))
		}
	}
	return choices
}

// predeclared gives other meanings to names that no package has to declare.
var predeclared = map[string]string{
	"true":    "const true = 0 != 0",
	"false":   "const false = 0 == 0",
	"min":     "func min(a, b int) int { return a }",
	"max":     "func max(a, b int) int { return b }",
	"copy":    "func copy(to, from interface{}) int { return 0 }",
	"delete":  "func delete(from, key interface{}) {}",
	"recover": "func recover() interface{} { return nil }",
}

// shadows changes what a function means without touching its file.
func shadows(f *file) []choice {
	seen := map[string]bool{}
	return each(f.syntax, func(name *ast.Ident) []choice {
		code, ok := predeclared[name.Name]
		if !ok || seen[code] {
			return nil
		}
		seen[code] = true
		return []choice{f.beside(name, code)}
	})
}

// unusedDeclarations breaks nothing, and so measures needless reruns.
func unusedDeclarations(f *file) []choice {
	code := fmt.Sprintf(pick(f.random, "func %s() {}", "const %s = 1", "var %s = 1", "type %s struct{}"), f.fresh())
	return []choice{f.extend(f.syntax.Name, code), f.beside(f.syntax.Name, code)}
}

// testChanges adds a test or a TestMain, or changes an Example's output.
func testChanges(f *file) []choice {
	if !isTest(f.name) {
		return nil
	}
	const header = "import \"testing\"\n\n"
	choices := []choice{
		f.beside(f.syntax.Name, header+"func Test_"+f.fresh()+pick(f.random, "(t *testing.T) {}", "(t *testing.T) { t.Fail() }")),
		f.beside(f.syntax.Name, header+"func TestMain(m *testing.M) { m.Run()"+pick(f.random, " }", `; panic("edited") }`)),
	}
	for _, group := range f.syntax.Comments {
		if strings.HasPrefix(group.Text(), "Output:") {
			choices = append(choices, f.splice(group.End(), group.End(), " edited"))
		}
	}
	return choices
}

// races adds tests that pass unless the race detector is on. The pauses order
// nothing, and let both sides of the race be under way at once.
func races(f *file) []choice {
	const header = "import (\n\t\"testing\"\n\t\"time\"\n)\n\nvar NAME int\n\nfunc NAMECount() { NAME++; time.Sleep(50 * time.Millisecond); NAME++ }\n\n"
	if !isTest(f.name) {
		return nil
	}
	var choices []choice
	for _, tests := range []string{
		"func Test_NAMEa(t *testing.T) { t.Parallel(); NAMECount() }\nfunc Test_NAMEb(t *testing.T) { t.Parallel(); NAMECount() }",
		"func Test_NAME(t *testing.T) { go NAMECount(); NAMECount() }",
	} {
		name := f.fresh()
		c := f.beside(f.syntax.Name, strings.ReplaceAll(header+tests, "NAME", name))
		c.what = "add `" + brief(strings.ReplaceAll(tests, "NAME", name)) + "`"
		choices = append(choices, c)
	}
	return choices
}
