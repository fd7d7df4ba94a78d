// Package printable makes foreign text safe for a terminal, and measures it in columns.
package printable

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean makes foreign text safe to print. Escape sequences vanish, newlines and
// tabs stay, and any other control character is spelled out.
func Clean(s string) string {
	return Spell(strings.ReplaceAll(dropSequences(s), "\r\n", "\n"), "\n\t")
}

// Line is Clean for a name or a path, which must stay on its line.
func Line(s string) string { return Spell(dropSequences(s), "") }

// Lines cleans s and splits it, leaving out blank lines at either end.
func Lines(s string) []string {
	return TrimBlank(strings.Split(Clean(s), "\n"))
}

// TrimBlank leaves out blank lines at either end.
func TrimBlank(lines []string) []string {
	for len(lines) > 0 && strings.TrimSpace(lines[0]) == "" {
		lines = lines[1:]
	}
	for len(lines) > 0 && strings.TrimSpace(lines[len(lines)-1]) == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}

// FirstLine gives the first that is not blank, cleaned.
func FirstLine(s string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return Line(strings.TrimSpace(line))
}

// IsPlain reports whether s prints as itself on one line.
func IsPlain(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return utf8.ValidString(s) && !strings.ContainsFunc(s, isControl)
		}
	}
	return true
}

// isControl includes the characters that reorder or break the text around them.
func isControl(r rune) bool {
	return unicode.IsControl(r) || 0x2028 <= r && r <= 0x202e || 0x2066 <= r && r <= 0x2069 || r == 0xfffe || r == 0xffff
}

// Spell writes invalid bytes, and control characters not in keep, as Go would.
func Spell(s, keep string) string {
	if IsPlain(s) {
		return s
	}
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case isControl(r) && !strings.ContainsRune(keep, r):
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// dropSequences removes well-formed ECMA-48 escape sequences. A malformed one
// stays, for Spell to show, so that it cannot swallow the text after it.
func dropSequences(s string) string {
	if !strings.Contains(s, "\x1b") {
		return s
	}
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, "\x1b")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		n := sequenceLength(after)
		if n == 0 {
			b.WriteByte(0x1b)
		}
		s = after[n:]
	}
}

// sequenceLength measures what follows an ESC; it is 0 if that is no sequence.
func sequenceLength(s string) int {
	if s == "" {
		return 0
	}
	switch s[0] {
	case '[':
		return throughFinal(s, 1, '?')
	case ']', 'P', 'X', '^', '_':
		end := strings.IndexAny(s, "\a\x1b\n")
		switch {
		case end >= 0 && s[end] == '\a':
			return end + 1
		case end >= 0 && strings.HasPrefix(s[end:], "\x1b\\"):
			return end + 2
		}
		return 0
	}
	return throughFinal(s, 0, '/')
}

// throughFinal skips parameter bytes, space to last, and then a final byte.
func throughFinal(s string, i int, last byte) int {
	for i < len(s) && ' ' <= s[i] && s[i] <= last {
		i++
	}
	if i < len(s) && last < s[i] && s[i] <= '~' {
		return i + 1
	}
	return 0
}
