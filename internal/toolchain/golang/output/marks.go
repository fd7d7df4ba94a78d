package output

import (
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// From Go 1.27, testing puts the text of t.Error and t.Fatal between two marks.
// In a log entry, it puts an escape before each byte that could be taken for one.
const (
	errorStart = "\x0f"
	errorEnd   = "\x0e"
	escape     = "\x1b"
	escapable  = errorStart + errorEnd + escape + string(rune(Marker))
)

// marks says whether the output has those marks.
type marks bool

// escaped reports whether a byte that follows this start of a line is only text.
func (m marks) escaped(start string) bool {
	return bool(m) && (len(start)-len(strings.TrimRight(start, escape)))%2 == 1 && strings.Contains(start, indent)
}

// remove gives text as the test wrote it.
func (m marks) remove(text string) string {
	plain, _ := m.split(text)
	return plain
}

// split gives text as the test wrote it, and the lines of each error in it. An
// escape before any other byte stays: it is a colour that the test printed itself.
func (m marks) split(text string) (plain string, errors []event.Lines) {
	if !bool(m) || !strings.ContainsAny(text, errorStart+errorEnd+escape) {
		return text, nil
	}
	var b strings.Builder
	number, inError := 0, false
	for line := range strings.Lines(text) {
		if inError = inError && strings.HasPrefix(line, indent+indent); inError {
			errors[len(errors)-1].Count++
		}
		for start := b.Len(); line != ""; {
			i := strings.IndexAny(line, errorStart+errorEnd+escape)
			if i < 0 {
				break
			}
			b.WriteString(line[:i])
			mark, rest := line[i:i+1], line[i+1:]
			switch {
			case mark == escape && rest != "" && strings.Contains(escapable, rest[:1]):
				b.WriteString(rest[:1])
				rest = rest[1:]
			case mark == errorStart && strings.HasPrefix(rest, indent):
				errors, inError = append(errors, event.Lines{First: number, Count: 1, Skip: b.Len() - start}), true
			case mark == errorEnd && (rest == "" || rest == "\n"):
				inError = false
			default:
				b.WriteString(mark)
			}
			line = rest
		}
		b.WriteString(line)
		number++
	}
	return b.String(), errors
}
