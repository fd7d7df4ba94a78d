package pipeline

import (
	"hash/fnv"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/toolchain/golang"
)

// Request says which tests to take and how to run them.
type Request struct {
	// Targets are as the user typed them. None means all below the session's Dir.
	Targets []string
	// Name, Kind, Failed and Shard narrow the selection.
	Name, Kind string
	// Suite and Tool name the only suite and test runner to take.
	Suite, Tool string
	Failed      bool
	Shard       Shard
	// Affected is a git revision, MergeBase or "".
	Affected string

	// Flags are those of `go test`, and Args go to the tests.
	Flags []golang.Flag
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
	Series *Series
	// Early gives verdicts before vet's, and type-checks in place of compiling
	// where no test runs. Session.Vet must follow.
	Early bool

	vetOnly bool
	// audit is the share of cached results to rerun, and nothing else.
	audit float64
}

// Shard is part Index, from 1, of Count. The zero Shard is the whole.
type Shard struct{ Index, Count int }

// holds depends on the name alone, so machines agree whatever their stores hold.
func (s Shard) holds(name string) bool {
	return s.Count == 0 || int(rank(0, name)%uint64(s.Count)) == s.Index-1
}

// rank places a name in the order that a seed gives.
func rank(seed int64, name string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name)) // It cannot fail.
	// FNV's own bits are too regular for names that differ in their last letter.
	x := hash.Sum64() + uint64(seed)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// narrowed reports whether the selection depends on stored traces.
func (r Request) narrowed() bool { return r.Affected != "" || r.Kind != "" || r.audit > 0 }

// mayBeEmpty reports whether selecting nothing is a pass.
func (r Request) mayBeEmpty() bool { return r.Failed || r.vetOnly }

// expectsTests reports whether a run that ends with no verdict is an error.
func (r Request) expectsTests() bool {
	return !r.mayBeEmpty() && r.Affected == "" && r.Shard.Count == 0 && r.audit == 0
}
