package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/coverage"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/selection"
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
	coverage coverage.Profile
	// notices holds the tests that each notice is about.
	notices map[event.Diagnostic][]string
	// withheld holds the tests that lacked each variable.
	withheld map[string][]string
	// causes counts, among the tests that missed, those for which each input had changed.
	causes           map[string]int
	misses           int
	firstRun, endRun time.Time
}

func newTally(emit func(event.Event)) *tally {
	return &tally{
		emit: emit, verdicts: map[string]event.Test{}, building: map[string]bool{}, notices: map[event.Diagnostic][]string{}, withheld: map[string][]string{},
		causes: map[string]int{}, summary: event.Summary{Kinds: map[string]int{}, Tests: []event.Test{}},
	}
}

// planned begins the run's own events. apart is for event.Summary.ProcessPerTest.
func (t *tally) planned(e event.Planned, apart bool) {
	t.verdicts, t.summary.Tests = make(map[string]event.Test, e.Total), make([]event.Test, 0, e.Total)
	t.summary.Seed, t.summary.ProcessPerTest = e.Seed, apart
	t.tell(e)
}

func (t *tally) diagnostics() []event.Diagnostic {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.summary.Diagnostics)
}

// close returns the summary.
func (t *tally) close() event.Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.endRun.IsZero() {
		t.summary.StagesMS.Run = t.endRun.Sub(t.firstRun).Milliseconds()
	}
	return t.summary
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
	for _, d := range diagnostics {
		if d = explain(d); !slices.ContainsFunc(t.summary.Diagnostics, func(known event.Diagnostic) bool {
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
		d.Message = event.Some(ids) + ": " + d.Message
		t.diagnose(d)
	}
}

func (t *tally) setBuilding(building bool, ids ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := len(t.building)
	for _, id := range ids {
		if delete(t.building, id); building {
			t.building[id] = true
		}
	}
	if len(t.building) != before {
		t.emit(event.Building{Packages: slices.Sorted(maps.Keys(t.building))})
	}
}

// started tells that a process has, here or on a worker. Of an open unit, the first test stands for all.
func (t *tally) started(tests []selection.Test, open bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.firstRun.IsZero() {
		t.firstRun = time.Now()
	}
	for i, test := range tests {
		if open && i == 0 || !open && test.Listed() {
			t.emit(event.Started{ID: test.ID})
		}
	}
}

// withhold notes that a test asked in vain for a variable that the user has set.
func (t *tally) withhold(variable, id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.withheld[variable] = append(t.withheld[variable], id)
}

// warnWithheld gives the run's one warning about them.
func (t *tally) warnWithheld() {
	names := slices.Sorted(maps.Keys(t.withheld))
	if len(names) == 0 {
		return
	}
	ids := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(t.withheld))...))))
	d := event.Warnf(event.VariableWithheld, "%s asked for %s, which you have set and assay did not pass", event.Some(ids), strings.Join(names, ", "))
	t.diagnose(d.WithHelp(fmt.Sprintf(`use --env %s, or add pass_env = ["%s"] under [test] in %s`, strings.Join(names, " --env "), strings.Join(names, `", "`), config.Name)))
}

// missed notes the changed inputs for which some tests ran.
func (t *tally) missed(tests int, causes []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.misses += tests
	for _, cause := range causes {
		t.causes[cause] += tests
	}
}

// nameCommonCause gives one line if many tests ran for the same input.
func (t *tally) nameCommonCause() {
	const many = 10
	commonest := ""
	for _, cause := range slices.Sorted(maps.Keys(t.causes)) {
		if t.causes[cause] > t.causes[commonest] {
			commonest = cause
		}
	}
	if count := t.causes[commonest]; count >= many {
		d := event.Warnf(event.CommonCause, "%d of the %d tests that ran did so because %s", count, t.misses, commonest)
		d.Severity = event.Info
		t.diagnose(d)
	}
}

// finish takes a test's verdict. executed says that its process ran.
func (t *tally) finish(planned selection.Test, test event.Test, executed bool) {
	if planned.Unselected || planned.Implicit && test.Status == event.Passed {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	test.Kind = cmp.Or(test.Kind, "unit")
	t.summary.Counts.Add(&test)
	if executed {
		t.summary.Counts.Executed++
		t.endRun = time.Now()
	}
	if test.Status != event.NotRun {
		t.summary.Kinds[test.Kind]++
	}
	if test.SkipReason == event.NotKnown {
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
