// Package actions is the result cache. A lookup has two steps: an action's key
// covers what is known before it runs, and under the key lie a few recent
// traces, each a list of what one run really used. A result is reused when
// every digest in its trace still holds.
package actions

import (
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
)

// Input is a name and the digest that it had.
type Input struct {
	Name   string
	Digest cas.Digest
}

// Settings is what many actions' keys have in common: the toolchain, flags,
// environment and so on. It is immutable.
type Settings struct {
	inputs  []Input
	encoded []byte
	digest  cas.Digest
}

// NewSettings takes the inputs in any order.
func NewSettings(inputs []Input) *Settings {
	inputs = slices.Clone(inputs)
	slices.SortStableFunc(inputs, func(a, b Input) int { return strings.Compare(a.Name, b.Name) })
	encoded := encodeTable(inputs)
	return &Settings{inputs: inputs, encoded: encoded, digest: cas.Sum(encoded)}
}

// Action is a piece of work whose result can be reused.
type Action struct {
	Name     string
	Settings *Settings
}

// Key identifies an action in every checkout and on every machine.
type Key cas.Digest

// Key returns the action's key.
func (a Action) Key() Key { return Key(cas.Join(a.Name, string(a.Settings.digest[:]))) }

// Trace is what one run of an action used.
type Trace struct {
	// Code holds functions and declarations. Snapshot covers all the source
	// that they were drawn from.
	Code     []Input
	Snapshot cas.Digest
	// Paths holds files and whatever else is cheap to check on every lookup.
	Paths []Input
}

// State gives the digests that names have now. Its methods are called
// concurrently.
type State interface {
	// Snapshot settles the digest of every code name, so that a lookup calls
	// Code only for source that no earlier lookup has compared.
	Snapshot() cas.Digest
	Code(name string) cas.Digest
	Path(name string) cas.Digest
}

// Result is what a run of an action gave.
type Result struct {
	// Failed results are remembered and must not be reused.
	Failed bool
	// Report is the caller's own account of the run. It is read on every
	// lookup, so it should be small.
	Report []byte
	// Files are the run's outputs, read on demand through Cache.Read.
	Files []File
}

// File is one named output of a run.
type File struct {
	Name string
	// Data is the content of a new file. A stored file that is large has none
	// until Cache.Read fetches it.
	Data []byte
	blob cas.Digest
}
