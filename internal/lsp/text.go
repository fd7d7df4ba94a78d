package lsp

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/cases"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// text is one version of a file. Its lines count from 1, as results' do.
type text struct {
	path, content string
	lines         func() []string
	tests         func() []source.Test
	cases         func() []toolchain.Case
}

// newText parses nothing until it is asked, so a keystroke costs nothing.
func newText(path, content string) *text {
	return &text{
		path: path, content: content,
		lines: sync.OnceValue(func() []string { return strings.Split(strings.ReplaceAll(content, "\r\n", "\n"), "\n") }),
		tests: sync.OnceValue(func() []source.Test { return source.ReadOutline(path, []byte(content)).Tests }),
		cases: sync.OnceValue(func() []toolchain.Case {
			if !strings.HasSuffix(path, "_test.go") {
				return nil
			}
			return cases.Read(filepath.Dir(path), map[string]string{path: content}).In(path)
		}),
	}
}

// savedText is empty for a file that cannot be read.
func savedText(path string) *text {
	content, _ := os.ReadFile(path)
	return newText(path, string(content))
}

func (t *text) line(n int) string {
	if n < 1 || n > len(t.lines()) {
		return ""
	}
	return t.lines()[n-1]
}

// span covers a line from a column in bytes, or with none from its first word.
func (t *text) span(n, column int) span {
	n = max(1, min(n, len(t.lines())))
	line := t.line(n)
	start := len(line) - len(strings.TrimLeft(line, " \t"))
	if column > 0 {
		start = min(column-1, len(line))
	}
	return span{position{n - 1, units(line[:start])}, position{n - 1, units(line)}}
}

func units(s string) int { return len(utf16.Encode([]rune(s))) }

// follow finds where edits have moved a line: it returns the nearest to n, from
// first to last, that reads as it did, or 0.
func (t *text) follow(n int, was string, first, last int) int {
	best := 0
	if was = strings.TrimSpace(was); was == "" {
		return 0
	}
	distance := func(i int) int { return max(i-n, n-i) }
	for i := first; i <= min(last, len(t.lines())); i++ {
		if strings.TrimSpace(t.line(i)) == was && (best == 0 || distance(i) < distance(best)) {
			best = i
		}
	}
	return best
}

// maxMessage bounds a message in bytes. `assay show` has the whole.
const maxMessage = 4000

// printable keeps a test's words from steering an editor that runs in a terminal.
func printable(message string) string {
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "…"
	}
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(message, "\r\n", "\n"))
}
