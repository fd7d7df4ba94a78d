package source

import (
	"encoding/binary"
	"go/scanner"
	"go/token"
	"sort"
	"strings"
)

// tokens is a file without its comments and layout, encoded so that any range
// of it is a slice.
type tokens struct {
	encoded []byte
	// The token at offsets[i] of the source starts at starts[i] of encoded.
	offsets, starts []int32
	directives      []directive
}

// directive is a comment that the compiler reads.
type directive struct {
	offset int
	text   string
}

func scan(src []byte) *tokens {
	t := &tokens{encoded: make([]byte, 0, len(src))}
	file := token.NewFileSet().AddFile("", -1, len(src))
	var s scanner.Scanner
	s.Init(file, src, nil, scanner.ScanComments)
	previous := token.ILLEGAL
	for {
		pos, tok, text := s.Scan()
		switch {
		case tok == token.EOF:
			t.starts = append(t.starts, int32(len(t.encoded)))
			return t
		case tok == token.COMMENT:
			if strings.HasPrefix(text, "//go:") && !strings.HasPrefix(text, "//go:generate") {
				t.directives = append(t.directives, directive{file.Offset(pos), text})
			}
			continue
		case (tok == token.RBRACE || tok == token.RPAREN) && (previous == token.SEMICOLON || previous == token.COMMA):
			// These come and go with line breaks. A comma before ] can carry meaning.
			last := len(t.offsets) - 1
			t.encoded, t.offsets, t.starts = t.encoded[:t.starts[last]], t.offsets[:last], t.starts[:last]
		}
		t.offsets, t.starts = append(t.offsets, int32(file.Offset(pos))), append(t.starts, int32(len(t.encoded)))
		t.encoded = append(t.encoded, byte(tok))
		if tok.IsLiteral() {
			t.encoded = append(binary.AppendUvarint(t.encoded, uint64(len(text))), text...)
		}
		previous = tok
	}
}

// between returns the tokens that start in a range of the source.
func (t *tokens) between(start, end int) []byte {
	at := func(offset int) int32 {
		return t.starts[sort.Search(len(t.offsets), func(i int) bool { return int(t.offsets[i]) >= offset })]
	}
	return t.encoded[at(start):at(end)]
}

func (t *tokens) directivesBetween(start, end int) []string {
	var texts []string
	first := sort.Search(len(t.directives), func(i int) bool { return t.directives[i].offset >= start })
	for _, d := range t.directives[first:] {
		if d.offset >= end {
			break
		}
		texts = append(texts, d.text)
	}
	return texts
}
