package script

import "strings"

type kind int

const (
	blank   kind = iota // white space or a comment
	word                // a keyword, a number or an unquoted name
	name                // a quoted name
	literal             // a string of any form
	symbol              // any other byte
)

// next returns the kind and length of the token that starts text, which is not
// empty. A quote or comment that never ends takes the rest of the text, as a
// literal, so that the server is the one to complain. With backslashes,
// ordinary strings have escapes as E'...' does.
func next(text string, backslashes bool) (kind, int) {
	c := text[0]
	switch {
	case strings.IndexByte(" \t\n\r\f\v", c) >= 0:
		return blank, 1
	case strings.HasPrefix(text, "--"):
		if end := strings.IndexAny(text, "\r\n"); end >= 0 {
			return blank, end
		}
		return blank, len(text)
	case strings.HasPrefix(text, "/*"):
		return blockComment(text)
	case c == '\'':
		return literal, quoted(text, backslashes)
	case c == '"':
		return name, quoted(text, false)
	case (c == 'e' || c == 'E') && strings.HasPrefix(text[1:], "'"):
		return literal, 1 + escapeString(text[1:])
	case c == '$':
		return dollarQuoted(text)
	case isLetter(c) || isDigit(c):
		n := 1
		for n < len(text) && (isLetter(text[n]) || isDigit(text[n]) || text[n] == '$' && !isDigit(c)) {
			n++
		}
		return word, n
	}
	return symbol, 1
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

func blockComment(text string) (kind, int) {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
			if depth == 0 {
				return blank, i + 1
			}
		}
	}
	return literal, len(text)
}

func quoted(text string, backslashes bool) int {
	quote := text[0]
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && backslashes:
			i++
		case text[i] != quote:
		case i+1 < len(text) && text[i+1] == quote:
			i++
		default:
			return i + 1
		}
	}
	return len(text)
}

// escapeString takes in the pieces that continue an E'...' string on later
// lines, since they have escapes too.
func escapeString(text string) int {
	n := quoted(text, true)
	for {
		rest := strings.TrimLeft(text[n:], " \t\r\n")
		gap := text[n : len(text)-len(rest)]
		if !strings.HasPrefix(rest, "'") || !strings.ContainsAny(gap, "\r\n") {
			return n
		}
		n += len(gap) + quoted(rest, true)
	}
}

func dollarQuoted(text string) (kind, int) {
	n := 1
	for n < len(text) && (isLetter(text[n]) || n > 1 && isDigit(text[n])) {
		n++
	}
	if n == len(text) || text[n] != '$' {
		return symbol, 1
	}
	tag := text[:n+1]
	if end := strings.Index(text[len(tag):], tag); end >= 0 {
		return literal, end + 2*len(tag)
	}
	return literal, len(text)
}

// lower folds ASCII letters only, as the server does with unquoted names.
func lower(text string) string {
	folded := []byte(text)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c | 0x20
		}
	}
	return string(folded)
}
