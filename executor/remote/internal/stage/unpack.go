package stage

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/assay-build/assay/executor/remote/internal/reapi"
)

// Folder is an action's input root on a worker.
type Folder string

// Workspace is where Unpack puts the workspace. It keeps the last element of its name.
func (f Folder) Workspace(m Manifest) string {
	return filepath.Join(string(f), "workspace", filepath.Base(m.Root))
}

// Programs is where Unpack puts the programs.
func (f Folder) Programs(m Manifest) []string {
	paths := make([]string, len(m.Programs))
	for i, program := range m.Programs {
		paths[i] = filepath.Join(string(f), "programs", strconv.Itoa(i), program.Path)
	}
	return paths
}

// Manifest reads the manifest.
func (f Folder) Manifest() (m Manifest, err error) {
	data, err := os.ReadFile(filepath.Join(string(f), manifestName))
	if err == nil {
		data, err = Unseal(data)
	}
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&m)
	}
	if err != nil {
		return m, fmt.Errorf("cannot read the manifest: %w", err)
	}
	return m, nil
}

// Unpack copies the files, because a worker's inputs may be links into its cache.
func (f Folder) Unpack(m Manifest) error {
	for i, path := range f.Programs(m) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), f.copy(m.Programs[i], path), os.Chmod(path, m.Programs[i].Mode)); err != nil {
			return err
		}
	}
	root := f.Workspace(m)
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	for _, entry := range m.Entries {
		var err error
		switch path := filepath.Join(root, entry.Path); entry.Mode.Type() {
		case fs.ModeDir:
			err = os.MkdirAll(path, 0o700)
		case fs.ModeSymlink:
			err = os.Symlink(entry.Link, path)
		default:
			err = f.copy(entry, path)
		}
		if err != nil {
			return err
		}
	}
	// A folder's own mode and time come after all that it holds. What a file system
	// cannot keep shows in the digests that the worker returns.
	for _, entry := range slices.Backward(m.Entries) {
		path, modified := filepath.Join(root, entry.Path), unix.NsecToTimespec(entry.Modified)
		if entry.Link == "" {
			_ = os.Chmod(path, entry.Mode)
		}
		_ = unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
	}
	return nil
}

func (f Folder) copy(entry Entry, path string) error {
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	copied, err := reapi.CopyFile(to, filepath.Join(string(f), inputName(entry.Content)))
	if err == nil && copied != entry.Content {
		err = fmt.Errorf("its copy of %s is damaged", entry.Path)
	}
	return errors.Join(err, to.Close())
}
