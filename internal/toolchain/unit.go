package toolchain

import "github.com/assay-build/assay/internal/event"

// Unit is a set of tests that one command can run: a test file, or a binary.
type Unit struct {
	// File is the absolute path of the file that stands for it. A test's id is that
	// from the workspace's root, a colon and its name, which must tell it from
	// those of other units of the same file.
	File string
	// Label tells it from other units of the same file, if there are any.
	Label string
	// Listed says that Tests are all its tests, and that each gets an action of its
	// own. Otherwise one action runs the unit, and so finds its tests.
	Listed bool
	Tests  []Test
	// Command runs the listed test of that name. For a unit that is not listed it
	// runs at least the tests whose names contain name, which may be "". args are
	// the user's own, from after --.
	Command func(name string, args []string) Command
	// Read gives a result for each test that ran or was skipped. complete says that
	// the runner itself reported reaching its end, and that the results explain its
	// exit code. Without that the unit fails, with its whole output.
	Read func(name string, outcome Outcome) (results []Result, complete bool)
}

// Test is a test's name and place.
type Test struct {
	Name string
	// File is absolute, or "" for the unit's own. Line is 0 if it is not known.
	File string
	Line int
	// End is its last line, if that is known.
	End int
	// StartUp says that it stands for the whole run of a program that has no test.
	StartUp bool
}

// Result is what became of one test. Its Verdict has the test's name. A Failure's
// files are absolute, and its Source and Rerun are left empty, as is a Diff that
// follows from Expected and Actual. In a unit that is not listed, a failure with no
// name is that of the whole unit, and shows whichever tests were selected.
type Result struct {
	Verdict event.Verdict
	// File and Line are as in Test.
	File string
	Line int
	// Output is what the test printed, with the runner's account of its failure.
	Output string
	// Parallel says, under the race detector, that it runs beside others when they share a process.
	Parallel bool
	// Mixed says that it was repeated in one process, and both passed and failed.
	Mixed bool
}
