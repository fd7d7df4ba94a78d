// Package event holds what a run tells its front ends: the events as they happen,
// and the machine-readable types of the final report. File names here are
// slash-separated and relative to the workspace's root; a front end rewrites them
// for the folder its user is in.
package event

import "time"

// Event is one step of a run. A run delivers its events one at a time.
type Event interface{ event() }

// Making says that the turn has come of a declared action which the tests need.
// It and Made come before Planned.
type Making struct{ Name string }

// Made ends what Making began, whether the action ran, was cached or failed.
type Made struct{ Action Action }

// Planned comes once, after the lookup and before anything is built.
type Planned struct {
	Total, Cached int
	Seed          int64
	Sandbox       string
}

// Building names the packages that are being compiled and vetted now. It is
// empty once all are done.
type Building struct{ Packages []string }

// Started says that a test's process began.
type Started struct{ ID string }

// Printed gives a line of a running test's output. It comes only to a run that asks for
// live output, and not for a test that ends at once.
type Printed struct {
	// Test has no verdict.
	Test Test
	Line
}

// Line is a line of a Go test's output, as `go test -json` describes it.
type Line struct {
	// Owner is the full name of a test or subtest. It is "" outside any test.
	Owner, Text string
	// Action is run, pause, cont or attr for a line that announces one of those.
	Action string
	// Type is frame, error, error-continue or "".
	Type string
}

// Counted ends a process that Started for a file whose tests are known only once
// it has run. It had More tests than were planned, which may be negative.
type Counted struct {
	ID   string
	More int
}

// Finished gives a selected test's verdict, once, whether or not it Started.
type Finished struct{ Test Test }

// Timed tells of a compile, a vet, a link or a look-up that has ended. It comes only to a run that is profiled.
type Timed struct {
	Kind, Name, Note string
	Began, Ended     time.Time
}

// Timer takes such events. It may be nil.
type Timer func(Timed)

// Since tells of work that has just ended.
func (t Timer) Since(began time.Time, kind, name, note string) {
	if t != nil {
		t(Timed{kind, name, note, began, time.Now()})
	}
}

// Diagnosed reports a problem or a notice that belongs to no one test.
type Diagnosed struct{ Diagnostic Diagnostic }

func (Making) event()    {}
func (Made) event()      {}
func (Planned) event()   {}
func (Building) event()  {}
func (Started) event()   {}
func (Printed) event()   {}
func (Counted) event()   {}
func (Finished) event()  {}
func (Timed) event()     {}
func (Diagnosed) event() {}
