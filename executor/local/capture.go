package local

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"
)

const (
	// endLimit is how much of each end of an action's output is kept.
	endLimit = 4 << 20
	// lineLimit is the longest marked line that is kept.
	lineLimit = 4 << 10
)

// capture holds a bounded part of any amount of output: its start, its end and
// what matters between them.
type capture struct {
	marker     byte
	head, tail []byte
	// middle got the passed bytes between them. It is nil without a marker.
	middle *middle
	passed int64
}

func (c *capture) Write(p []byte) (int, error) {
	rest := p
	// The head ends with a line, unless that line is too long to matter.
	for len(rest) > 0 && len(c.tail) == 0 && c.headOpen() {
		n := min(len(rest), max(endLimit-len(c.head), 1))
		c.head, rest = append(c.head, rest[:n]...), rest[n:]
	}
	c.tail = append(c.tail, rest...)
	if len(c.tail) > 2*endLimit {
		c.cut()
	}
	return len(p), nil
}

func (c *capture) headOpen() bool {
	n := len(c.head)
	return n < endLimit || n < endLimit+lineLimit && c.head[n-1] != '\n'
}

// cut hands the older part of the tail to the middle.
func (c *capture) cut() {
	n := len(c.tail) - endLimit
	if i := bytes.IndexByte(c.tail[n:n+lineLimit], '\n'); i >= 0 {
		n += i + 1
	} else {
		n = boundary(c.tail, n)
	}
	if c.marker != 0 {
		if c.middle == nil {
			c.middle = &middle{marker: c.marker, open: map[sectionKey]*section{}}
			c.middle.follow(c.head)
		}
		c.middle.write(c.tail[:n])
	}
	c.passed += int64(n)
	c.tail = append(c.tail[:0], c.tail[n:]...)
}

// boundary moves an offset back so that a cut there tears no character and no colour code.
func boundary(text []byte, n int) int {
	const longestCode = 64
	near := text[max(n-longestCode, 0):n]
	if i := bytes.LastIndexByte(near, 0x1b); i >= 0 && len(bytes.Trim(near[i+1:], "[0123456789;:")) == 0 {
		return n - len(near) + i
	}
	for i := len(near) - 1; i >= max(len(near)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(near[i]) && !utf8.FullRune(near[i:]) {
			return n - len(near) + i
		}
	}
	return n
}

func (c *capture) finish() (output []byte, omitted int64) {
	var lead, note, rest []byte
	if c.middle != nil {
		lead, rest = c.middle.text()
	}
	if omitted = c.passed - int64(len(lead)+len(rest)); omitted > 0 {
		if whole := boundary(c.head, len(c.head)); lead == nil {
			c.head, omitted = c.head[:whole], omitted+int64(len(c.head)-whole)
		}
		note = fmt.Appendf(nil, "\n[assay left out %d bytes of output here]\n", omitted)
	}
	return slices.Concat(c.head, lead, note, rest, c.tail), omitted
}
