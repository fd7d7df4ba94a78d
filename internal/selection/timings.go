package selection

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/assay-build/assay/internal/event"
)

// timingsLimit bounds a file of timings.
const timingsLimit = 1 << 30

// AddTimings reads a file with one or more reports of `assay test --json`.
func (s *Shard) AddTimings(path string) error {
	refuse := func(why error) error {
		return event.Errorf(event.UsageInvalid, "cannot read the timings in %s: %v", path, why).
			WithHelp("give --timings what `assay test --json` printed in an earlier run, or leave it out on every shard")
	}
	file, err := os.Open(path)
	if err != nil {
		return refuse(errors.Unwrap(err))
	}
	defer func() { _ = file.Close() }()
	if s.Timings == nil {
		s.Timings = map[string]time.Duration{}
	}
	for reports := json.NewDecoder(transform.NewReader(io.LimitReader(file, timingsLimit), unicode.BOMOverride(transform.Nop))); ; {
		var report struct {
			Command string
			Data    struct{ Tests []event.Test }
		}
		if err := reports.Decode(&report); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return refuse(err)
		} else if report.Command != "test" {
			return refuse(errors.New("it is not a report of assay test"))
		}
		for _, test := range report.Data.Tests {
			if test.Status != event.NotRun {
				s.Timings[test.ID] = time.Duration(min(max(test.DurationMS, 1), 24*time.Hour.Milliseconds())) * time.Millisecond
			}
		}
	}
}
