package tui

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// style is the parameter of an SGR sequence.
type style string

const (
	bold    style = "1"
	dim     style = "2"
	reverse style = "7"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
	cyan    style = "36"
)

// palette paints text. Without colour, weight and marks still tell all apart.
type palette struct{ colour bool }

func (p palette) paint(s style, text string) string {
	if text == "" || !p.colour && s != bold && s != dim && s != reverse {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[m"
}

// plain makes foreign text safe for one line: it can neither move the cursor nor
// reorder what is around it.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control):
			return unicode.ReplacementChar
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, string(unicode.ReplacementChar))))
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return plain(line)
}

func clip(text string, width int) string { return ansi.Truncate(text, max(0, width), "…") }

// spread puts right at the end of the line, unless that leaves left too little.
func spread(left, right string, width int) string {
	const least = 24
	room := width - ansi.StringWidth(right) - 2
	if right == "" || room < min(least, ansi.StringWidth(left)) {
		return clip(left, width)
	}
	left = clip(left, room)
	return left + strings.Repeat(" ", room+2-ansi.StringWidth(left)) + right
}

func duration(d time.Duration) string {
	if d < time.Second {
		return strconv.FormatInt(d.Milliseconds(), 10) + "ms"
	}
	return d.Round(100 * time.Millisecond).String()
}
