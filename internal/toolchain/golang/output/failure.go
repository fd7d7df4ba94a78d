package output

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// A likelihood says how surely a log entry is what failed its test.
type likelihood int

const (
	noEntry likelihood = iota
	onlyLogged
	possible
	// probable is an entry that reads like a comparison.
	probable
	certain
	// marked is an entry that testing itself calls an error.
	marked
)

// failure explains a test that failed without ending the process. inherited is
// the failure of its first failed subtest, or nil.
func (r *reader) failure(t *test, inherited *event.Failure) *event.Failure {
	printed := t.printed
	if t.status == event.Failed {
		printed = t.decisive
	}
	text := r.transcript.of(printed)
	if isExample(t) {
		if f := exampleFailure(text); f != nil {
			return f
		}
	}

	var chosen entry
	best := noEntry
	for e := range r.transcript.marks.entries(text) {
		if strings.HasPrefix(e.raw, raceInTest) {
			if inherited != nil && inherited.Code == event.Race {
				return new(*inherited)
			}
			return r.race(text)
		}
		// The first error is the likely cause of later ones. Among entries that
		// may be no error at all, the last is the one that t.Fatal would print.
		if l := r.likelihood(e); l > best || l == best && l <= possible {
			chosen, best = e, l
		}
	}
	switch {
	case inherited != nil && (best < certain || inherited.Code != event.AssertionFailed):
		return new(*inherited)
	case best == noEntry:
		return &event.Failure{Code: event.AssertionFailed, Message: withDetail("the test failed without a message", lastLines(r.transcript.marks.remove(text), 20))}
	}
	return r.assertion(chosen)
}

func (r *reader) likelihood(e entry) likelihood {
	switch call := r.places.find(e.at).call; {
	case e.isError:
		return marked
	case call == logCall || call == skipCall:
		return onlyLogged
	case call == failCall || strings.Contains(e.raw, testifyTrace):
		return certain
	case strings.Contains(e.raw, "want") || strings.Contains(e.raw, "xpected"):
		return probable
	}
	return possible
}

func (r *reader) assertion(e entry) *event.Failure {
	message := e.message()
	if f := r.recovered(message); f != nil && !strings.Contains(message, testifyTrace) {
		return f
	}
	f := &event.Failure{Code: event.AssertionFailed, Message: message}
	at := r.places.find(e.at)
	if report, ok := parseTestify(message); ok {
		report.explain(f)
		at = r.testifyPlace(report, e.at)
	} else if !explainCmp(f, message) {
		explainValues(f, message)
	}
	at.mark(f)
	f.Message = cmp.Or(strings.TrimSpace(f.Message), "the test failed without a message")
	if at.file == "" {
		f.Message = fmt.Sprintf("%s:%d: %s", e.at.file, e.at.line, f.Message)
	}
	f.Message = clip(f.Message, messageLimit)
	return f
}

// skipReason prefers the entry of t.Skip to those of cleanups, which come later.
func (r *reader) skipReason(t *test) string {
	ranks := [...]int{failCall: 1, logCall: 1, otherCall: 2, skipCall: 3}
	var chosen entry
	best := 0
	for e := range r.transcript.marks.entries(r.transcript.of(t.decisive)) {
		if rank := ranks[r.places.find(e.at).call]; rank >= best {
			chosen, best = e, rank
		}
	}
	return clip(strings.TrimSpace(chosen.message()), messageLimit)
}
