package pipeline

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/event"
)

// ResultsFile is the file in StoreDir that changes whenever a result is recorded.
const ResultsFile = "assay.db"

// Sibling opens another session like s, which can run while s does.
func (s *Session) Sibling() (*Session, error) { return Open(s.Dir, s.isolation) }

// WithOutput adds what a test printed and why it ran, if its verdict is the last
// one recorded. It may be called during a run.
func (s *Session) WithOutput(test event.Test) event.Test {
	lasts, _ := s.cache.Lasts(s.Root) // The verdict holds without the output.
	last := lasts[test.ID]
	reports := decodeReports(last.Result.Report, 1)
	if test.Output != "" || reports == nil || reports[0].verdict.Status != test.Status || reports[0].verdict.DurationMS != test.DurationMS {
		return test
	}
	output, _ := s.cache.Read(last.Result, test.Name)
	test.Output, test.Reason = string(output), last.Reason
	return test
}

// LastResults returns by id the last result of every test that has run in the
// workspace at root, also of one that is gone. It plans nothing, so File and Line
// are not set, and it never writes to the store.
func LastResults(root string) (map[string]event.Test, error) {
	results := map[string]event.Test{}
	dir, err := StoreDir()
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
		} else if reports := decodeReports(last.Result.Report, 1); reports != nil {
			results[id] = event.Test{ID: id, Verdict: reports[0].verdict, Kind: reports[0].kind, Hints: reports[0].hints}
		}
	}
	return results, nil
}
