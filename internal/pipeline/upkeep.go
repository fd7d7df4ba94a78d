package pipeline

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
)

const (
	// sizeVariable caps the store. Results may take half, and kept binaries half.
	sizeVariable = "ASSAY_CACHE_MAX_SIZE"
	defaultSize  = 2 << 30
	// collectEvery is how often a run that built something checks the store's size.
	collectEvery = time.Hour
)

// StoreUsage is the answer of `assay cache`.
type StoreUsage struct {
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

// Upkeep is a job of `assay cache`.
type Upkeep int

// The jobs.
const (
	Measure Upkeep = iota
	Collect
	Verify
	Clean
)

func sizeLimit() (int64, error) {
	text := os.Getenv(sizeVariable)
	if text == "" {
		return defaultSize, nil
	}
	match := regexp.MustCompile(`(?i)^(\d{1,6}(?:\.\d+)?) ?([kmgt])i?b?$`).FindStringSubmatch(text)
	if match == nil {
		return 0, event.Errorf(event.UsageInvalid, "%s is %q, which is not a size", sizeVariable, text).WithHelp("write one such as 500M or 4G")
	}
	number, _ := strconv.ParseFloat(match[1], 64) // The pattern admits only numbers.
	return int64(number * math.Pow(1024, float64(1+strings.Index("kmgt", strings.ToLower(match[2]))))), nil
}

// Upkeep does a job on the store, which is safe beside running processes.
func (s *Session) Upkeep(job Upkeep) (StoreUsage, error) {
	limit, err := sizeLimit()
	if err != nil {
		return StoreUsage{}, err
	}
	if s.storeError != nil {
		return StoreUsage{}, storeFailure(s.storeError)
	}
	usage, err := s.measure(limit)
	if job != Measure {
		// A database that measuring found damaged is set aside by now.
		before := usage.Bytes
		var damaged int
		if damaged, err = s.collect(map[Upkeep]int64{Collect: limit, Verify: math.MaxInt64}[job], job == Verify); err == nil {
			usage, err = s.measure(limit)
			usage.Damaged, usage.Freed = damaged, max(before-usage.Bytes, 0)
		}
	}
	if err != nil {
		return usage, storeFailure(err)
	}
	return usage, nil
}

func storeFailure(err error) error {
	d := storeWarning(err)
	d.Severity = event.Error
	return d
}

func (s *Session) measure(limit int64) (StoreUsage, error) {
	u, err := s.cache.Usage()
	usage := StoreUsage{Dir: s.store.Dir(), Format: store.Format, Actions: u.Actions, Blobs: u.Blobs, Bytes: u.Bytes, MaxBytes: limit, Damaged: u.Damaged}
	for _, info := range s.programs().list() {
		usage.Programs, usage.Bytes = usage.Programs+1, usage.Bytes+info.Size()
	}
	usage.Bytes += sizeBelow(s.toolFolders().dir)
	return usage, err
}

func (s *Session) collect(limit int64, verify bool) (damaged int, err error) {
	if damaged, err = s.cache.Collect(limit/2, verify); err != nil {
		return damaged, err
	}
	rest := toolRest
	if limit == 0 {
		rest = 0
	}
	return damaged, errors.Join(s.programs().trim(limit/2), s.toolFolders().trim(limit/2, rest))
}

// keepWithinLimit follows a run that added to the store.
func (s *Session) keepWithinLimit() error {
	limit, err := sizeLimit()
	if err != nil {
		return err
	}
	if err := s.programs().trim(limit / 2); err != nil {
		return err
	}
	marker := filepath.Join(s.store.Dir(), "collected")
	info, err := os.Stat(marker)
	if err == nil && time.Since(info.ModTime()) < collectEvery && s.store.Size() < limit/2 {
		return nil
	}
	if err := errors.Join(store.WriteFile(marker, nil), s.toolFolders().trim(limit/2, toolRest)); err != nil {
		return err
	}
	// Going well below the limit spares the next runs the same work.
	if usage, err := s.cache.Usage(); err != nil || usage.Bytes <= limit/2 {
		return err
	}
	_, err = s.cache.Collect(limit/3, false)
	return err
}
