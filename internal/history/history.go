// Package history is what a checkout remembers of its tests, whether or not it can be
// reused: the form of a stored report, each test's last result, the failures that still
// stand, and the tests that are known to be flaky.
package history

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/workspace"
)

const (
	// ResultsFile is the file in the store's folder that changes whenever a result is recorded.
	ResultsFile = "assay.db"
	// TrustedAfter is how many passes in a row let a flaky test be cached again.
	TrustedAfter = 10
	// flakeScope stands for a checkout in the records of flakes, which all checkouts share.
	flakeScope = "\x00flakes"
)

// History is as it was when a run began. The run's own notes go to batches.
type History struct {
	// Lasts holds the last result of each test, by id.
	Lasts map[string]actions.Last

	cache *actions.Cache
	// standing holds the failures under the run's arguments, which are kept in standingIn.
	// A pass under other arguments leaves those standing.
	standing, flakes map[string]actions.Last
	standingIn       string
	subtests         subtests
}

// Read reads that of the checkout at root. With an error, the history is empty and can be used.
func Read(cache *actions.Cache, root string) (h *History, err error) {
	h = &History{cache: cache}
	if h.Lasts, err = cache.Lasts(root); err == nil {
		h.flakes, err = cache.Lasts(flakeScope)
	}
	return h, err
}

// ReadStanding completes it. variant holds the words of the run's arguments that can change a verdict.
func (h *History) ReadStanding(root string, variant []string) {
	h.standingIn = root + "\x00failures " + cas.Join(slices.Sorted(slices.Values(variant))...).String()
	h.standing, _ = h.cache.Lasts(h.standingIn) // Read has reported the store's faults.
}

// Report returns that of a test's last result.
func (h *History) Report(id string) (Report, bool) { return single(h.Lasts[id]) }

func single(last actions.Last) (Report, bool) {
	if reports := Decode(last.Result.Report, 1); reports != nil {
		return reports[0], true
	}
	return Report{}, false
}

// Unsettled reports whether --failed takes a test: its failure stands, or a run did not get to it.
func (h *History) Unsettled(id string) bool {
	last := h.Lasts[id]
	return last.Unfinished || last.Result.Failed || h.standing[id].Result.Failed
}

// NoteStanding records whether a test fails under the run's arguments.
func (h *History) NoteStanding(b *actions.Batch, id string, failed bool) {
	if failed || h.standing[id].Result.Failed {
		b.SetLast(h.standingIn, id, actions.Last{Result: actions.Result{Failed: failed}}, nil)
	}
}

// Listing returns the tests that an open unit had when it last ran whole. id is that of the first.
func (h *History) Listing(id string) (tests []toolchain.Test) {
	if data, err := h.cache.Read(h.Lasts[id].Result, listingFile); err == nil {
		_ = json.Unmarshal(data, &tests) // The blob's digest held.
	}
	return tests
}

// ListingFile is the file of a last result that Listing reads.
func ListingFile(tests []selection.Test) actions.File {
	type entry struct {
		Name, File string
		Line       int
	}
	entries := make([]entry, len(tests))
	for i, test := range tests {
		entries[i] = entry{test.Name, test.File, test.Line}
	}
	data, _ := json.Marshal(entries) // Strings and numbers always encode.
	return actions.File{Name: listingFile, Data: data}
}

// Flake is the record of a test that has both passed and failed on the same inputs.
type Flake struct {
	// Owed is how many more passes in a row it needs before it is cached.
	Owed int
	// Passes and Failures count its verdicts while it owed any.
	Passes, Failures int
}

// Flake returns that of a test of the group at an import path, if it has one.
func (h *History) Flake(path, test string) (f Flake, known bool) {
	if len(h.flakes) == 0 {
		return f, false
	}
	record, known := h.flakes[path+":"+test]
	d := store.NewDecoder(record.Result.Report)
	if f.Owed = int(d.Int()); d.More() {
		f.Passes, f.Failures = int(d.Int()), int(d.Int())
	} else if known {
		f.Passes, f.Failures = 1, 1 // The first form of the record has no counts.
	}
	return f, known
}

// PassesOwed is how many more passes in a row a test of the group at an import path
// needs before it is cached. It is 0 for most.
func (h *History) PassesOwed(path, test string) int {
	f, _ := h.Flake(path, test)
	return f.Owed
}

// NoteVerdict records, and returns, what a test owes after a verdict. See owedAfter.
func (h *History) NoteVerdict(b *actions.Batch, path string, v event.Verdict, earlier event.Status, partial bool) int {
	f, _ := h.Flake(path, v.Name)
	now := owedAfter(f.Owed, earlier, v.Status, partial)
	if now > 0 || f.Owed > 0 {
		// A flake shows by two verdicts at once.
		if both := f.Owed == 0 || v.Status == event.Flaky; both || v.Status == event.Passed {
			f.Passes++
		}
		if f.Owed == 0 || v.Status.Failing() {
			f.Failures++
		}
		var e store.Encoder
		for _, n := range []int{now, f.Passes, f.Failures} {
			e.Int(int64(n))
		}
		b.SetLast(flakeScope, path+":"+v.Name, actions.Last{Result: actions.Result{Report: e}}, nil)
	}
	return now
}

// owedAfter gives the passes that a test owes after a verdict. earlier is its
// verdict on the same inputs, or "". partial says that only some subtests ran.
func owedAfter(owed int, earlier, now event.Status, partial bool) int {
	switch {
	case now == event.Flaky, now == event.Failed && (owed > 0 || earlier == event.Passed):
		return TrustedAfter
	case now == event.Passed && earlier == event.Failed:
		return TrustedAfter - 1
	case !now.Failing() && !partial:
		return max(owed-1, 0)
	}
	return owed
}

// WithOutput adds what a test printed and why it ran, if its verdict is the last
// one recorded. It may be called during a run.
func WithOutput(w *workspace.Workspace, test event.Test) event.Test {
	lasts, _ := w.Cache.Lasts(w.Root) // The verdict holds without the output.
	last := lasts[test.ID]
	if r, ok := single(last); ok && test.Output == "" && r.Verdict.Status == test.Status && r.Verdict.DurationMS == test.DurationMS {
		output, _ := w.Cache.Read(last.Result, test.Name)
		test.Output, test.Reason = string(output), last.Reason
	}
	return test
}

// LastResults returns by id the last result of every test that has run in the
// workspace at root, also of one that is gone. It plans nothing, so File and Line
// are not set, and it never writes to the store.
func LastResults(root string) (map[string]event.Test, error) {
	results := map[string]event.Test{}
	dir, err := workspace.StoreDir()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, ResultsFile)); errors.Is(err, fs.ErrNotExist) {
		return results, nil
	}
	cache, err := actions.Open(dir)
	if err != nil {
		return nil, err
	}
	lasts, err := cache.Lasts(root)
	if err != nil {
		return nil, err
	}
	for id, last := range lasts {
		if last.Unfinished {
			results[id] = event.Test{ID: id, Verdict: event.Verdict{Name: id[strings.LastIndexByte(id, ':')+1:], Status: event.NotRun}}
		} else if r, ok := single(last); ok {
			results[id] = event.Test{ID: id, Verdict: r.Verdict, Kind: r.Kind, Hints: r.Hints}
		}
	}
	return results, nil
}
