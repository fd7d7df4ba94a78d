package event

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Status is a test's verdict.
type Status string

// The verdicts.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
	NotRun  Status = "not_run"
	// Flaky failed, then passed on a retry.
	Flaky Status = "flaky"
)

// Failing reports whether a status keeps a result from being reused.
func (s Status) Failing() bool { return s != Passed && s != Skipped }

// NotKnown is the SkipReason of a test whose result was never printed. The exit
// status alone cannot tell: a TestMain may drop the code of m.Run.
const NotKnown = "not known whether it passed, was skipped, or even failed: os.Stdout was redirected or closed, or -test.v was turned off"

// Verdict is what a test's process said of one test or subtest.
type Verdict struct {
	// Name is the full name, such as TestTotal/empty_cart.
	Name       string      `json:"name"`
	Status     Status      `json:"status"`
	DurationMS int64       `json:"duration_ms"`
	SkipReason string      `json:"skip_reason,omitempty"`
	Failure    *Failure    `json:"failure,omitempty"`
	Attributes []Attribute `json:"attributes,omitempty"`
	// Subtests nest as they did in the test.
	Subtests []Verdict `json:"subtests,omitempty"`
	// Errors are the parts of a top-level test's output that Go marked as errors.
	// They are not stored.
	Errors []Lines `json:"-"`
}

// Attribute is a label that a test gave itself.
type Attribute struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Edited returns a copy of v after edit has had it, and then each subtest at every depth.
// edit may change a verdict's Failure, its Frames and the list of Subtests.
func (v Verdict) Edited(edit func(*Verdict)) Verdict {
	if v.Failure != nil {
		v.Failure = new(*v.Failure)
		v.Failure.Frames = slices.Clone(v.Failure.Frames)
	}
	v.Subtests = slices.Clone(v.Subtests)
	edit(&v)
	for i, sub := range v.Subtests {
		v.Subtests[i] = sub.Edited(edit)
	}
	return v
}

// RewriteTexts replaces the reason for a skip, and each text of an attribute or a failure.
func (v *Verdict) RewriteTexts(rewrite func(string) string) {
	v.SkipReason, v.Attributes = rewrite(v.SkipReason), slices.Clone(v.Attributes)
	for i, a := range v.Attributes {
		v.Attributes[i] = Attribute{rewrite(a.Key), rewrite(a.Value)}
	}
	if f := v.Failure; f != nil {
		f.Message, f.Source, f.Diff = rewrite(f.Message), rewrite(f.Source), rewrite(f.Diff)
		f.Condition, f.Values = rewrite(f.Condition), slices.Clone(f.Values)
		for i, part := range f.Values {
			f.Values[i] = Value{rewrite(part.Expr), rewrite(part.Value)}
		}
		for _, value := range []**string{&f.Expected, &f.Actual} {
			if *value != nil {
				*value = new(rewrite(**value))
			}
		}
	}
}

// Lines are some lines of a text in a row. The text's first line is 0. They
// start after the first Skip bytes of theirs.
type Lines struct{ First, Count, Skip int }

