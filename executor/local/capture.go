package local

import (
	"bytes"
	"fmt"
	"slices"
)

const (
	// endLimit is how much of each end of an action's output is kept.
	endLimit = 4 << 20
	// markedLimit is how much of the marked lines between the ends is kept.
	markedLimit = 32 << 20
	// lineLimit is the longest marked line that is kept.
	lineLimit = 4 << 10
)

// capture holds a bounded part of any amount of output: its start, its end and
// the marked lines between them.
type capture struct {
	marker             byte
	head, marked, tail []byte
	omitted            int64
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

// cut drops the older part of the tail, but for its marked lines.
func (c *capture) cut() {
	n := len(c.tail) - endLimit
	if i := bytes.IndexByte(c.tail[n:n+lineLimit], '\n'); i >= 0 {
		n += i + 1
	}
	c.omitted += int64(n)
	for dropped := c.tail[:n]; c.marker != 0 && len(c.marked) < markedLimit; {
		start := bytes.IndexByte(dropped, c.marker)
		if start < 0 {
			break
		}
		dropped = dropped[start:]
		window := dropped[:min(len(dropped), lineLimit)]
		if end := bytes.IndexByte(window, '\n'); end >= 0 {
			window = window[:end+1]
			c.marked = append(c.marked, window...)
			c.omitted -= int64(len(window))
		}
		dropped = dropped[len(window):]
	}
	c.tail = append(c.tail[:0], c.tail[n:]...)
}

func (c *capture) finish() (output []byte, omitted int64) {
	if c.omitted == 0 {
		return slices.Concat(c.head, c.marked, c.tail), 0
	}
	note := fmt.Appendf(nil, "\n[assay left out %d bytes of output here]\n", c.omitted)
	return slices.Concat(c.head, note, c.marked, c.tail), c.omitted
}
