package graph

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/stamp"
)

// Aspect is the part of a path that a node covers.
type Aspect string

// Every aspect covers absence, the type, the permission bits, a regular file's
// size and a link's text.
const (
	// Status covers no more than that.
	Status Aspect = "status"
	// Content adds a file's bytes, or the names and types in a folder.
	Content Aspect = "content"
	// Sources is Content, but leaves out of a folder's names those that tools and
	// editors keep there for themselves.
	Sources Aspect = "entries"
	// ModTime adds the modification time.
	ModTime Aspect = "time"
)

// File is the state of one file node.
type File struct {
	// Digest is zero if the path is absent.
	Digest cas.Digest
	// Since is a moment from which the node has surely had this digest.
	Since time.Time
}

// Files is one look at the file system: it reads each node once. It is safe
// for concurrent use.
type Files struct {
	root  string
	memo  *cas.Memo
	nodes sync.Map // name to File
	moved sync.Map // folder to time.Time
}

// NewFiles looks at the files of the workspace at root, and of the host.
func NewFiles(root string, memo *cas.Memo) *Files { return &Files{root: root, memo: memo} }

// Name names an aspect of an absolute path: relative to the root if it lies in
// the workspace.
func (f *Files) Name(aspect Aspect, path string) string {
	if path == f.root {
		path = "."
	}
	return string(aspect) + " " + strings.TrimPrefix(path, f.root+"/")
}

// File returns the state of a node that Name named.
func (f *Files) File(name string) File {
	if known, ok := f.nodes.Load(name); ok {
		return known.(File)
	}
	known, _ := f.nodes.LoadOrStore(name, f.read(f.split(name)))
	return known.(File)
}

// Paths yields the absolute path of each node that has been read.
func (f *Files) Paths() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range f.nodes.Range {
			_, path := f.split(name.(string))
			if !yield(path) {
				return
			}
		}
	}
}

func (f *Files) split(name string) (Aspect, string) {
	aspect, path, _ := strings.Cut(name, " ")
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.root, path)
	}
	return Aspect(aspect), path
}

func (f *Files) read(aspect Aspect, path string) File {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}
	} else if err != nil {
		return File{Digest: cas.Join(cause(err))}
	}
	parts := []string{info.Mode().String()}
	switch {
	case info.Mode().IsRegular():
		parts = append(parts, strconv.FormatInt(info.Size(), 10))
		if aspect == Content || aspect == Sources {
			digest, err := f.memo.File(path)
			parts = append(parts, string(digest[:]), cause(err))
		}
	case info.Mode()&fs.ModeSymlink != 0:
		text, err := os.Readlink(path)
		parts = append(parts, text, cause(err))
	case info.IsDir() && (aspect == Content || aspect == Sources):
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if aspect == Content || !stamp.IsIncidental(entry.Name()) {
				parts = append(parts, entry.Name(), entry.Type().String())
			}
		}
		parts = append(parts, cause(err))
	}
	if aspect == ModTime {
		parts = append(parts, strconv.FormatInt(info.ModTime().UnixNano(), 10))
	}

	file := File{Digest: cas.Join(parts...), Since: time.Now()}
	// A want of descriptors says nothing of the node, so no trace may rest on it.
	if last := parts[len(parts)-1]; last == cause(syscall.EMFILE) || last == cause(syscall.ENFILE) {
		return file
	}
	if info.IsDir() && aspect == Status {
		file.Since = f.lastMove(path)
	} else if after, err := os.Lstat(path); err == nil && stamp.Of(after) == stamp.Of(info) {
		file.Since = later(stamp.Of(after).Latest(), f.lastMove(filepath.Dir(path)))
	}
	return file
}

// lastMove returns when a workspace folder, or one above it, was last seen to
// be renamed or to change mode. Both set the change time alone, while a new
// entry, which is no matter here, sets the modification time with it.
func (f *Files) lastMove(dir string) time.Time {
	if !strings.HasPrefix(dir, f.root+"/") {
		return time.Time{}
	}
	if known, ok := f.moved.Load(dir); ok {
		return known.(time.Time)
	}
	moved := f.lastMove(filepath.Dir(dir))
	if info, err := os.Lstat(dir); err == nil {
		if s := stamp.Of(info); s.Changed != s.Modified {
			moved = later(moved, s.Latest())
		}
	}
	f.moved.Store(dir, moved)
	return moved
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// cause words an error without its path, which differs between checkouts.
func cause(err error) string {
	if err == nil {
		return ""
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return "unreadable"
}
