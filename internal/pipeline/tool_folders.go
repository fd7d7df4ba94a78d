package pipeline

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/assay-build/assay/cas"
)

// toolRest is how long a tool's folder must have lain unused before a run
// removes it: another process may be building in it.
const toolRest = 24 * time.Hour

// toolDigits is the length of a tool's folder's name.
const toolDigits = 16

// toolFolders holds tools' own caches, such as cargo's target folders.
type toolFolders struct{ dir string }

func (s *Session) toolFolders() toolFolders {
	return toolFolders{filepath.Join(s.store.Dir(), "tools")}
}

// Folder is one checkout's, since tools tell files apart by their paths and times.
func (h *host) Folder(name string) (string, error) {
	dir := filepath.Join(h.toolFolders().dir, cas.Join(h.Root, name).String()[:toolDigits])
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chtimes(dir, time.Time{}, time.Now())); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func sizeBelow(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error { // What has gone takes no room.
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// trim removes the least recently used folders beyond a size, if they have rested.
// It leaves whatever Folder cannot have made.
func (f toolFolders) trim(limit int64, rest time.Duration) error {
	entries, _ := os.ReadDir(f.dir) // There is none before a tool asks for one.
	var (
		infos    []fs.FileInfo
		failures []error
	)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() && isHex(info.Name(), toolDigits) {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range infos {
		path := filepath.Join(f.dir, info.Name())
		if limit -= sizeBelow(path); limit < 0 && time.Since(info.ModTime()) >= rest {
			failures = append(failures, removeTree(path))
		}
	}
	return errors.Join(failures...)
}
