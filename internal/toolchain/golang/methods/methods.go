// Package methods says, from text alone, how code can reach a method without naming it in a call:
// through an interface of its own or of the standard library, or by reflection.
package methods

import (
	"bytes"
	"go/scanner"
	"go/token"
	"slices"
)

// Required returns at least the exported methods of the interfaces in a file, without parsing it.
func Required(src []byte) (names []string) {
	if bytes.Count(src, []byte("interface")) == bytes.Count(src, []byte("interface{}")) {
		return nil
	}
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(src)), src, nil, 0)
	previous, name, depth := token.ILLEGAL, "", 0
	for _, tok, text := s.Scan(); tok != token.EOF; _, tok, text = s.Scan() {
		switch {
		case tok == token.LBRACE && (depth > 0 || previous == token.INTERFACE):
			depth++
		case tok == token.RBRACE && depth > 0:
			depth--
		case tok == token.LPAREN && depth > 0 && previous == token.IDENT && token.IsExported(name):
			names = append(names, name)
		}
		previous, name = tok, text
	}
	return slices.DeleteFunc(names, IsStandard)
}

// Lists reports whether a file may ask reflection about methods.
func Lists(src []byte) bool {
	has := func(text string) bool { return bytes.Contains(src, []byte(text)) }
	return has("MethodByName") || has("NumMethod") || has("reflect") && has(".Method(") || has(".Methods()")
}
