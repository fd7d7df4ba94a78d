package local

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/executor"
)

// fileLimit bounds each file that an action hands back.
const fileLimit = 256 << 20

// A sandbox can keep its mounts only for a command with the same Shared folders. So the
// actions that bring their own program, which are many and short, take turns in a few.
var (
	// keptPrefix sets this process's folders apart from another's in the same scratch folder.
	keptPrefix = "action" + rand.Text()[:8] + "-"
	// taken holds the paths of those in use, and of those that could not be removed.
	taken sync.Map
)

// folder is an action's own.
type folder struct {
	path string
	// kept says that a later action may get it.
	kept bool
}

// takeFolder returns an empty one.
func takeFolder(scratch string, kept bool) (folder, error) {
	if !kept {
		path, err := os.MkdirTemp(scratch, "action")
		return folder{path: path}, err
	}
	for n := 0; ; n++ {
		path := filepath.Join(scratch, keptPrefix+strconv.Itoa(n))
		if _, busy := taken.LoadOrStore(path, true); busy {
			continue
		}
		if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			taken.Delete(path)
			return folder{}, err
		}
		return folder{path, true}, nil
	}
}

// release keeps the folder only if the action is known to have left the folder itself
// untouched, and made nothing in it unasked. What is unremovable goes with the scratch folder.
func (f folder) release(untouched bool, program string, a executor.Action) {
	if f.kept && untouched && f.empty(program, a) || os.RemoveAll(f.path) == nil {
		taken.Delete(f.path)
	}
}

func (f folder) empty(program string, a executor.Action) bool {
	// The listing shows whatever resists.
	_ = os.Remove(program)
	for _, name := range a.Folders {
		_ = os.RemoveAll(filepath.Join(f.path, name))
	}
	for name := range a.Given {
		_ = os.Remove(filepath.Join(f.path, name))
	}
	for name := range a.Files {
		_ = os.Remove(filepath.Join(f.path, name))
	}
	dir, err := os.Open(f.path)
	if err != nil {
		return false
	}
	defer func() { _ = dir.Close() }()
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

func (f folder) furnish(program string, a executor.Action) error {
	if a.Program != "" {
		if err := os.Link(a.Program, program); err != nil {
			return err
		}
	}
	for _, name := range a.Folders {
		if err := os.Mkdir(filepath.Join(f.path, name), 0o777); err != nil {
			return err
		}
	}
	for name, data := range a.Given {
		if err := os.WriteFile(filepath.Join(f.path, name), data, 0o666); err != nil {
			return err
		}
	}
	for name, size := range a.Files {
		if size < 0 {
			continue
		}
		file, err := os.Create(filepath.Join(f.path, name))
		if err != nil {
			return err
		}
		if err := errors.Join(file.Truncate(size), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// collect leaves out a file that the action removed, replaced or overfilled. A name that
// ends in a slash stands for the files in that folder.
func (f folder) collect(names map[string]int64) map[string][]byte {
	files := make(map[string][]byte, len(names))
	for name := range names {
		path := filepath.Join(f.path, name)
		if strings.HasSuffix(name, "/") {
			entries, _ := os.ReadDir(path) // Then it has none.
			for _, entry := range entries {
				maps.Copy(files, f.collect(map[string]int64{name + entry.Name(): 0}))
			}
		} else if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > fileLimit {
			continue
		} else if data, err := os.ReadFile(path); err == nil {
			files[name] = data
		}
	}
	return files
}
