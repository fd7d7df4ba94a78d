package toolchain

import (
	"strconv"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/sandbox"
)

// Folder stands, in a command's arguments and variables, for a writable folder
// of its own. What it does there is in no trace.
const Folder = executor.Folder

// SurveyMark is a file's name in that Folder. A tool that looks at every file,
// only to learn which there are, looks this one up before and after: see
// sandbox.Access.Surveyed.
const SurveyMark = executor.SurveyMark

// Command is one run of a tool in the sandbox. Its arguments, folder, keyed
// variables and given files are in the key, with the workspace's path taken out,
// and what it reads is in the trace. Its environment is that of a test, with PATH
// and the ecosystems' Homes.
type Command struct {
	// Args starts with a path, or with a name to look for on PATH.
	Args []string
	Dir  string
	Env  []Variable
	// Given files are put in its Folder. Wanted ones start there empty, and are read back.
	Given  map[string][]byte
	Wanted []string
	// Readable paths stay visible although they lie in the user's home or /tmp.
	// Shared folders are really writable, and in no trace. What a tool reads in
	// Trusted folders is in no trace either, so a key must hold their version.
	Readable, Shared, Trusted []string
	// Weigh, if not nil, says how each path that it used joins the trace.
	Weigh func(sandbox.Access) Weight
	// Spawned, if not nil, reports whether a test started a program, for a tool that starts some of its own.
	Spawned func(sandbox.Outcome) bool
	// SeesTimes adds the modification times of the workspace's files to the trace.
	SeesTimes bool
}

// Variable is one entry of a command's environment.
type Variable = environ.Variable

// Weight is how a path joins a trace.
type Weight int

const (
	// AsSeen covers a file's content if it was read, and else its type, mode and size.
	AsSeen Weight = iota
	// AsRead covers a file's content although it was only looked at, as by a tool
	// that has a cache of its own.
	AsRead
	// Unlisted is AsSeen, but leaves out the names in a folder that only a survey listed.
	Unlisted
	// Unused leaves it out. No verdict may be able to depend on it.
	Unused
)

// AllRead is the Weigh of a tool that skips the files that it takes to be unchanged.
func AllRead(sandbox.Access) Weight { return AsRead }

// Step is a command whose outcome is wanted: a listing, a check or a build.
type Step struct {
	// Name is what reports call it, such as "cargo build".
	Name string
	Command
	// Sound, if not nil, reports whether an outcome may be stored. Without it one
	// may if its exit code is 0.
	Sound func(Outcome) bool
	// Prepare, if not nil, is called before the command really runs. No two
	// processes of assay are between that and the command's end for one step at once.
	Prepare func() error
	// Finish, if not nil, is called when the command has ended, in the same turn as
	// Prepare, with the paths that it used. Those are nil unless all were observed.
	Finish func(Outcome, []sandbox.Access)
	// Products, if not nil, lists files that it made in Shared folders. The
	// outcome is reused only while they are as it left them.
	Products func(Outcome) []string
	// Toolchain gives it the Tools that a Planner has for its folder.
	Toolchain bool
	// Writes lets it write to the workspace. The outcome is reused only while what
	// it wrote is as it left it.
	Writes bool
	// Installs runs it outside the sandbox with the user's environment and network,
	// every time, and tells the user so.
	Installs bool
}

// Outcome is how a command ended.
type Outcome struct {
	// ExitCode is -1 if a signal or the timeout ended it.
	ExitCode int
	TimedOut bool
	Duration time.Duration
	// Output is standard output and standard error, as one stream. The middle of
	// a very long one is left out.
	Output []byte
	// Files holds the Wanted files. One that was never written is empty.
	Files map[string][]byte
	// Written lists the absolute paths of the regular files that a step with Writes
	// has made in this checkout, now or in earlier runs, and that still exist.
	Written []string
	// Redact, if not nil, takes the secrets out of a text. Output and Files hold
	// them, and the pipeline redacts whole messages, so call it before cutting one.
	Redact func(string) string
}

// skipStatus is the exit code with which a command says that it tested nothing, as for Automake.
const skipStatus = 77

// JudgedByExit is the Read of a unit whose test is a whole command.
func JudgedByExit(test Test, outcome Outcome) ([]Result, bool) {
	r := Result{
		Verdict: event.Verdict{Name: test.Name, Status: event.Passed, DurationMS: outcome.Duration.Milliseconds()},
		File:    test.File, Line: test.Line, Output: string(outcome.Output),
	}
	switch outcome.ExitCode {
	case 0:
	case skipStatus:
		r.Verdict.Status, r.Verdict.SkipReason = event.Skipped, "it ended with status "+strconv.Itoa(skipStatus)
	default:
		r.Verdict.Status, r.Verdict.Failure = event.Failed, &event.Failure{
			Code: event.AssertionFailed, Message: "it ended with status " + strconv.Itoa(outcome.ExitCode), File: test.File, Line: test.Line,
		}
	}
	return []Result{r}, outcome.ExitCode >= 0
}
