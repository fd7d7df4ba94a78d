// Package upkeep measures the store and keeps it within its cap. It removes only
// what assay made, and is safe beside running processes, which at worst get a miss.
package upkeep

import (
	"errors"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
)

const (
	// capVariable caps the store. Results may take half. Compiled packages may take half of what
	// they leave. Kept binaries and tools' folders share the rest.
	capVariable = "ASSAY_CACHE_MAX_SIZE"
	defaultCap  = 2 << 30
)

// Usage is the answer of `assay cache`.
type Usage struct {
	Dir      string `json:"dir"`
	Format   int    `json:"format"`
	Actions  int    `json:"actions"`
	Blobs    int    `json:"blobs"`
	Programs int    `json:"programs"`
	Bytes    int64  `json:"bytes"`
	MaxBytes int64  `json:"max_bytes"`
	// Damaged counts what failed verification, and Freed the bytes that went.
	Damaged int   `json:"damaged"`
	Freed   int64 `json:"freed_bytes"`
}

// Job is a job of `assay cache`.
type Job int

// The jobs.
const (
	Measure Job = iota
	Collect
	Verify
	Clean
)

// Cap returns the size that the user allows the store.
func Cap() (int64, error) {
	text := os.Getenv(capVariable)
	if text == "" {
		return defaultCap, nil
	}
	match := regexp.MustCompile(`(?i)^(\d{1,6}(?:\.\d+)?) ?([kmgt])i?b?$`).FindStringSubmatch(text)
	if match == nil {
		return 0, event.Errorf(event.UsageInvalid, "%s is %q, which is not a size", capVariable, text).WithHelp("write one such as 500M or 4G")
	}
	number, _ := strconv.ParseFloat(match[1], 64) // The pattern admits only numbers.
	return int64(number * math.Pow(1024, float64(1+strings.Index("kmgt", strings.ToLower(match[2]))))), nil
}

// Do does a job on the store in dir, whose results are in cache.
func Do(job Job, dir string, cache *actions.Cache, limit int64) (Usage, error) {
	before, err := measure(dir, cache, limit)
	if job == Measure {
		return before, err
	}
	// A database that measuring found damaged is set aside by now.
	allowed := map[Job]int64{Collect: limit, Verify: math.MaxInt64}[job]
	damaged, err := cache.Collect(allowed/2, job == Verify)
	if err != nil {
		return before, err
	}
	sizes := newLedger(dir)
	if _, err := sizes.evictExtras(allowed-sizes.results(), job == Clean); err != nil {
		return before, err
	}
	after, err := measure(dir, cache, limit)
	after.Damaged, after.Freed = damaged, max(before.Bytes-after.Bytes, 0)
	return after, err
}

func measure(dir string, cache *actions.Cache, limit int64) (Usage, error) {
	u, err := cache.Usage()
	usage := Usage{Dir: dir, Format: store.Format, Actions: u.Actions, Blobs: u.Blobs, Bytes: u.Bytes, MaxBytes: limit, Damaged: u.Damaged}
	sizes := newLedger(dir)
	usage.Bytes += sizes.sizeOfAll(CompiledFolder)
	for _, extra := range sizes.extras() {
		if usage.Bytes += extra.size; !extra.tool {
			usage.Programs += len(extra.paths)
		}
	}
	return usage, err
}

// Keeper brings a store back within its cap after each run of a session. The zero
// Keeper is ready for use.
type Keeper struct{ told atomic.Bool }

// AfterRun follows every run, however it ended. worked says that the run may have
// built or run something. If it did not, and the database and the cap are as they
// were at the last check, nothing is measured or written. A cap that is too small
// for what must be kept gives a notice, once.
func (k *Keeper) AfterRun(dir string, cache *actions.Cache, worked bool) ([]event.Diagnostic, error) {
	limit, err := Cap()
	if err != nil {
		return nil, err
	}
	l := readLedger(dir)
	if worked || l.Cap != limit || l.Database != l.databaseStamp() {
		err = trim(l, cache, limit)
	}
	if err != nil || l.Total <= limit || k.told.Swap(true) {
		return nil, err
	}
	d := event.Warnf(event.StoreOverCap, "the store takes %d KiB, over its cap of %d KiB, as it must keep recent last results and the folders that tools used in the past day", l.Total>>10, limit>>10)
	return []event.Diagnostic{d.WithHelp("raise " + capVariable + ", or run `assay cache clean`")}, nil
}

func trim(l *ledger, cache *actions.Cache, limit int64) error {
	var failure error
	results := l.results()
	if results > limit/2 {
		// Going well below the limit spares the next runs the same work.
		_, failure = cache.Collect(limit/3, false)
		results = l.results()
	}
	extras, err := l.evictExtras(limit-results, false)
	if err := errors.Join(failure, err); err != nil {
		return err
	}
	l.Cap, l.Total = limit, results+extras
	return l.write()
}
