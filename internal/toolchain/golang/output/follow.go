package output

import (
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// Follower says whose each line of a running binary's output is. It judges nothing: only Read gives verdicts.
type Follower struct {
	tests   []string
	marks   marks
	owner   string
	inError bool
}

// NewFollower follows a process that runs some top-level tests. marksErrors is as in Process.
func NewFollower(tests []string, marksErrors bool) *Follower {
	return &Follower{tests: tests, marks: marks(marksErrors)}
}

var announced = map[action]string{run: "run", pause: "pause", resume: "cont"}

// Take reads the next line. A framing line follows at once on text that lacked a newline, so it can give two.
func (f *Follower) Take(text string) (lines []event.Line) {
	at := strings.LastIndexByte(text, Marker)
	if at < 0 || f.marks.escaped(text[:at]) {
		return []event.Line{f.plain(text)}
	} else if at > 0 {
		lines = append(lines, f.plain(text[:at]))
	}
	text = text[at+1:]
	frame := parseFraming(text)
	switch {
	case frame.action == summary, frame.action == focus && frame.name == "":
		f.owner = ""
		return lines
	case frame.action == unknown || !slices.Contains(f.tests, topName(frame.name)):
		return append(lines, f.plain(text))
	}
	if f.owner, f.inError = frame.name, false; frame.action == focus {
		return lines
	}
	line := event.Line{Owner: f.owner, Text: strings.TrimLeft(f.marks.remove(text), " "), Action: announced[frame.action], Type: "frame"}
	if frame.attribute != "" {
		line.Action = "attr"
	}
	return append(lines, line)
}

func (f *Follower) plain(text string) event.Line {
	line := event.Line{Owner: f.owner, Text: f.marks.remove(text)}
	if bool(f.marks) && strings.Contains(text, errorStart+indent) {
		line.Type = "error"
	} else if f.inError {
		line.Type = "error-continue"
	}
	f.inError = line.Type != "" && !strings.HasSuffix(strings.TrimSuffix(text, "\n"), errorEnd)
	return line
}
