package toolchain

import (
	"context"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/sandbox"
)

// Planner finds the tests of a compiled language in one workspace, without running
// anything of the user's. It keeps what it has read, so a later plan costs little.
type Planner interface {
	// ParseTarget reads the forms of a target that only this language has. Paths start at dir.
	ParseTarget(dir, text string) (Target, bool)
	// Plan returns the groups that the targets take in, sorted by folder.
	Plan(context.Context, Request) (Found, error)
	// Tools reports false if a folder is in none of the language's projects, or its toolchain is broken.
	Tools(ctx context.Context, dir string) (environ.Tools, bool)
	// Describe names the toolchain that a folder gets.
	Describe(ctx context.Context, dir string) (string, error)
	// Save stores what planning has learnt. With nothing new it writes nothing.
	Save() error
}

// Request says what to plan. Its flags are checked even if it has no target.
type Request struct {
	// Dir is the folder that the user is in.
	Dir     string
	Targets []Target
	Flags   []Flag
	// Toolchain, if set, chooses one in the place of the user's.
	Toolchain string
	// Fresh asks the language's own tools again, whatever was kept of their answers.
	Fresh bool
}

// Found is the answer to a Request.
type Found struct {
	Groups  []Group
	Notices []event.Diagnostic
	// NoProject is the error for a target in none of the language's projects. It counts
	// only if no other tool has a project there.
	NoProject error
}

// Group is a set of tests that are found, built and reported together: a package of
// a compiled language, or a Unit. It is safe for concurrent use.
type Group interface {
	Info() *Info
	// Inputs is the part of the key that all its processes share. It holds no checkout's path.
	Inputs() []actions.Input
	// Form gives the rest of the key for a process. Only the launch's Tests, Piece and Args are set.
	Form(Launch) Form
	// Debuggee builds the launch's program for a debugger, in a folder, and returns its command line.
	Debuggee(ctx context.Context, dir string, l Launch) ([]string, error)
	// Code is nil unless the group is compiled.
	Code() Code
}

// Info is what selection and reports know of a group.
type Info struct {
	// ID is a folder or a file from the root, such as ./cart. Path is an import path, or the ID.
	ID, Path, Tool string
	// Dir is a package's folder, and File a unit's file. Just one is set, and is absolute.
	Dir, File string
	// Workspace is the folder that its tests see copy-on-write: the root, unless it lies outside.
	Workspace string
	Tests     []Test
	// Open says that its tests are known only once they have run. Tests then holds
	// just one, which stands for the whole file.
	Open bool
	// Suite names the suite whose own script or arguments found a unit, or is "".
	Suite string
	// These are a Unit's.
	Company   *Company
	Functions Functions
	Narrows   bool
	// HasSetUp says that code of the user's runs around the tests, once in each process.
	HasSetUp bool
	// MarksErrors is for event.Test.
	MarksErrors bool
	// Errors keep it from being run.
	Errors  []event.Diagnostic
	Options *Options
	Tools   environ.Tools
	Builder GroupBuilder
}

// Form is what one process adds to its group's key.
type Form struct {
	// Name tells it from every other process of the workspace.
	Name string
	// Variables are added to those of the group's Tools. Inputs covers them.
	Variables []Variable
	// Inputs is nil if it adds nothing. An error says that the process cannot start.
	Inputs func(*environ.Environment) ([]actions.Input, error)
}

// Code is the source of a compiled group, which traces cover function by function.
type Code interface {
	trace.Source
	// Explain words the code of a trace, for `assay why`.
	Explain([]actions.Input) []string
	// CheckInputs is the key of the action that compiles and vets the group.
	CheckInputs() []actions.Input
	// Surroundings covers the group's own source and what it can see of its imports. While
	// that holds, a check holds too if those imports compile. It is zero if it cannot be told.
	Surroundings() cas.Digest
	// Compiled is what a later Need.Earlier must hold.
	Compiled() []byte
	// TypeChecks reports, at once, whether the group is surely free of type errors.
	TypeChecks() bool
	// CanProbe reports whether a program with probes would say which functions these
	// tests enter, and give them the same verdicts.
	CanProbe(tests []string) bool
	// MayReadSource reports whether it can depend on source that it does not import.
	MayReadSource() bool
	// MayRead reports whether some of its tests can look at any file, or at a document if prose is set.
	MayRead(tests []string, prose bool) bool
	Footprint() Footprint
	// Cases returns the subtests, suite methods and specs that the source shows in a test.
	Cases(test string) []Case
}