// Test is a selected top-level test with its verdict.
type Test struct {
	// ID is the package's folder from the workspace's root, a colon and the
	// name: ./cart:TestTotal, or .:TestTotal at the root.
	ID string `json:"id"`
	Verdict
	// Variant, in a suite with a matrix, is the end of the ID: [BACKEND=memory].
	Variant string `json:"variant,omitempty"`
	Tool    string `json:"tool"`
	// Package is the import path.
	Package string `json:"package,omitempty"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Kind    string `json:"kind"`
	Cached  bool   `json:"cached"`
	Where   string `json:"where"`
	// Quarantined says that a rule keeps its failure from failing the run.
	Quarantined bool `json:"quarantined,omitempty"`
	// Reason says why the test was run and not reused.
	Reason string `json:"reason,omitempty"`
	// Hints name likely causes of a failure or skip outside the test's code.
	Hints []Hint `json:"hints,omitempty"`
	// Attachments say what a failed test's database and services saw.
	Attachments []Attachment `json:"attachments,omitempty"`
	// Output is what the test printed. It is set for a test that did not pass,
	// and for every test of a verbose run.
	Output string `json:"output,omitempty"`
	// MarksErrors says that its version of Go marks errors in the output.
	MarksErrors bool `json:"-"`
}

// Failure explains a failed test. A test that failed through a subtest
// carries a copy of the first such subtest's Failure.
type Failure struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	// Source is the text of that line when the test ran.
	Source string `json:"source,omitempty"`
	// Expected and Actual are nil where the output does not give them.
	Expected *string `json:"expected,omitempty"`
	Actual   *string `json:"actual,omitempty"`
	// Diff has lines that start with "-" for expected and "+" for actual.
	Diff string `json:"diff,omitempty"`
	// Condition is the one that led to the failure, and Values are those of its parts.
	Condition string  `json:"condition,omitempty"`
	Values    []Value `json:"values,omitempty"`
	// Spec is where the Ginkgo spec that failed is declared. Its Function is the spec's text.
	Spec *Frame `json:"spec,omitempty"`
	// Frames is the stack in the user's code, innermost first.
	Frames []Frame `json:"frames,omitempty"`
	Rerun  string  `json:"rerun,omitempty"`
}

// SpellFiles replaces the failure's file, and that of each frame.
func (f *Failure) SpellFiles(spell func(string) string) {
	if f.File = spell(f.File); f.Spec != nil {
		f.Spec = &Frame{f.Spec.Function, spell(f.Spec.File), f.Spec.Line}
	}
	for i := range f.Frames {
		f.Frames[i].File = spell(f.Frames[i].File)
	}
}

// Value is what one part of a condition came to.
type Value struct {
	Expr  string `json:"expr"`
	Value string `json:"value"`
}

// Frame is one call on a stack.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// Hint names a likely cause and the setting that mends it.
type Hint struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Help    string `json:"help"`
}

// Attachment is text from something that served a test.
type Attachment struct {
	Title string `json:"title"`
	Text  string `json:"text"`
}

// Counts tallies the selected top-level tests.
type Counts struct {
	Total    int `json:"total"`
	Passed   int `json:"passed"`
	Failed   int `json:"failed"`
	Skipped  int `json:"skipped"`
	Flaky    int `json:"flaky"`
	NotRun   int `json:"not_run"`
	Cached   int `json:"cached"`
	Executed int `json:"executed"`
	// Quarantined counts the failures that cannot fail the run. They are not among Failed.
	Quarantined int `json:"quarantined,omitempty"`
}

// Add counts a test, but not as Executed.
func (c *Counts) Add(test *Test) {
	c.Total++
	if test.Cached {
		c.Cached++
	}
	switch test.Status {
	case Passed:
		c.Passed++
	case Failed:
		if test.Quarantined {
			c.Quarantined++
		} else {
			c.Failed++
		}
	case Skipped:
		c.Skipped++
	case Flaky:
		c.Flaky++
	default:
		c.NotRun++
	}
}

// Stages gives the wall time during which each stage was busy, in
// milliseconds. Building and running overlap.
type Stages struct {
	Plan  int64 `json:"plan"`
	Build int64 `json:"build"`
	Run   int64 `json:"run"`
}

// Summary is a whole run: the data of `assay test --json`.
type Summary struct {
	Seed     int64          `json:"seed"`
	Sandbox  string         `json:"sandbox"`
	Counts   Counts         `json:"counts"`
	Kinds    map[string]int `json:"kinds"`
	StagesMS Stages         `json:"stages_ms"`
	Tests    []Test         `json:"tests"`
	// ProcessPerFile says that test files which their runner loads into one process each had their own.
	ProcessPerFile bool `json:"process_per_file,omitempty"`
	// ProcessPerTest says that Go tests which `go test` runs in one process each had
	// their own, so that none saw what another left in a global.
	ProcessPerTest bool `json:"process_per_test,omitempty"`
	// Actions are those that the tests need.
	Actions []Action `json:"actions,omitempty"`
	// Coverage is set by -cover.
	Coverage []Coverage `json:"coverage,omitempty"`
	// Watch is set by --watch.
	Watch *Watch `json:"watch,omitempty"`
	// Diagnostics repeats every Diagnosed event, for the envelope.
	Diagnostics []Diagnostic `json:"-"`
}

// Watch says what a save led to.
type Watch struct {
	Event WatchEvent `json:"event"`
	// Changed lists the files that were saved. It is empty for the first run.
	Changed []string `json:"changed"`
}

// WatchEvent is the kind of a save's answer.
type WatchEvent string

// The answers to a save.
const (
	Ran            WatchEvent = "run"
	NothingToRerun WatchEvent = "nothing_to_rerun"
	Broke          WatchEvent = "build_failed"
	ErrorsFixed    WatchEvent = "errors_fixed"
)

// Coverage counts one package's statements and those that a test reached.
type Coverage struct {
	Package    string `json:"package"`
	Statements int    `json:"statements"`
	Covered    int    `json:"covered"`
}

// Explanation answers `assay why` for one test.
type Explanation struct {
	ID string `json:"id"`
	// Cached says that the next run will reuse a result.
	Cached bool `json:"cached"`
	// Reason says why the next run will execute the test.
	Reason string `json:"reason,omitempty"`
	// LastStatus and LastReason give its last result in this checkout, and why
	// it was last executed. They are empty if there is none.
	LastStatus Status `json:"last_status,omitempty"`
	LastReason string `json:"last_reason,omitempty"`
	// Inputs describes what the reused result depends on.
	Inputs []string `json:"inputs,omitempty"`
}

// Flake is one test of `assay flakes`.
type Flake struct {
	ID string `json:"id"`
	// Passes and Failures count its verdicts from when it gave both on the same inputs.
	Passes   int `json:"passes"`
	Failures int `json:"failures"`
	// PassesOwed is how many more in a row it needs before it is cached again.
	PassesOwed  int  `json:"passes_owed"`
	Quarantined bool `json:"quarantined"`
}

// Check is one line of `assay doctor`.
type Check struct {
	Name     string   `json:"name"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Help     string   `json:"help,omitempty"`
}

// Fine is a check that found nothing to mend.
func Fine(name, format string, args ...any) Check {
	return Check{Name: name, Severity: Info, Message: fmt.Sprintf(format, args...)}
}

// Check turns a diagnostic into the check of some name.
func (d Diagnostic) Check(name string) Check {
	return Check{Name: name, Severity: d.Severity, Message: d.Message, Help: d.Help}
}

// RunPattern matches exactly the subtest with this full name. Package testing
// matches the name it reports, split at every slash, even a slash inside one
// call's name, so each piece needs anchors of its own.
func RunPattern(name string) string {
	levels := strings.Split(name, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	return strings.Join(levels, "/")
}
