package output

import (
	"fmt"
	"path"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

const (
	// raceStatus is the race detector's exit status.
	raceStatus       = 66
	raceHeadline     = "WARNING: DATA RACE\n"
	raceInTest       = "race detected during execution of test"
	raceOutsideTests = string(rune(Marker)) + "testing: race detected outside of test execution\n"
)

// race explains a data race from the report in a test's text. The detector does
// not say whose report it prints, so it may lie in a parallel test's text.
func (r *reader) race(text string) *event.Failure {
	if strings.Contains(text, raceHeadline) {
		return r.parseRace(text)
	}
	if r.firstRace == nil {
		r.firstRace = r.parseRace(r.transcript.text)
	}
	return new(*r.firstRace)
}

func (r *reader) parseRace(text string) *event.Failure {
	f := &event.Failure{Code: event.Race, Message: "data race"}
	_, report, _ := strings.Cut(text, raceHeadline)
	report, _, _ = strings.Cut(report, "\n==================")
	var accesses []string
	for block := range strings.SplitSeq(report, "\n\n") {
		stack := parseGoroutine(block).stack
		frames := r.places.frames(stack)
		if f.Frames == nil {
			r.places.setFrames(f, frames)
		}
		if len(stack) == 0 {
			continue
		} else if frames == nil {
			frames = []event.Frame{{Function: stack[0].function, File: stack[0].file, Line: stack[0].line}} // That side is all in other people's code.
		}
		// A path in a message cannot be rewritten for the folder the user is in.
		heading, _, _ := strings.Cut(block, "\n")
		if access, _, ok := strings.Cut(heading, " at 0x"); ok && len(accesses) < 2 {
			at := frames[0]
			accesses = append(accesses, fmt.Sprintf("%s in %s (%s:%d)", strings.ToLower(access), path.Base(at.Function), path.Base(at.File), at.Line))
		}
	}
	if len(accesses) > 0 {
		f.Message = clip(f.Message+": "+strings.Join(accesses, ", "), messageLimit)
	}
	return f
}
