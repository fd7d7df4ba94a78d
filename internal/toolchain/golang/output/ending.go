package output

import (
	"fmt"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

const (
	// failStatus is testing's exit status after a failed test.
	failStatus = 1
	// reportBudget bounds the copies of one report among tests that share a process.
	reportBudget = 16 << 20
)

// ending is how a process ended.
type ending struct {
	// failure is nil if the results that testing printed explain the exit.
	failure *event.Failure
	// culprit is a failed top-level test that explains the exit. With a failure
	// and no culprit, no result of the process can be trusted.
	culprit *test
	// outside and report are in no test's listing: what was printed outside the
	// tests that shared the process, and the runtime's report of a crash.
	outside, report string
}

// ending judges the exit, and gives the tests at fault their failure.
func (r *reader) ending() ending {
	p, tr := r.process, r.transcript
	var end ending
	end.outside, end.report = r.unlisted()
	if r.hidden && p.ExitCode == 0 || p.Signal == "" && !p.TimedOut && !slices.ContainsFunc(tr.root.subtests, func(t *test) bool { return t.open }) {
		// A TestMain can drop m.Run's code. A FAIL is then a failure all the same.
		if p.ExitCode == 0 && !tr.saidFail || tr.orderly && tr.root.lastFailed != nil {
			end.culprit = tr.root.lastFailed
			return end
		}
	}
	atFault := r.atFault()
	end.failure = r.endFailure(len(atFault) > 0)
	if len(atFault) == 0 {
		return end
	}
	end.culprit = atFault[0].top()
	var hung map[*test]hangs
	if r.crash != nil && r.crash.hang {
		hung = r.hangs()
	}
	for _, t := range atFault {
		top := t.top()
		t.fault, top.blamed = new(*end.failure), true
		if h := hung[top]; h.frames != nil {
			top.hungAt = h.frames
			if !h.differ {
				r.places.setFrames(t.fault, h.frames)
			}
		}
		if r.crash == nil && t.fault.Code == event.Fault {
			t.fault.Message = withDetail(t.fault.Message, lastLines(tr.marks.remove(tr.of(t.printed)), 5))
		}
	}
	return end
}

func (r *reader) unlisted() (outside, report string) {
	if r.crash != nil {
		report = r.crash.text
	}
	root := &r.transcript.root
	if len(root.subtests) <= 1 {
		return "", report
	}
	share := max(reportBudget/len(root.subtests)/2, 2<<10)
	return clipFront(root.shown.finish(), share), clip(report, share)
}

// endFailure describes an abnormal end, which came during some test or outside all.
func (r *reader) endFailure(duringTest bool) *event.Failure {
	p, tr := r.process, r.transcript
	when := "before the test finished"
	switch {
	case r.hidden:
		when = "and does not say why: " + hiddenCause
	case duringTest:
	case !slices.ContainsFunc(tr.root.subtests, func(t *test) bool { return t.started }):
		when = "before any test started"
	case tr.summarised:
		when = "after the tests finished"
	default:
		when = "outside any test"
	}
	f := &event.Failure{Code: event.Fault}
	switch {
	case r.crash != nil && r.crash.timedOut:
		f.Code, f.Message = event.Timeout, r.crash.message
	case p.TimedOut:
		f.Code, f.Message = event.Timeout, "the process ran out of time and was killed "+when
	case r.crash != nil:
		f.Message = tr.marks.remove(r.crash.message)
	case p.Signal != "":
		f.Message = fmt.Sprintf("the process was ended by a signal (%s) %s", p.Signal, when)
	case p.ExitCode == raceStatus && strings.Contains(tr.text, raceHeadline), strings.Contains(tr.text, raceOutsideTests):
		return r.race("")
	case p.ExitCode == 0 && tr.saidFail:
		f.Message = "package testing printed FAIL, though the process exited with status 0"
	default:
		f.Message = fmt.Sprintf("the process exited with status %d %s", p.ExitCode, when)
	}
	switch {
	case r.crash != nil && len(r.crash.goroutines) > 0 && (!r.crash.hang || !duringTest):
		r.places.setFrames(f, r.places.frames(r.firstOwnStack()))
	case r.crash == nil && !duringTest:
		// A check in TestMain, such as one for leaked goroutines, may print stacks.
		trailer := tr.marks.remove(tr.of(&tr.trailer))
		f.Message = withDetail(f.Message, lastLines(trailer, 40))
		r.places.setFrames(f, r.places.frames(parseGoroutine(trailer).stack))
	}
	return f
}

// firstOwnStack gives the stack that crashed, or in a hang the first with user code.
func (r *reader) firstOwnStack() []stackCall {
	for _, g := range r.crash.goroutines {
		if !r.crash.hang || r.places.frames(g.stack) != nil {
			return g.stack
		}
	}
	return nil
}

func withDetail(message, detail string) string {
	if detail == "" {
		return message
	}
	return message + "\n" + detail
}
