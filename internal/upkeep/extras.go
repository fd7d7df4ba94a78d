package upkeep

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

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
		if !force && kept+e.size <= room {
			kept += e.size
		} else if e.tool {
			err = errors.Join(err, store.RemoveTree(e.path))
		} else {
			err = errors.Join(err, os.RemoveAll(e.path+LabelSuffix), os.RemoveAll(e.path))
		}
	}
	return kept, err
}
