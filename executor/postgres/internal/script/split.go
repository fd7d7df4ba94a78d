// Package script reads SQL as text: it splits a file into statements where
// psql would, and recognises the few statements that need special care.
package script

import (
	"strings"
	"unicode/utf8"
)

// Statement is one SQL statement, or one of psql's backslash commands.
type Statement struct {
	// Text runs from the first token to the semicolon, if there is one.
	Text string
	// Line is where Text starts, counted from 1.
	Line int
	// Copy marks COPY ... FROM STDIN, whose Rows start on RowsLine.
	Copy     bool
	Rows     string
	RowsLine int
}

// Split returns the statements of a script, without the empty ones.
func Split(text string) []Statement {
	s := splitter{rest: text, line: 1}
	var statements []Statement
	for s.skipBlanks(); s.rest != ""; s.skipBlanks() {
		statements = append(statements, s.statement())
	}
	return statements
}

type splitter struct {
	rest string
	line int
	// backslashes follows SET standard_conforming_strings, which old dumps use.
	backslashes bool
}

func (s *splitter) take(n int) string {
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	s.line += strings.Count(taken, "\n")
	return taken
}

func (s *splitter) skipBlanks() {
	for s.rest != "" {
		kind, n := next(s.rest, s.backslashes)
		if kind != blank && s.rest[0] != ';' {
			return
		}
		s.take(n)
	}
}

func (s *splitter) statement() Statement {
	statement := Statement{Line: s.line}
	if s.rest[0] == '\\' {
		statement.Text = strings.TrimRight(s.take(lineLength(s.rest)), " \t\r\n")
		return statement
	}
	n, fromStdin := s.measure()
	statement.Text = s.take(n)
	switch head := Head(statement.Text, 4); {
	case fromStdin && head.Starts("copy"):
		s.take(lineLength(s.rest))
		statement.Copy, statement.RowsLine = true, s.line
		statement.Rows = s.rows()
	case head.Starts("set", "standard_conforming_strings"):
		value := strings.Trim(head[len(head)-1], "'")
		s.backslashes = value == "off" || value == "false"
	}
	return statement
}

// measure finds the semicolon that is outside parentheses (CREATE RULE) and
// outside a routine's BEGIN ATOMIC ... END.
func (s *splitter) measure() (length int, fromStdin bool) {
	var parentheses, blocks int
	var previous string
	for length < len(s.rest) {
		kind, n := next(s.rest[length:], s.backslashes)
		token := s.rest[length : length+n]
		length += n
		switch {
		case kind == blank:
			continue
		case token == "(":
			parentheses++
		case token == ")":
			parentheses = max(parentheses-1, 0)
		case parentheses > 0:
		case token == ";" && blocks == 0:
			return length, fromStdin
		case kind != word || previous == "." || is(previous, "as") && blocks > 0:
			// A keyword here would be a column's name.
		case is(token, "atomic") && is(previous, "begin"), is(token, "case") && blocks > 0:
			blocks++
		case is(token, "end") && blocks > 0:
			blocks--
		case is(token, "stdin") && is(previous, "from"):
			fromStdin = true
		}
		previous = token
	}
	return length, fromStdin
}

// rows takes the lines up to the one that holds only a backslash and a dot.
func (s *splitter) rows() string {
	for at := 0; at < len(s.rest); {
		n := lineLength(s.rest[at:])
		if strings.TrimRight(s.rest[at:at+n], "\r\n") == `\.` {
			rows := s.take(at)
			s.take(n)
			return rows
		}
		at += n
	}
	return s.take(len(s.rest))
}

func lineLength(text string) int {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return end + 1
	}
	return len(text)
}

func is(token, keyword string) bool {
	return len(token) == len(keyword) && strings.EqualFold(token, keyword)
}

// Essence returns a script without its comments and layout. Two scripts with the same one do the same.
func Essence(text string) []byte {
	if strings.Contains(lower(text), "current_query") || !utf8.ValidString(text) {
		return []byte(text) // The one can store a statement as it was written. The server refuses the other.
	}
	essence, s := make([]byte, 0, len(text)), splitter{rest: text}
	for s.skipBlanks(); s.rest != ""; s.skipBlanks() {
		backslashes, statement := s.backslashes, s.statement()
		gap, previous := "", symbol
		for rest := statement.Text; rest != ""; {
			k, n := next(rest, backslashes)
			switch {
			case statement.Text[0] == '\\':
				essence, n = append(essence, rest...), len(rest)
			case k == blank:
				gap = statement.Text[len(statement.Text)-len(rest)-len(gap):][:len(gap)+n]
			case k == literal && previous == literal:
				// Two strings are one only if a line ends between them.
				essence, gap = append(append(essence, gap...), rest[:n]...), ""
			default:
				essence, gap, previous = append(append(essence, " "[:min(len(gap), 1)]...), rest[:n]...), "", k
			}
			rest = rest[n:]
		}
		essence = append(append(append(essence, 0), statement.Rows...), 0)
	}
	return essence
}
