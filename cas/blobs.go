package cas

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/assay-build/assay/internal/store"
)

// Blobs is a folder of content-addressed files that processes may share. A
// blob appears whole or not at all, and is verified whenever it is read.
type Blobs struct{ dir string }

// NewBlobs keeps blobs under dir, which the first Put makes.
func NewBlobs(dir string) *Blobs { return &Blobs{dir: dir} }

func (b *Blobs) path(d Digest) string {
	name := d.String()
	return filepath.Join(b.dir, name[:2], name[2:])
}

// Put stores data, mending a damaged copy if there is one.
func (b *Blobs) Put(data []byte) (Digest, error) {
	digest := Sum(data)
	if _, err := b.Get(digest); err == nil {
		return digest, nil
	}
	name := b.path(digest)
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return digest, err
	}
	return digest, store.WriteFile(name, data)
}

// Get returns a blob, or an error if it is missing or damaged.
func (b *Blobs) Get(d Digest) ([]byte, error) {
	data, err := os.ReadFile(b.path(d))
	if err != nil {
		return nil, err
	}
	if Sum(data) != d {
		return nil, fmt.Errorf("blob %s is damaged", b.path(d))
	}
	return data, nil
}

// All yields each blob's digest with the status of its file.
func (b *Blobs) All() iter.Seq2[Digest, fs.FileInfo] {
	return func(yield func(Digest, fs.FileInfo) bool) {
		folders, _ := os.ReadDir(b.dir) // There is none before the first Put.
		for _, folder := range folders {
			entries, _ := os.ReadDir(filepath.Join(b.dir, folder.Name()))
			for _, entry := range entries {
				digest, err := hex.DecodeString(folder.Name() + entry.Name())
				info, gone := entry.Info()
				if err == nil && gone == nil && len(digest) == len(Digest{}) && !yield(Digest(digest), info) {
					return
				}
			}
		}
	}
}

// Remove deletes a blob, if it is there.
func (b *Blobs) Remove(d Digest) error {
	if err := os.Remove(b.path(d)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
