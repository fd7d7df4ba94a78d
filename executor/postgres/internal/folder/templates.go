package folder

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/blake3"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/lock"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/store"
)

const (
	// keptTemplates and keptBytes bound the templates that no run is using.
	keptTemplates = 8
	keptBytes     = 4 << 30
	// patience is how long a run waits for a builder that gives no sign of life.
	patience   = 3 * time.Second
	sealFormat = "%s %s %d\n"
)

// Templates is a folder of data folders, each under its key. One appears there
// whole or not at all, and is checked against its seal before each use.
type Templates string

// Template is a data folder that stays as it is until it is released.
type Template struct {
	Data    string
	Release func()
}

func (t Templates) path(key cas.Digest) string { return filepath.Join(string(t), key.String()[:32]) }

// Lock waits for any other run that is building this key. The lock only spares
// work, so a run goes on without one that it cannot have. It fails if ctx ends.
func (t Templates) Lock(ctx context.Context, key cas.Digest) (unlock func(), err error) {
	// Keys share a few locks, which therefore never need removing.
	path := filepath.Join(string(t), "locks", key.String()[:1])
	if os.MkdirAll(path, 0o700) == nil {
		if unlock, err := lock.Turn(ctx, path, patience); err == nil {
			return unlock, nil
		}
	}
	return func() {}, ctx.Err()
}

// Open reports false for a template that is absent or damaged.
func (t Templates) Open(key cas.Digest) (Template, bool) {
	path, err := filepath.EvalSymlinks(t.path(key))
	if err != nil {
		return Template{}, false
	}
	unlock, err := lock.Try(path, lock.Shared)
	if err != nil {
		return Template{}, false
	}
	if !intact(path) {
		unlock()
		return Template{}, false
	}
	now := time.Now()
	_ = os.Chtimes(path, now, now) // This only orders the evictions.
	return Template{Data: filepath.Join(path, "data"), Release: unlock}, true
}

// Add stores a copy of a stopped server's data folder. If another run has stored
// the key meanwhile, it returns that template, which may be in use.
func (t Templates) Add(ctx context.Context, key cas.Digest, data string) (Template, error) {
	if err := os.MkdirAll(string(t), 0o700); err != nil {
		return Template{}, err
	}
	Sweep(string(t))
	scratch, err := NewScratch(string(t))
	if err != nil {
		return Template{}, err
	}
	defer func() { _ = scratch.Remove() }()
	fresh := filepath.Join(scratch.Path, "fresh")
	if err := os.Mkdir(fresh, 0o700); err != nil {
		return Template{}, err
	}
	if err := Copy(ctx, filepath.Join(fresh, "data"), data, Owner{}); err != nil {
		return Template{}, err
	}
	if err := seal(fresh); err != nil {
		return Template{}, err
	}
	if os.Rename(fresh, t.path(key)) != nil {
		if template, ok := t.Open(key); ok {
			return template, nil
		}
		if err := os.Rename(t.path(key), filepath.Join(scratch.Path, "damaged")); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Template{}, err
		}
		if err := os.Rename(fresh, t.path(key)); err != nil {
			return Template{}, err
		}
	}
	template, ok := t.Open(key)
	if !ok {
		return Template{}, fmt.Errorf("the template %s changed as it was stored", t.path(key))
	}
	t.Trim(keptTemplates)
	return template, nil
}

// Trim removes the least recently used templates, but none that is in use.
func (t Templates) Trim(keep int) {
	entries, _ := os.ReadDir(string(t))
	var templates []fs.FileInfo
	for _, entry := range entries {
		_, notHex := hex.DecodeString(entry.Name())
		if info, err := entry.Info(); err == nil && notHex == nil && len(entry.Name()) == 32 {
			templates = append(templates, info)
		}
	}
	slices.SortFunc(templates, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, info := range templates {
		path := filepath.Join(string(t), info.Name())
		_, _, size := readSeal(path)
		if total += size; i < keep && total <= keptBytes {
			continue
		}
		if unlock, err := lock.Try(path, lock.Exclusive); err == nil {
			t.discard(path)
			unlock()
		}
	}
}

// discard moves a template aside first, so that its key is free at once.
func (t Templates) discard(path string) {
	if scratch, err := NewScratch(string(t)); err == nil {
		_ = os.Rename(path, filepath.Join(scratch.Path, "old"))
		_ = scratch.Remove()
	}
}

func readSeal(path string) (stamps, contents string, size int64) {
	data, _ := os.ReadFile(filepath.Join(path, "seal")) // No seal matches nothing.
	_, _ = fmt.Sscanf(string(data), sealFormat, &stamps, &contents, &size)
	return stamps, contents, size
}

func writeSeal(path, stamps, contents string, size int64) error {
	return store.WriteFile(filepath.Join(path, "seal"), fmt.Appendf(nil, sealFormat, stamps, contents, size))
}

func seal(path string) error {
	stamps, size, stampErr := digest(path, writeStamp)
	contents, _, contentErr := digest(path, writeContent)
	return errors.Join(stampErr, contentErr, writeSeal(path, stamps, contents, size))
}

// intact reads the files only if their stamps have changed, as they have in a
// store that CI restored from an archive.
func intact(path string) bool {
	sealedStamps, sealedContents, _ := readSeal(path)
	stamps, size, err := digest(path, writeStamp)
	if err != nil || stamps == sealedStamps {
		return err == nil
	}
	contents, _, err := digest(path, writeContent)
	if err != nil || contents != sealedContents {
		return false
	}
	_ = writeSeal(path, stamps, contents, size) // Else the next run reads them again.
	return true
}

func digest(path string, describe func(io.Writer, string, fs.FileInfo) error) (sum string, size int64, err error) {
	hash := blake3.New()
	err = filepath.Walk(filepath.Join(path, "data"), func(member string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		fmt.Fprintln(hash, strings.TrimPrefix(member, path), info.Mode())
		if !info.Mode().IsRegular() {
			return nil
		}
		size += info.Size()
		fmt.Fprintln(hash, info.Size())
		return describe(hash, member, info)
	})
	return hex.EncodeToString(hash.Sum(nil)), size, err
}

func writeStamp(w io.Writer, _ string, info fs.FileInfo) error {
	_, err := fmt.Fprintln(w, stamp.Of(info))
	return err
}

func writeContent(w io.Writer, path string, _ fs.FileInfo) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = io.Copy(w, file)
	return err
}
