package source

import (
	"bytes"
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
)

const parseMode = parser.ParseComments | parser.SkipObjectResolution

// genericMethod is how go/parser refused a generic method before Go 1.27. It reads
// the rest of the method, and drops the type parameters.
const genericMethod = "method must have no type parameters"

// parse reads the syntax of Go 1.27, whichever release built this program. Whether a
// file may use that syntax is the compiler's to say. With an error, the tree may be partial.
func parse(name string, src []byte) (*token.FileSet, *ast.File, error) {
	fset := token.NewFileSet()
	tree, err := parser.ParseFile(fset, name, src, parseMode|parser.AllErrors)
	list, ok := errors.AsType[scanner.ErrorList](err)
	if !ok {
		return fset, tree, err
	}
	if list = slices.DeleteFunc(list, func(e *scanner.Error) bool { return e.Msg == genericMethod }); len(list) > 0 {
		return fset, tree, list[:1]
	}
	// Without its receiver a method is a function, which keeps its type parameters.
	// No offset moves, so the two trees share their positions.
	text, positions := bytes.Clone(src), fset.File(tree.Package)
	for _, d := range tree.Decls {
		if fn, ok := d.(*ast.FuncDecl); ok && fn.Recv != nil {
			blank(text[positions.Offset(fn.Recv.Pos()):positions.Offset(fn.Recv.End())])
		}
	}
	functions, err := parser.ParseFile(token.NewFileSet(), name, text, parseMode)
	if err != nil {
		return fset, tree, err
	}
	for i, d := range tree.Decls {
		if fn, ok := d.(*ast.FuncDecl); ok {
			fn.Type.TypeParams = functions.Decls[i].(*ast.FuncDecl).Type.TypeParams
		}
	}
	return fset, tree, nil
}

// IsSyntaxError reports whether Parse gave the error.
func IsSyntaxError(err error) bool {
	_, ok := errors.AsType[scanner.ErrorList](err)
	return ok
}

// blank overwrites text with spaces, and keeps its lines.
func blank(text []byte) {
	for i, b := range text {
		if b != '\n' {
			text[i] = ' '
		}
	}
}

// testsAlone blanks all of a file but its package clause and the functions that
// may be tests, whose bodies keep only their comments. That much can be parsed
// even if the rest has syntax from a later Go.
func testsAlone(src []byte) []byte {
	text := bytes.Clone(src)
	blank(text)
	file := token.NewFileSet().AddFile("", -1, len(src))
	var s scanner.Scanner
	s.Init(file, src, nil, scanner.ScanComments)
	var (
		opening      []token.Token // the first tokens of the present declaration
		start, depth int
		keep, inBody bool
	)
	for pos, tok, literal := s.Scan(); tok != token.EOF; {
		from, this, name := file.Offset(pos), tok, literal
		pos, tok, literal = s.Scan()
		if this != token.COMMENT && len(opening) < 2 {
			if opening = append(opening, this); len(opening) == 1 {
				start = from
			} else if this == token.IDENT {
				keep = opening[0] == token.PACKAGE || opening[0] == token.FUNC && (named(name, "Test") || named(name, "Fuzz") || named(name, "Example"))
				from = start
			}
		}
		if this == token.RBRACE || this == token.RPAREN {
			depth--
		}
		if to := file.Offset(pos); keep && (!inBody || depth == 0 || this == token.COMMENT) && from < to {
			copy(text[from:to], src[from:to])
		}
		switch {
		case this == token.LBRACE || this == token.LPAREN:
			inBody = inBody || depth == 0 && this == token.LBRACE
			depth++
		case this == token.SEMICOLON && depth == 0:
			opening, keep, inBody = nil, false, false
		}
	}
	return text
}
