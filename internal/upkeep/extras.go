package upkeep

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

const (
	// ProgramsFolder holds the store's kept binaries, each named by a digest.
	ProgramsFolder = "programs"
	// CompiledFolder holds what compilers and vet have made. Each file is named by a digest,
	// and lies in a folder named by its first two digits.
	CompiledFolder = "compiled"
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

// extra is a kept binary, a compiled package or a tool's folder. Losing one costs only a build.
type extra struct {
	// paths has one name for each package that shares a binary.
	paths []string
	size  int64
	used  time.Time
	tool  bool
}

// isHex reports whether a name is so many digits of a digest.
func isHex(name string, digits int) bool {
	return len(name) == digits && strings.Trim(name, "0123456789abcdef") == ""
}

// files lists those in one of the store's folders. It leaves out whatever assay cannot have made.
func (l *ledger) files(folder string, roomBeside int64) (all []extra) {
	places := map[uint64]int{}
	for _, info := range l.list(folder) {
		if name := info.Name(); info.Mode().IsRegular() && (isHex(name, 2*len(cas.Digest{})) || strings.HasPrefix(name, store.PartialPrefix)) {
			if _, seen := places[inode(info)]; !seen {
				places[inode(info)], all = len(all), append(all, extra{size: store.Room(info), used: info.ModTime()})
			}
			e := &all[places[inode(info)]]
			e.paths, e.size = append(e.paths, filepath.Join(l.dir, folder, name)), e.size+roomBeside
		}
	}
	return all
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// extras lists the kept binaries and the tools' folders.
func (l *ledger) extras() []extra {
	const labelRoom = 4096
	all := l.files(ProgramsFolder, labelRoom)
	for _, info := range l.list(toolsFolder) {
		if info.IsDir() && isHex(info.Name(), toolDigits) {
			all = append(all, extra{[]string{filepath.Join(l.dir, toolsFolder, info.Name())}, l.sizeOf(toolsFolder, info, toolRest), info.ModTime(), true})
		}
	}
	return all
}

// evictExtras brings all extras within some room, and returns the size of what stays. There are
// many compiled packages, so they are listed only when over their share, and then cut well below it.
func (l *ledger) evictExtras(room int64, force bool) (int64, error) {
	compiled, failure := l.sizeOfAll(CompiledFolder), error(nil)
	if force || compiled > room/2 {
		var all []extra
		for _, info := range l.list(CompiledFolder) {
			all = append(all, l.files(filepath.Join(CompiledFolder, info.Name()), 0)...)
		}
		compiled, failure = evict(all, room/3, force)
	}
	others, err := evict(l.extras(), room-compiled, force)
	return compiled + others, errors.Join(failure, err)
}

// evict keeps the most recently used extras that fit in some room, and returns the
// size of what stays. A tool's folder that may be in use stays too, unless forced.
func evict(extras []extra, room int64, force bool) (kept int64, err error) {
	slices.SortFunc(extras, func(a, b extra) int { return b.used.Compare(a.used) })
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
			err = errors.Join(err, store.RemoveTree(e.paths[0]))
		default:
			for _, path := range e.paths {
				err = errors.Join(err, os.RemoveAll(path+LabelSuffix), os.RemoveAll(path))
			}
		}
	}
	return kept, err
}
