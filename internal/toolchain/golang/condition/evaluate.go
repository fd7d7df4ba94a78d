package condition

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// result is the variable that holds the condition's value. The generated text spells true as
// 0==0, since any name can be redeclared.
const result = "_assayIs"

var lineBreak = adapter.Pattern(`\s*\n\s*`)

// evaluation writes the statements that stand for one condition.
type evaluation struct {
	*rewriter
	strings.Builder
	site   Site
	tester string
	// line is that of the source which the text has reached.
	line  int
	notes int
}

// evaluate returns statements that leave a condition's value in result, and take up its lines.
// If it comes to failing, they note its parts. It reports false if there is nothing to note.
func (r *rewriter) evaluate(cond ast.Expr, failing bool, tester string, call *ast.CallExpr) (steps string, ok bool) {
	text := r.text(cond)
	for _, unsure := range []string{"func", "struct", "interface", "//", "/*", "`", "unsafe.", "<<", ">>", separator} {
		if strings.Contains(text, unsure) {
			return "", false
		}
	}
	e := &evaluation{rewriter: r, tester: tester, line: r.file.Line(cond.Pos())}
	e.site = Site{File: r.name, First: r.file.Line(call.Pos()), Last: r.file.Line(call.End()), Condition: lineBreak().ReplaceAllString(text, " ")}
	// The compiler and vet must still judge the condition as it was written.
	fmt.Fprintf(e, "if 0!=0{if(%s){}};%s:=0!=0;", e.site.Condition, result)
	e.chain([]ast.Expr{cond}, token.LAND, failing)
	e.advance(cond.End())
	return e.String(), e.notes > 0
}

// advance adds the line breaks up to a position.
func (e *evaluation) advance(to token.Pos) {
	line := e.file.Line(to)
	e.WriteString(strings.Repeat("\n", max(line-e.line, 0)))
	e.line = max(line, e.line)
}

// is spells the test for a value of the result.
func is(value bool) string {
	if value {
		return result
	}
	return "!" + result
}

// operands splits an expression at one of && and ||.
func operands(x ast.Expr, op token.Token) []ast.Expr {
	if binary, ok := ast.Unparen(x).(*ast.BinaryExpr); ok && binary.Op == op {
		return append(operands(binary.X, op), operands(binary.Y, op)...)
	}
	return []ast.Expr{x}
}

// logical reports whether an expression is made with && or ||, under any number of negations.
func logical(x ast.Expr) bool {
	if not, ok := ast.Unparen(x).(*ast.UnaryExpr); ok && not.Op == token.NOT {
		return logical(not.X)
	}
	return len(operands(x, token.LAND))+len(operands(x, token.LOR)) > 2
}

// chain evaluates operands that op joins. Each later one lies in the block of the one before, whose
// values are then still at hand. The test surely fails if the chain comes to failing.
func (e *evaluation) chain(list []ast.Expr, op token.Token, failing bool) {
	first, goesOn := ast.Unparen(list[0]), op == token.LAND
	rest := func() {
		if len(list) > 1 {
			e.WriteString("if " + is(goesOn) + "{")
			e.chain(list[1:], op, failing)
			e.WriteString("};")
		}
	}
	// The block of a nested chain ends before the rest runs. So it notes only if its own value settles the whole.
	if settles := len(list) == 1 || failing != goesOn; logical(first) && settles {
		if not, ok := first.(*ast.UnaryExpr); ok {
			e.chain([]ast.Expr{not.X}, op, !failing)
			e.WriteString(result + "=!" + result + ";")
		} else if binary, ok := first.(*ast.BinaryExpr); ok {
			e.chain(operands(binary, binary.Op), binary.Op, failing)
		}
		rest()
		return
	}
	e.advance(first.Pos())
	site := e.site
	e.site.Operand++
	e.WriteString("{")
	values := e.operand(first, &site, slices.ContainsFunc(list[1:], hasCall))
	if rest(); values != nil {
		e.notes++
		fmt.Fprintf(e, "if %s{_assayNote(%s,%q,%s)}", is(failing), e.tester, site.String(), strings.Join(values, ","))
	}
	e.WriteString("};")
}

// operand evaluates one. It adds its parts to a site, and returns an expression for the value of each.
// changes says that a call may follow before they are noted, so that each needs a copy.
func (e *evaluation) operand(x ast.Expr, site *Site, changes bool) (values []string) {
	add := func(part ast.Expr, copied bool) string {
		value := lineBreak().ReplaceAllString(e.text(part), " ")
		if site.Parts = append(site.Parts, value); copied {
			name := fmt.Sprintf("_assay%d_%d", site.Operand, len(values))
			e.WriteString(name + ":=" + value + ";")
			value = name
		}
		values = append(values, value)
		return value
	}
	parts, text, done := e.split(x), "", x.Pos()
	for _, part := range parts {
		if !part.isCall {
			continue
		}
		for _, arg := range part.args {
			add(arg, changes || hasCall(x))
		}
		text, done = text+e.between(done, part.Pos())+add(part, true), part.End()
	}
	fmt.Fprintf(e, "%[1]s=0!=0;if(%[2]s){%[1]s=0==0};", result, text+e.between(done, x.End()))
	e.line = e.file.Line(x.End())
	// A read is sure not to panic only if it has just been made, after all the operand's calls.
	hoisted := slices.ContainsFunc(parts, func(p part) bool { return p.isCall })
	for _, part := range parts {
		_, isName := part.Expr.(*ast.Ident)
		if !part.isCall && (!changes || isName || !hasCall(x) || hoisted) {
			add(part, changes)
		}
	}
	return values
}
