package condition

import (
	"fmt"
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"
)

// result is the variable that holds the condition's value. The generated text spells true as
// 0==0, since any name can be redeclared.
const result = "_assayIs"

var lineBreak = regexp.MustCompile(`\s*\n\s*`)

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
	for _, unsure := range []string{"func", "struct", "interface", "//", "/*", "`", separator} {
		if strings.Contains(text, unsure) {
			return "", false
		}
	}
	e := &evaluation{rewriter: r, tester: tester, line: r.file.Line(cond.Pos())}
	e.site = Site{File: r.name, First: r.file.Line(call.Pos()), Last: r.file.Line(call.End()), Condition: lineBreak.ReplaceAllString(text, " ")}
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
	o, site := e.split(first), e.site
	e.site.Operand++
	e.WriteString("{")
	text, done := "", first.Pos()
	var values []string
	for i, part := range o.parts {
		value := e.text(part)
		if site.Parts = append(site.Parts, lineBreak.ReplaceAllString(value, " ")); slices.Contains(o.calls, part) {
			name := fmt.Sprintf("_assay%d_%d", site.Operand, i)
			e.WriteString(name + ":=" + value + ";")
			text, done, value = text+e.between(done, part.Pos())+name, part.End(), name
		}
		values = append(values, lineBreak.ReplaceAllString(value, " "))
	}
	fmt.Fprintf(e, "%[1]s=0!=0;if(%[2]s){%[1]s=0==0};", result, text+e.between(done, first.End()))
	e.line = e.file.Line(first.End())
	// A later operand's call could change a variable before it is noted.
	if slices.ContainsFunc(list[1:], func(later ast.Expr) bool { return strings.Contains(strings.ReplaceAll(e.text(later), "len(", ""), "(") }) {
		for i, value := range values {
			values[i] = fmt.Sprintf("_assay%d_%dthen", site.Operand, i)
			e.WriteString(values[i] + ":=" + value + ";")
		}
	}
	if rest(); values != nil {
		e.notes++
		fmt.Fprintf(e, "if %s{_assayNote(%s,%q,%s)}", is(failing), e.tester, site.String(), strings.Join(values, ","))
	}
	e.WriteString("};")
}
