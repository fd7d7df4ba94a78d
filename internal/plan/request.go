package plan

import (
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/series"
	"github.com/assay-build/assay/internal/toolchain"
)

// MergeBase is the Request.Affected for where HEAD left the default branch.
const MergeBase = "merge-base"

// Request says which tests to take and how to run them.
type Request struct {
	// Targets are as the user typed them. None means all below the workspace's Dir.
	Targets []string
	// Name, Kind, Failed and Shard narrow the selection.
	Name, Kind string
	// Suite and Tool name the only suite and test runner to take.
	Suite, Tool string
	Failed      bool
	Shard       selection.Shard
	// Affected is a git revision, MergeBase or "".
	Affected string

	// Flags are those of `go test`, and Args go to the tests.
	Flags []toolchain.Flag
	Args  []string
	// Env holds NAME or NAME=VALUE.
	Env []string
	// Seed is nil for a random one.
	Seed           *int64
	Jobs, Retries  int
	NoCache, Write bool
	// CheckDeterminism builds each action twice.
	CheckDeterminism bool
	// KeepFailed keeps the database of a test that fails.
	KeepFailed bool
	// Verbose asks for the output of tests that pass too.
	Verbose bool
	// Remote holds the --remote flags.
	Remote []config.Override

	// Series is nil for a run by itself.
	Series *series.Series
	// Early gives verdicts before the checks', and type-checks in place of compiling
	// where no test runs. A run with CheckOnly, which takes no test, must follow.
	Early, CheckOnly bool
	// Audit, if above 0, is the share of cached results to rerun, and nothing else.
	Audit float64
}

// narrowed reports whether the selection depends on stored traces.
func (r Request) narrowed() bool { return r.Affected != "" || r.Kind != "" || r.Audit > 0 }

// mayBeEmpty reports whether selecting nothing is a pass.
func (r Request) mayBeEmpty() bool { return r.Failed || r.CheckOnly }

// ExpectsTests reports whether a run that ends with no verdict is an error.
func (r Request) ExpectsTests() bool {
	return !r.mayBeEmpty() && r.Affected == "" && r.Shard.Count == 0 && r.Audit == 0
}
