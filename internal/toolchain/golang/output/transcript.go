package output

import (
	"iter"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

const cutNotice = "[assay left out "

// test is a test or subtest, over all the times that it ran.
type test struct {
	name     string
	parent   *test
	subtests []*test
	// shown is shared by a top-level test and all below it.
	shown *listing

	started, open, paused bool
	// status is the weightiest of its results, or empty if it has none.
	status       event.Status
	milliseconds int64
	attributes   []event.Attribute
	// printed is the text of its latest run, and decisive that of the run which
	// set status.
	printed, decisive *excerpt
	// endings are the result lines of its subtests that wait to be shown.
	endings []endingLine

	// lastFailed is the subtest that failed last in this run. movedOn says that
	// this test was heard from afterwards.
	lastFailed *test
	movedOn    bool

	// fault is set if the process ended because of this very test. blamed and
	// hungAt are then set on its top-level test.
	fault  *event.Failure
	blamed bool
	hungAt []event.Frame
}

// runs is 1 for a test that is open and not paused, and otherwise 0.
func (t *test) runs() int {
	if t.open && !t.paused {
		return 1
	}
	return 0
}

func (t *test) top() *test {
	for t.parent != nil {
		t = t.parent
	}
	return t
}

// excerpt is some stretches of the output.
type excerpt struct{ spans []span }

type span struct{ start, end int }

func (e *excerpt) add(s span) {
	if n := len(e.spans); n > 0 && e.spans[n-1].end == s.start {
		e.spans[n-1].end = s.end
	} else {
		e.spans = append(e.spans, s)
	}
}

// dropFrom forgets the stretches from an offset on.
func (e *excerpt) dropFrom(offset int) {
	for n := len(e.spans); n > 0 && e.spans[n-1].end > offset; n = len(e.spans) {
		if e.spans[n-1].end = offset; e.spans[n-1].start >= offset {
			e.spans = e.spans[:n-1]
		}
	}
}

// transcript is the output, sorted by test.
type transcript struct {
	text  string
	marks marks
	// root stands above the selected tests, which are its subtests. It is no
	// test's parent, and what was printed outside any test is its text.
	root  test
	tests map[string]*test
	// nameLengths spares a name with many slashes from hashing every prefix.
	nameLengths map[int]bool
	current     *test
	// trailer is what was printed outside any test since the last one ended.
	trailer excerpt
	// summarised says that the PASS or FAIL after all tests came, and saidFail
	// that it was FAIL.
	summarised, saidFail bool
	cut                  bool

	// running counts the top-level tests that are open and not paused.
	running int
	// inner holds the unfinished inner tests, by name.
	inner map[string][]innerStart
	// orderly says that the process exited as testing does. lastResults memoises
	// the offset of each name's last result.
	orderly     bool
	lastResults map[string]int
}

// transcribe sorts text among the selected tests. From textEnd on it heeds only
// framing lines, since the rest is a crash report that is yet to be blamed.
func transcribe(p Process, text string, textEnd int) *transcript {
	tr := &transcript{
		text: text, marks: marks(p.MarksErrors), tests: map[string]*test{}, nameLengths: map[int]bool{}, inner: map[string][]innerStart{},
		orderly: p.Signal == "" && !p.TimedOut && (p.ExitCode == 0 || p.ExitCode == failStatus),
	}
	tr.root.printed, tr.root.shown = &excerpt{}, &listing{}
	tr.current = &tr.root
	for _, name := range p.Tests {
		if tr.tests[name] == nil {
			tr.root.subtests = append(tr.root.subtests, tr.add(name, nil))
		}
	}
	if len(tr.root.subtests) == 1 {
		tr.root.shown = tr.root.subtests[0].shown
	}
	for at, piece := range tr.pieces() {
		if (!at.marked || !tr.heed(piece, at.start)) && at.start < textEnd {
			tr.print(span{at.start, min(at.start+len(piece), textEnd)})
		}
	}
	return tr
}

// pieceStart is the offset of a piece of a line, and whether a Marker is before it.
type pieceStart struct {
	start  int
	marked bool
}

// pieces splits the output at the ends of lines and at each Marker, since a
// framing line follows at once on text that lacked a newline.
func (tr *transcript) pieces() iter.Seq2[pieceStart, string] {
	return func(yield func(pieceStart, string) bool) {
		offset := 0
		for line := range strings.Lines(tr.text) {
			from, marked := 0, false
			for i := 0; i <= len(line); i++ {
				if next := strings.IndexByte(line[i:], Marker); next < 0 {
					i = len(line)
				} else if i += next; tr.marks.escaped(line[from:i]) {
					continue
				}
				if from < i && !yield(pieceStart{offset + from, marked}, line[from:i]) {
					return
				}
				from, marked = i+1, true
			}
			offset += len(line)
		}
	}
}

func (tr *transcript) add(name string, parent *test) *test {
	t := &test{name: strings.Clone(name), parent: parent, printed: &excerpt{}}
	if parent == nil {
		t.shown = &listing{}
	} else {
		t.shown, parent.subtests = parent.shown, append(parent.subtests, t)
	}
	tr.tests[t.name], tr.nameLengths[len(name)] = t, true
	return t
}

func (tr *transcript) of(e *excerpt) string {
	if len(e.spans) == 1 {
		return tr.text[e.spans[0].start:e.spans[0].end]
	}
	var b strings.Builder
	for _, s := range e.spans {
		b.WriteString(tr.text[s.start:s.end])
	}
	return b.String()
}

func (tr *transcript) print(s span) {
	line := tr.text[s.start:s.end]
	tr.cut = tr.cut || strings.HasPrefix(line, cutNotice)
	tr.current.printed.add(s)
	tr.current.shown.print(tr.current.name, line)
	if tr.current == &tr.root {
		tr.trailer.add(s)
	}
}

// heed applies a marked line. It returns false for one that is only text.
func (tr *transcript) heed(line string, offset int) bool {
	f := parseFraming(line)
	switch {
	case f.action == summary || f.action == focus && f.name == "":
		// While a test is running, these come from its inner tests.
		if tr.running == 0 {
			tr.summarised, tr.saidFail = tr.summarised || f.action == summary, tr.saidFail || f.status == event.Failed
			tr.current = &tr.root
		}
		return true
	case f.action == unknown:
		return false
	case tr.isInner(f, offset):
		if f.action != focus {
			tr.current.shown.print(tr.current.name, line)
		}
		return true
	}
	t := tr.named(f)
	if t == nil {
		return false
	}
	tr.current, tr.trailer.spans = t, tr.trailer.spans[:0]
	if t.parent == nil {
		tr.running -= t.runs()
		defer func() { tr.running += t.runs() }()
	}
	switch f.action {
	case focus:
		t.movedOn = true
		return true
	case finish:
		tr.finish(t, f, line)
		return true
	case run:
		t.started, t.open, t.paused, t.printed, t.lastFailed = true, true, false, &excerpt{}, nil
		tr.summarised, tr.saidFail = false, false
	case pause, resume:
		t.paused = f.action == pause
	case annotate:
		const limit = 100
		key, value, _ := strings.Cut(clip(tr.marks.remove(f.attribute), messageLimit), " ")
		if pair := (event.Attribute{Key: key, Value: value}); key != "" && len(t.attributes) < limit && !slices.Contains(t.attributes, pair) {
			t.attributes = append(t.attributes, pair)
		}
	}
	t.shown.announce(t.name, line)
	return true
}

// named finds or makes the test that f is about.
func (tr *transcript) named(f framing) *test {
	top := tr.tests[topName(f.name)]
	if top == nil {
		return nil
	}
	t := tr.tests[f.name]
	// A result needs a start, unless that can have been cut. A failure always counts.
	begins := f.action == run || f.action == finish && (tr.cut || f.status == event.Failed)
	switch {
	case t != nil && (t.started || begins):
		return t
	case begins:
		return tr.add(f.name, tr.parentOf(f.name, top))
	}
	return nil
}

// parentOf gives the running test with the longest name that leads name. The
// slashes alone do not tell, since a subtest's own name can hold some.
func (tr *transcript) parentOf(name string, top *test) *test {
	for i := strings.LastIndexByte(name, '/'); i > len(top.name); i = strings.LastIndexByte(name[:i], '/') {
		if !tr.nameLengths[i] {
			continue
		}
		if t := tr.tests[name[:i]]; t != nil && t.open && !t.paused {
			return t
		}
	}
	return top
}

var weights = map[event.Status]int{event.Skipped: 1, event.Passed: 2, event.Failed: 3}

func (tr *transcript) finish(t *test, f framing, line string) {
	t.started, t.open = true, false
	t.milliseconds += f.duration.Milliseconds()
	if weights[f.status] > weights[t.status] {
		t.status, t.decisive = f.status, t.printed
	}
	t.shown.end(t, line)
	above := t.parent
	if above == nil {
		above = &tr.root
	}
	if f.status == event.Failed {
		above.lastFailed, above.movedOn = t, false
	}
	tr.current = above
	if f.status == event.Failed && isExample(t) {
		// An Example's got and want follow its result.
		t.printed.spans, tr.current = nil, t
	}
}

func isExample(t *test) bool { return t.parent == nil && strings.HasPrefix(t.name, "Example") }
