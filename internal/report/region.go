package report

import (
	"fmt"
	"strings"
)

// The cursor rests on a blank line above the live region, so erasing is "all
// below the cursor" and needs no count of lines, which a resize would falsify.
// The erase starts at the second column because tmux saves the screen to its
// history when all of it is cleared.
const (
	eraseRegion = "\r\x1b[K\x1b[C\x1b[J\r"
	wrapOff     = "\x1b[?7l"
	wrapOn      = "\x1b[?7h"
)

type span struct {
	style style
	text  string
}

type row []span

// region draws rows under the cursor and returns to it. Wrapping is off
// meanwhile, so a row takes one line even if its width was misjudged. No mode
// outlasts the write: a killed process leaves a working terminal.
func region(p *page, rows []row, columns, height int) string {
	// Half the screen leaves room for the rows to wrap when it is narrowed.
	rows = rows[:min(len(rows), height/2)]
	if len(rows) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(wrapOff)
	for _, r := range rows {
		b.WriteString("\r\n")
		room := columns - 1
		for _, s := range r {
			text := clip(s.text, room)
			b.WriteString(p.paint(s.style, text))
			if text != s.text {
				break
			}
			room -= width(text)
		}
	}
	fmt.Fprintf(&b, "\r\x1b[%dA%s", len(rows), wrapOn)
	return b.String()
}
