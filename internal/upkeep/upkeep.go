// Package upkeep measures the store and keeps it within its cap. It removes only
// what assay made, and is safe beside running processes, which at worst get a miss.
package upkeep

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
)

const (
	// capVariable caps the store. Results may take half. Kept binaries and tools' folders share what they leave.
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
	if _, err := evict(sizes.extras(), allowed-sizes.results(), job == Clean); err != nil {
		return before, err
	}
	after, err := measure(dir, cache, limit)
	after.Damaged, after.Freed = damaged, max(before.Bytes-after.Bytes, 0)
	return after, err
}

func measure(dir string, cache *actions.Cache, limit int64) (Usage, error) {
	u, err := cache.Usage()
	usage := Usage{Dir: dir, Format: store.Format, Actions: u.Actions, Blobs: u.Blobs, Bytes: u.Bytes, MaxBytes: limit, Damaged: u.Damaged}
	for _, extra := range newLedger(dir).extras() {
		if usage.Bytes += extra.size; !extra.tool {
			usage.Programs++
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
	extras, err := evict(l.extras(), limit-results, false)
	if err := errors.Join(failure, err); err != nil {
		return err
	}
	l.Cap, l.Total = limit, results+extras
	return l.write()
}

const (
	// ProgramsFolder holds the store's kept binaries, each named by a digest.
	ProgramsFolder = "programs"
	// LabelSuffix ends the name of the small file beside a kept binary.
	LabelSuffix = ".label"

	toolsFolder = "tools"
	// toolDigits is the length of a tool's folder's name.
	toolDigits = 16
	// toolRest is how long a tool's folder must have lain unused before a run
	// removes it: another process may be building in it.
	toolRest = 24 * time.Hour
)

// ToolFolder makes a folder in the store in dir for a tool's own cache, such as
// cargo's target folder, and marks it as used now.
func ToolFolder(dir string, key cas.Digest) (string, error) {
	folder := filepath.Join(dir, toolsFolder, key.String()[:toolDigits])
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.Chtimes(folder, time.Time{}, time.Now())); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(folder)
}

// extra is a kept binary or a tool's folder. Losing one costs only a build.
type extra struct {
	path string
	size int64
	used time.Time
	tool bool
}

// isHex reports whether a name is so many digits of a digest.
func isHex(name string, digits int) bool {
	return len(name) == digits && strings.Trim(name, "0123456789abcdef") == ""
}

// extras lists them, most recently used first. It leaves out whatever assay cannot have made.
func (l *ledger) extras() []extra {
	const labelRoom = 4096
	var all []extra
	for _, info := range l.list(ProgramsFolder) {
		if name := info.Name(); info.Mode().IsRegular() && (isHex(name, 2*len(cas.Digest{})) || strings.HasPrefix(name, store.PartialPrefix)) {
			all = append(all, extra{filepath.Join(l.dir, ProgramsFolder, name), store.Room(info) + labelRoom, info.ModTime(), false})
		}
	}
	for _, info := range l.list(toolsFolder) {
		if info.IsDir() && isHex(info.Name(), toolDigits) {
			all = append(all, extra{filepath.Join(l.dir, toolsFolder, info.Name()), l.sizeOf(toolsFolder, info, toolRest), info.ModTime(), true})
		}
	}
	slices.SortFunc(all, func(a, b extra) int { return b.used.Compare(a.used) })
	return all
}

// evict keeps the most recently used extras that fit in some room, and returns the
// size of what stays. A tool's folder that may be in use stays too, unless forced.
func evict(extras []extra, room int64, force bool) (kept int64, err error) {
	var spare []extra
	for _, e := range extras {
		if e.tool && !force && time.Since(e.used) < toolRest {
			kept += e.size
		} else {
			spare = append(spare, e)
		}
	}
	for _, e := range spare {
		switch {
		case !force && kept+e.size <= room:
			kept += e.size
		case e.tool:
			err = errors.Join(err, store.RemoveTree(e.path))
		default:
			err = errors.Join(err, os.RemoveAll(e.path+LabelSuffix), os.RemoveAll(e.path))
		}
	}
	return kept, err
}
