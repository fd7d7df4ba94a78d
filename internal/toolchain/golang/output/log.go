package output

import (
	"iter"
	"path"
	"regexp"
	"strings"
)

// entry is what one call of t.Log, t.Error, t.Skip or their kin printed.
type entry struct {
	at position
	// raw is the message with testing's indent on all lines but the first.
	raw string
	// isError says that testing marked it as the text of t.Error or t.Fatal.
	isError bool
}

func (e entry) message() string {
	return strings.TrimRight(strings.ReplaceAll(e.raw[:min(len(e.raw), parseLimit)], "\n"+indent+indent, "\n"), "\n")
}

// entries finds the log entries in a test's text.
func (m marks) entries(text string) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for text != "" {
			end := lineEnd(text, 0)
			at, start, ok := entryStart(text[:end])
			if ok {
				for strings.HasPrefix(text[end:], indent+indent) {
					end = lineEnd(text, end)
				}
				if !yield(entry{at, m.remove(text[start:end]), bool(m) && strings.Contains(text[:start], errorStart+indent)}) {
					return
				}
			}
			text = text[end:]
		}
	}
}

func lineEnd(text string, from int) int {
	if i := strings.IndexByte(text[from:], '\n'); i >= 0 {
		return from + i + 1
	}
	return len(text)
}

// entryStart reads the "    file.go:12: " that opens an entry, and gives the
// offset of the message. Text that lacked a newline can come before it.
func entryStart(line string) (at position, message int, ok bool) {
	start := strings.Index(line, indent)
	if start < 0 {
		return position{}, 0, false
	}
	head, rest, found := strings.Cut(line[start:], ": ")
	at, ok = parsePosition(strings.TrimLeft(head, " "))
	return at, len(line) - len(rest), found && ok && path.Ext(at.file) != ""
}

// A call is what a source line does with its test. Up to Go 1.26 the output of
// t.Log and t.Error is alike, so only the source can tell them apart.
type call int

const (
	// otherCall is a helper, or a line whose source is unknown.
	otherCall call = iota
	logCall
	skipCall
	failCall
)

// A call of Error with no arguments is that of an error value.
var testingCall = regexp.MustCompile(`(\w*)\.(Log|Skip|Error|Fatal)f?\(([^)]|$)`)

func callIn(source string) call {
	for _, m := range testingCall.FindAllStringSubmatch(source, -1) {
		switch receiver, method := m[1], m[2]; {
		case receiver == "fmt" || receiver == "errors":
		case method == "Log":
			return logCall
		case method == "Skip":
			return skipCall
		default:
			return failCall
		}
	}
	return otherCall
}