// Case is a part of a test that can be a target by itself.
type Case struct {
	// Name follows the test's name and a slash in its id.
	Name string
	// File is absolute. Line and End are its first and last.
	File      string
	Line, End int
	// Tests are those that run it, and Part narrows them to it.
	Tests []string
	Part  Part
}

// Footprint is the part of the file system that a group's program is made from.
type Footprint struct {
	// Files go into it or configure it, and may not exist. Folders hold its packages.
	Files, Folders map[string]bool
	// Touches reports whether a change to a path, or to all below it, can reach the program.
	Touches func(path string) bool
}

// GroupBuilder readies many groups at once, so that they can share work.
type GroupBuilder interface {
	// Build calls ready once for each need, as soon as it is met or has failed, from one
	// goroutine. An error says that the tools could not be run, or that ctx ended.
	Build(ctx context.Context, order Order, ready func(Group, Built)) error
}

// Order is all that one run wants of a builder.
type Order struct {
	Needs []Need
	// Scratch is a folder that outlives the programs' use.
	Scratch string
	// Planned is when the groups were planned.
	Planned time.Time
	// Early asks for programs without waiting for their checks, and Fresh for none from earlier runs.
	Early, Fresh bool
	// Plain asks for no speed-up over the way in which the language's own command builds.
	Plain bool
	// Repeatable asks for programs that do not depend on how long each step took.
	Repeatable bool
	Timer      event.Timer
	// Shared is nil unless other machines share what is compiled.
	Shared SharedFiles
	// Warm lists groups for which TypeChecks should answer after later edits, if every need was met.
	Warm []Group
}

// Need is what a run wants of one group.
type Need struct {
	Group Group
	// Program is false if no test has to run, so that a check is enough.
	Program, Probes bool
	// Checked says that the group passed its check as it is now. Earlier is what
	// Code.Compiled gave when it passed in the same surroundings, or nil.
	Checked bool
	Earlier []byte
}

// Built is the answer to a need.
type Built struct {
	// Program is nil if none was wanted, or if there are Errors.
	Program Program
	Errors  []event.Diagnostic
	// NoProbes, if not nil, says why it can have none although the user may expect them.
	NoProbes *event.Diagnostic
	// Settled says that the source was as planned throughout the build.
	Settled bool
	// Coverage is the profile of a group that has no tests.
	Coverage []byte
}

// Program runs a group's tests. It is safe for concurrent use.
type Program interface {
	Action(Launch) executor.Action
	// Read interprets an outcome of that action.
	Read(Launch, executor.Outcome) Evidence
	// Follow returns a function that takes the action's output line by line, as it is printed.
	// It is nil if the output means nothing before its end.
	Follow(Launch) func(text string) []event.Line
	// Probed reports whether it has probes. Plain returns one that has none, and holds only
	// this group's tests. It builds that if need be.
	Probed() bool
	Plain(context.Context) (Program, error)
	// Discard frees its files.
	Discard()
}

// Launch is one process of a program.
type Launch struct {
	// Tests, for an open group, is one part of a name, which may be "". Args are the user's own.
	Tests, Args []string
	// Piece, if not nil, narrows its one test.
	Piece *Piece
	Env   *environ.Environment
	// Only, if not nil, narrows a unit that Narrows. Kept names tests that it need not run, as they have results.
	Only *Only
	Kept []string
	// WholeFiles asks a unit for no keys by function.
	WholeFiles bool
	// Extra variables are in no key.
	Extra map[string]string
	// Timeout is zero for none.
	Timeout time.Duration
	Seed    int64
	Level   sandbox.Level
	// Update asks the tests to rewrite their snapshots.
	Update bool
}

// Evidence is what one process showed.
type Evidence struct {
	// Results follow the order of the launch's tests. Those of an open group start with the whole
	// file's. The files in a failure are spelt from the root, and secrets are still there.
	Results []Result
	// Observation is what they depend on besides Code.
	Observation trace.Observation
	Code        []actions.Input
	// Apart says that each of an open unit's results has all that it Entered, and that only
	// those which say so leave anything that another can meet.
	Apart bool
	// Unknown, if not empty, says why what they depend on is not known.
	Unknown string
	// NeedsPlain says that probes, or other groups in the program, may have changed a verdict.
	NeedsPlain bool
	// Variables may have been looked for. Scripts are the source files that may name more.
	Variables, Scripts []string
	// Race is the race detector's first report, or "".
	Race     string
	Coverage []byte
	// Products are the files that the user asked for, by their absolute paths.
	Products map[string][]byte
}
