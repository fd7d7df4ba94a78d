package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
)

var verdictHidden = event.Warnf(event.VerdictHidden, "counted as skipped, because the process exited with 0 and printed no result").
	WithHelp("leave os.Stdout and -test.v as they are when TestMain calls m.Run")

// tally passes a run's events on, one at a time, and sums them up.
type tally struct {
	mu       sync.Mutex
	emit     func(event.Event)
	summary  event.Summary
	verdicts map[string]event.Test
	building map[string]bool
	coverage golang.Coverage
	// notices holds the tests that each notice is about.
	notices          map[event.Diagnostic][]string
	firstRun, endRun time.Time
}

func newTally(emit func(event.Event)) *tally {
	return &tally{
		emit: emit, verdicts: map[string]event.Test{}, building: map[string]bool{}, notices: map[event.Diagnostic][]string{},
		summary: event.Summary{Kinds: map[string]int{}, Tests: []event.Test{}},
	}
}

// expect makes room for some tests' verdicts, before the first comes.
func (t *tally) expect(tests int) {
	t.verdicts, t.summary.Tests = make(map[string]event.Test, tests), make([]event.Test, 0, tests)
}

// tell passes on an event that adds nothing to the summary.
func (t *tally) tell(e event.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.emit(e)
}

// diagnose drops a repeat: many packages can fail on one error.
func (t *tally) diagnose(diagnostics ...event.Diagnostic) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, d := range explainAll(diagnostics) {
		if !slices.ContainsFunc(t.summary.Diagnostics, func(known event.Diagnostic) bool {
			return known.Message == d.Message && known.File == d.File && known.Line == d.Line && known.Column == d.Column
		}) {
			t.summary.Diagnostics = append(t.summary.Diagnostics, d)
			t.emit(event.Diagnosed{Diagnostic: d})
		}
	}
}

// notice holds back something that may be true of many tests, to say it once.
func (t *tally) notice(d event.Diagnostic, id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notices[d] = append(t.notices[d], id)
}

func (t *tally) flushNotices() {
	for _, d := range slices.SortedFunc(maps.Keys(t.notices), func(a, b event.Diagnostic) int { return strings.Compare(a.Message, b.Message) }) {
		ids := t.notices[d]
		slices.Sort(ids)
		d.Message = some(ids) + ": " + d.Message
		t.diagnose(d)
	}
}

func (t *tally) setBuilding(building bool, groups ...*group) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := len(t.building)
	for _, g := range groups {
		if delete(t.building, g.ID); building {
			t.building[g.ID] = true
		}
	}
	if len(t.building) != before {
		t.emit(event.Building{Packages: slices.Sorted(maps.Keys(t.building))})
	}
}

func (t *tally) started(task *task) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.firstRun.IsZero() {
		t.firstRun = time.Now()
	}
	for i, test := range task.tests {
		if task.group.open() && i == 0 || !task.group.open() && test.listed() {
			t.emit(event.Started{ID: test.id})
		}
	}
}

// counted gives an open unit's task the tests that its process found.
func (t *tally) counted(task *task, tests []test) {
	t.mu.Lock()
	defer t.mu.Unlock()
	planned := task.count()
	task.tests = tests
	t.emit(event.Counted{ID: tests[0].id, More: task.count() - planned})
}

// finish takes a test's verdict. executed says that its process ran.
func (t *tally) finish(planned test, test event.Test, executed bool) {
	if planned.unselected || planned.implicit && test.Status == event.Passed {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	test.Kind = cmp.Or(test.Kind, "unit")
	c := &t.summary.Counts
	counter := map[event.Status]*int{
		event.Passed: &c.Passed, event.Failed: &c.Failed, event.Skipped: &c.Skipped, event.Flaky: &c.Flaky, event.NotRun: &c.NotRun,
	}[test.Status]
	*counter++
	c.Total++
	if test.Cached {
		c.Cached++
	}
	if executed {
		c.Executed++
		t.endRun = time.Now()
	}
	if test.Status != event.NotRun {
		t.summary.Kinds[test.Kind]++
	}
	if test.SkipReason == output.NotKnown {
		t.notices[verdictHidden] = append(t.notices[verdictHidden], test.ID)
	}
	t.verdicts[test.ID] = test
	t.emit(event.Finished{Test: test})
}

func (t *tally) cover(profile []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(profile) > 0 {
		_ = t.coverage.Add(profile) // A test that crashed may leave part of one.
	}
}
