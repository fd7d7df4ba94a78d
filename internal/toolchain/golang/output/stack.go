package output

import (
	"slices"
	"strings"
)

// stackCall is one call in a printed stack.
type stackCall struct {
	function string
	position
}

// goroutine is one stack of a traceback.
type goroutine struct {
	id string
	// stack is innermost first, and ends with the go statement if that is shown.
	stack []stackCall
	// creator is the id of the goroutine that started it.
	creator string
}

// parseGoroutine reads a stack in the form of the runtime or the race detector:
// a line with a function, then an indented line with its position.
func parseGoroutine(text string) goroutine {
	var g goroutine
	previous := ""
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		if at, ok := stackPosition(trimmed); ok && previous != "" && (line[0] == '\t' || line[0] == ' ') {
			function, created := strings.CutPrefix(previous, "created by ")
			if created {
				function, g.creator, _ = strings.Cut(function, " in goroutine ")
			} else if open := strings.LastIndexByte(function, '('); open > 0 && strings.HasSuffix(function, ")") {
				function = function[:open]
			}
			g.stack, trimmed = append(g.stack, stackCall{function, at}), ""
		}
		previous = trimmed
	}
	return g
}

func stackPosition(line string) (position, bool) {
	for _, detail := range []string{" +0x", " fp=0x", " pc=0x"} {
		line, _, _ = strings.Cut(line, detail)
	}
	return parsePosition(line)
}

// parseTraceback gives the goroutines in the order printed, which puts the one
// that crashed first.
func parseTraceback(text string) []goroutine {
	var all []goroutine
	for block := range strings.SplitSeq(text, "\n\n") {
		start := strings.Index("\n"+block, "\ngoroutine ")
		if start < 0 {
			continue
		}
		header, body, _ := strings.Cut(block[start+len("goroutine "):], "\n")
		// Goroutine 0 is the system stack that a signal arrived on.
		if id, _, _ := strings.Cut(header, " "); id != "0" && strings.HasSuffix(header, "]:") {
			g := parseGoroutine(body)
			g.id = id
			all = append(all, g)
		}
	}
	return all
}

// calls says whether the stack has a function whose name starts with prefix.
func (g goroutine) calls(prefix string) bool {
	return slices.ContainsFunc(g.stack, func(c stackCall) bool { return strings.HasPrefix(c.function, prefix) })
}

// waitsInTesting says that the goroutine is only waiting for other tests.
func (g goroutine) waitsInTesting() bool {
	for _, c := range g.stack {
		if !strings.HasPrefix(c.function, "runtime.") {
			return strings.HasPrefix(c.function, "testing.")
		}
	}
	return false
}

// declaration gives the top-level function in a name such as
// example.com/cart.TestTotal.func1. The linker escapes the dots in the last
// element of an import path.
func declaration(function string) string {
	_, rest, _ := strings.Cut(function[strings.LastIndexByte(function, '/')+1:], ".")
	if end := strings.IndexAny(rest, ".-["); end >= 0 {
		return rest[:end]
	}
	return rest
}
