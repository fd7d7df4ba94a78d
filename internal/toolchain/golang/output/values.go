package output

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

const valuesDiffer = "the values differ"

// A side is one half of a comparison.
type side int

const (
	expectedSide side = iota + 1
	actualSide
)

var sides = map[string]side{
	"want": expectedSide, "wanted": expectedSide, "wants": expectedSide,
	"expected": expectedSide, "expect": expectedSide, "expecting": expectedSide, "exp": expectedSide,
	"got": actualSide, "actual": actualSide, "have": actualSide, "received": actualSide,
}

// label is a word such as "got" that introduces a value.
type label struct {
	// start is the offset of the word, and end that of what follows its colon.
	start, end int
	opensLine  bool
	// weight is 0 if there is no label, and grows with the signs that the word is
	// not mere prose.
	weight int
}

// explainValues finds the two values in a message such as "got X, want Y" or
// "f() = X, want Y". It leaves f alone if the message has no such form.
func explainValues(f *event.Failure, message string) {
	want, got := findLabels(message)
	heading := min(want.start, got.start)
	if want.weight > 0 && got.weight == 0 {
		got = resultLabel(message[:want.start])
		heading = got.start
	}
	if want.weight == 0 || got.weight == 0 {
		return
	}
	var expected, actual string
	var ok bool
	if got.start < want.start {
		actual, expected, ok = labelled(message, got, want)
	} else {
		expected, actual, ok = labelled(message, want, got)
	}
	if !ok {
		return
	}
	expected, actual = withoutUnits(expected, actual)
	f.Expected, f.Actual = value(expected), value(actual)
	if expected, actual = unquote(expected), unquote(actual); strings.Contains(expected, "\n") || strings.Contains(actual, "\n") {
		f.Diff = lineDiff(expected, actual)
		if f.Diff != "" && strings.Contains(message, "\n") {
			f.Message = cmp.Or(strings.TrimRight(message[:heading], ":, \t\n"), valuesDiffer)
		}
	}
}

// findLabels gives the first of the weightiest labels of each side, outside quotes.
func findLabels(message string) (want, got label) {
	// After one quote that does not close, trying the rest of its line would be quadratic.
	quotesFrom := 0
	for i := 0; i < len(message); {
		if message[i] == '"' && i >= quotesFrom {
			if quoted, err := strconv.QuotedPrefix(message[i:]); err == nil {
				i += len(quoted)
				continue
			}
			quotesFrom = lineEnd(message, i)
		}
		end := i
		for end < len(message) && isWordByte(message[end]) {
			end++
		}
		if n := end - i; n >= len("got") && n <= len("expecting") {
			switch word := strings.ToLower(message[i:end]); sides[word] {
			case expectedSide:
				want = weightier(want, labelAt(message, word, i))
			case actualSide:
				got = weightier(got, labelAt(message, word, i))
			}
		}
		i = max(end, i+1)
	}
	return want, got
}

func isWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func weightier(a, b label) label {
	if b.weight > a.weight {
		return b
	}
	return a
}

func labelAt(message, word string, start int) label {
	l := label{start: start, end: start + len(word), weight: 1}
	before, after := strings.TrimRight(message[:start], " \t"), strings.TrimLeft(message[l.end:], " ")
	switch {
	case strings.HasPrefix(after, "=="), start > 0 && !strings.ContainsRune(" \t\n,;:(", rune(message[start-1])):
		return label{}
	case strings.HasPrefix(after, ":"), strings.HasPrefix(after, "="):
		l.end, l.weight = len(message)-len(after)+1, 3
	case l.end == len(message) || !strings.ContainsRune(" \t\n", rune(message[l.end])):
		return label{}
	}
	if l.opensLine = strings.HasSuffix(before, "\n"); l.opensLine {
		l.weight += 2
	} else if before == "" || strings.ContainsRune(",;:", rune(before[len(before)-1])) {
		l.weight++
	}
	if l.weight == 1 && (word == "have" || word == "exp") {
		return label{}
	}
	return l
}

// resultLabel finds the "=" of "f(x) = 1", which stands for "got".
func resultLabel(text string) label {
	for _, sign := range []string{") = ", ") =\n", " = ", " =\n", " returned "} {
		if i := strings.Index(text, sign); i >= 0 {
			return label{start: i + strings.IndexByte(sign, ' '), end: i + len(strings.TrimRight(sign, " \n")), weight: 1}
		}
	}
	return label{}
}

// joiners stand between two labels in prose, as in "got and want differ".
var joiners = map[string]bool{"!=": true, "==": true, "and": true, "to": true, "vs": true, "it": true, "not": true}

// labelled gives the values after two labels.
func labelled(message string, first, second label) (a, b string, ok bool) {
	if first.end > second.start {
		return "", "", false
	}
	a, b = message[first.end:second.start], message[second.end:]
	block := strings.HasPrefix(strings.TrimLeft(a, " "), "\n")
	if !second.opensLine {
		a = strings.TrimRight(a, " ")
		if open, parenthesised := strings.CutSuffix(a, "("); parenthesised {
			a, b = open, strings.TrimSuffix(b, ")")
		}
		a = strings.TrimSuffix(strings.TrimSuffix(a, " but"), "\nbut")
		a = strings.TrimRight(a, ",; ")
		if !block && !strings.Contains(strings.TrimSpace(a), "\n") && !strings.HasPrefix(b, "\n") {
			b, _, _ = strings.Cut(b, "\n")
		}
		b = strings.TrimSuffix(b, " instead")
	}
	a, b = trimValue(a), trimValue(b)
	return a, b, !joiners[a] && (a != "" || b != "") && (a != "" || first.weight > 2 || second.weight > 1)
}

// trimValue keeps the indent of a value of several lines, which may be what differs.
func trimValue(s string) string {
	if s = strings.TrimRight(s, " \t\n"); !strings.Contains(strings.TrimSpace(s), "\n") {
		return strings.TrimSpace(s)
	}
	return strings.TrimPrefix(strings.TrimLeft(s, " \t"), "\n")
}

var counted = regexp.MustCompile(`^(-?[0-9][0-9.]*)( [A-Za-z][A-Za-z ]*)?$`)

// withoutUnits turns the "2 rows" and "1" of "got 2 rows, want 1" into numbers.
func withoutUnits(a, b string) (string, string) {
	if m, n := counted.FindStringSubmatch(a), counted.FindStringSubmatch(b); m != nil && n != nil && m[1] != n[1] {
		return m[1], n[1]
	}
	return a, b
}

func unquote(s string) string {
	if plain, err := strconv.Unquote(s); err == nil {
		return plain
	}
	return s
}
