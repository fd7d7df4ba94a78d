package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// PartialPrefix begins the name of a file that WriteFile has not finished.
const PartialPrefix = ".partial-"

// WriteFile replaces a file in one step: a reader sees the old content or the
// new. It does not sync, so whoever reads the file must verify it.
func WriteFile(name string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(name), PartialPrefix)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// Room returns what a file takes on a usual disk, which is whole blocks.
func Room(info fs.FileInfo) int64 {
	const block = 4096
	return (info.Size() + block - 1) / block * block
}

// RemoveTree also removes folders that a test made read-only.
func RemoveTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what is left.
		}
		return nil
	})
	return os.RemoveAll(dir)
}
