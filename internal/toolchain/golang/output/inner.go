package output

import "github.com/assay-build/assay/internal/event"

// A test can run tests of its own: through testing.RunTests, or in a child
// process whose output it passes on. These inner tests print framing lines like
// any other, under any name, but their results are no verdicts.
//
// An inner test that is named like a new subtest cannot be told from one here.
// reader.verdict leaves it out if it failed and the test above it did not.

// innerStart is where an inner test's text began.
type innerStart struct {
	in     *excerpt
	offset int
}

// isInner reports whether a framing line at offset belongs to an inner test.
func (tr *transcript) isInner(f framing, offset int) bool {
	t, top, starts := tr.tests[f.name], topName(f.name), tr.inner[f.name]
	switch {
	case f.action == run && t != nil && t.parent == nil && tr.running == 0:
		// Whatever inner test had this name is over, or was killed.
		delete(tr.inner, f.name)
		return false
	case f.action == run:
		// Testing starts a top-level test only while no other is running, and no
		// test while one of the same name is.
		if tr.tests[top] != nil && len(tr.inner[top]) == 0 && (t == nil || t.parent != nil && !t.open) {
			return false
		}
		tr.inner[f.name] = append(starts, innerStart{tr.current.printed, offset})
		return true
	case len(starts) == 0:
		return len(tr.inner[top]) > 0
	case f.action != finish:
		return true
	case t != nil && t.open && tr.isLastResult(f.name, offset):
		// A child process can end without a result for its test.
		delete(tr.inner, f.name)
		return false
	}
	// An inner test's errors must not be taken for those of the test around it.
	start := starts[len(starts)-1]
	start.in.dropFrom(start.offset)
	if tr.inner[f.name] = starts[:len(starts)-1]; len(starts) == 1 {
		delete(tr.inner, f.name)
	}
	return true
}

// isLastResult reports whether the result at offset is the last one for that
// name, in a process that ended in good order.
func (tr *transcript) isLastResult(name string, offset int) bool {
	if !tr.orderly {
		return false
	}
	if tr.lastResults == nil {
		tr.lastResults = map[string]int{}
		for at, line := range tr.pieces() {
			if f := parseFraming(line); at.marked && f.action == finish {
				tr.lastResults[f.name] = at.start
			}
		}
	}
	return tr.lastResults[name] == offset
}

// outlived reports whether t passed or skipped although a test below it did not.
// Testing fails every test above a failed subtest, so that was an inner test.
func outlived(t *test, below event.Verdict) bool {
	return !t.open && (t.status == event.Passed || t.status == event.Skipped) && (below.Status == event.Failed || below.Status == event.NotRun)
}
