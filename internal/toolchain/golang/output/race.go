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
		frames := r.places.frames(parseGoroutine(block).stack)
		if len(frames) == 0 {
			continue
		}
		if f.Frames == nil {
			r.places.setFrames(f, frames)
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
