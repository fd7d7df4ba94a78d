package output

import (
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// mainGoroutine starts every top-level test.
const mainGoroutine = "1"

// atFault gives the innermost tests that an abnormal end is blamed on. It is
// empty if the end came from outside any test.
func (r *reader) atFault() []*test {
	root, c := &r.transcript.root, r.crash
	if c != nil && c.timedOut {
		// The list leaves out tests that wait for their turn, but also Examples.
		if named := busyBelow(root, func(t *test) bool { return c.running[t.name] }); len(named) > 0 {
			return named
		}
	}
	if c != nil && !c.hang && len(c.goroutines) > 0 {
		if t := r.crashedIn(c.goroutines[0]); t != nil {
			return []*test{t}
		}
	}
	running := busyBelow(root, unpaused)
	// With GOTRACEBACK=none, only the message shows that testing saw the panic.
	if len(running) == 0 && c != nil && c.recovered && len(c.goroutines) == 0 && root.lastFailed != nil && !r.transcript.summarised {
		return []*test{panicked(root.lastFailed, !root.lastFailed.movedOn)}
	}
	return running
}

func unpaused(t *test) bool { return !t.paused }

// busyBelow gives the unfinished tests below t that are busy and have no such subtest.
func busyBelow(t *test, busy func(*test) bool) []*test {
	var found []*test
	for _, sub := range t.subtests {
		if !sub.open {
			continue
		}
		if below := busyBelow(sub, busy); len(below) > 0 {
			found = append(found, below...)
		} else if busy(sub) {
			found = append(found, sub)
		}
	}
	return found
}

// crashedIn gives the test that g belongs to, or nil if that cannot be told.
func (r *reader) crashedIn(g goroutine) *test {
	owner := r.owner(g)
	// Before it lets a test's own panic go on, testing fails the test and each
	// above it. It does not in a synctest bubble.
	deferred := g.calls("testing.tRunner.func") || g.calls("testing.fRunner.func")
	if deferred && strings.HasPrefix(r.crash.message, "panic: ") && !g.calls("testing/synctest.") {
		failed := owner
		if owner == nil || owner.open || owner.status != event.Failed {
			failed = r.transcript.root.lastFailed
		}
		if failed != nil && !failed.open && !r.transcript.summarised {
			return panicked(failed, g.creator != mainGoroutine)
		}
	}
	if owner != nil && owner.open {
		if running := busyBelow(owner, unpaused); len(running) == 1 {
			return running[0]
		}
	}
	return owner
}

// panicked follows the run of failures that a panic printed down from top. A
// parent that was heard from after a subtest failed outlived that failure,
// unless only its cleanup spoke.
func panicked(top *test, inSubtest bool) *test {
	t := top
	for inSubtest && t.lastFailed != nil && (t == top || !t.movedOn) {
		t = t.lastFailed
	}
	return t
}

// owner gives the outermost selected test whose code is on g's stack.
func (r *reader) owner(g goroutine) *test {
	for _, c := range slices.Backward(g.stack) {
		if t := r.transcript.tests[declaration(c.function)]; t != nil && t.started {
			return t
		}
	}
	return nil
}

// hangs is where a top-level test's goroutines stood when the process was stopped.
type hangs struct {
	frames []event.Frame
	// differ says that its subtests stood at several places. A traceback does not
	// tell which stood where.
	differ bool
}

func (r *reader) hangs() map[*test]hangs {
	owners := map[string]*test{}
	for _, g := range r.crash.goroutines {
		owners[g.id] = r.owner(g)
	}
	found := map[*test]hangs{}
	for _, g := range r.crash.goroutines {
		owner := owners[g.id]
		if owner == nil {
			owner = owners[g.creator]
		}
		runsTest := g.calls("testing.tRunner") || g.calls("testing.fRunner") || g.calls("testing.runExample")
		if owner == nil || !runsTest || g.waitsInTesting() {
			continue
		}
		h, frames := found[owner], r.places.frames(g.stack)
		if h.frames == nil {
			h.frames = frames
		}
		h.differ = h.differ || !slices.Equal(h.frames, frames)
		found[owner] = h
	}
	return found
}
