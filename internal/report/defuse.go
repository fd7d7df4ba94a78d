package report

import (
	"io"
	"strings"
	"unicode"
)

// GitHub's runner obeys a line of a log that starts with "::" after any space,
// and "##[" anywhere in a line. A log can reach it without GITHUB_ACTIONS being
// set here, as from a container, so reports never hold either form.

// defuse makes text that has no carriage return harmless to the runner.
func defuse(text string) string {
	var b strings.Builder
	for line := range strings.Lines(respellBracket(text, `\[`)) {
		rest := strings.TrimLeftFunc(line, func(r rune) bool { return unicode.IsSpace(r) || isInvisible(r) })
		b.WriteString(line[:len(line)-len(rest)])
		if after, ok := strings.CutPrefix(rest, ":"); ok && strings.HasPrefix(strings.TrimLeftFunc(after, isInvisible), ":") {
			b.WriteString("│ ")
		}
		b.WriteString(rest)
	}
	return b.String()
}

// isInvisible covers what the runner's comparison of text may pass over.
func isInvisible(r rune) bool { return r >= 0x80 && unicode.In(r, unicode.Cf, unicode.Mn, unicode.Me) }

// respellBracket replaces the bracket of each "##[".
func respellBracket(text, bracket string) string {
	if !strings.Contains(text, "#") {
		return text
	}
	var b strings.Builder
	hashes, done := 0, 0
	for i, r := range text {
		switch {
		case r == '#':
			hashes++
		case r == '[' && hashes >= 2:
			b.WriteString(text[done:i] + bracket)
			hashes, done = 0, i+1
		case !isInvisible(r):
			hashes = 0
		}
	}
	return b.String() + text[done:]
}

// defusedJSON takes whole JSON values. It changes their spelling, not what they say.
type defusedJSON struct{ io.Writer }

func (w defusedJSON) Write(value []byte) (int, error) {
	_, err := io.WriteString(w.Writer, respellBracket(string(value), `\u005b`))
	return len(value), err
}
