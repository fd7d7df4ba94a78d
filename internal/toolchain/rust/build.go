package rust

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/toolchain"
)

// build copies the artifacts to where cargo itself would have put them.
func build(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]string, error) {
	c, err := newCargo(steps, p, "build")
	if err != nil {
		return nil, err
	}
	usual, err := filepath.Abs(cmp.Or(os.Getenv("CARGO_TARGET_DIR"), filepath.Join(p.Dir, "target")))
	if err != nil {
		return nil, err
	}
	// If it appeared afterwards, it would change a listing that the build depends on.
	if err := os.MkdirAll(usual, 0o777); err != nil {
		return nil, err
	}
	outcome, r, err := c.run(ctx, c.step(""))
	if err != nil {
		return nil, err
	} else if outcome.ExitCode != 0 || !r.finished {
		return nil, c.failure(outcome, r)
	}
	var paths []string
	for _, a := range r.artifacts {
		for _, file := range a.Filenames {
			name, err := filepath.Rel(c.target(), file)
			// What only serves the build stays in these folders.
			if err != nil || !filepath.IsLocal(name) || filepath.Base(filepath.Dir(name)) == "deps" || slices.Contains(a.Target.Kind, "custom-build") {
				continue
			}
			path := filepath.Join(usual, name)
			if err := deliver(file, path); err != nil {
				return nil, fmt.Errorf("cannot write %s: %w", path, err)
			}
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// deliver replaces a file at once, and never writes through cargo's hard links.
func deliver(from, to string) error {
	info, err := os.Stat(from)
	if err != nil || info.IsDir() { // A folder holds macOS's debugging information.
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if there, err := os.Lstat(to); err == nil && there.Mode() == info.Mode() && there.Size() == info.Size() {
		if old, err := os.ReadFile(to); err == nil && bytes.Equal(old, data) {
			return nil
		}
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(to), ".assay")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // It is gone if all went well.
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(info.Mode()), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), to)
}
