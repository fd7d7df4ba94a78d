package makefile

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// longAgo is older than any source. make takes the first second for a missing file.
var longAgo = time.Unix(86400, 0)

// suspects are the files whose modification times could make make skip work.
// make -B is no remedy: it also remakes folders, downloads and configure scripts.
type suspects struct {
	// compiled files may be older than a header, a flag or a compiler that no rule names.
	compiled []string
	// backdated files were changed after some other file was made, yet look older than it.
	backdated []string
}

// findSuspects names files from dir.
func findSuspects(dir string) (s suspects) {
	var made []int64
	redated := map[string]stamp.Stamp{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // What cannot be read cannot be made either.
		}
		if base := entry.Name(); entry.IsDir() && name != "." && (base[0] == '.' && base != ".libs" || base == "node_modules" || adapter.Exists(dir, name, "pyvenv.cfg")) {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			at := stamp.Of(info)
			// A file that was copied or unpacked with its time was not made here.
			if at.Changed == at.Modified {
				made = append(made, at.Modified)
			}
			if isCompiled(filepath.Join(dir, name), info) {
				if at.Modified > longAgo.UnixNano() {
					s.compiled = append(s.compiled, name)
				}
			} else if at.Changed > at.Modified {
				redated[name] = at
			}
		}
		return nil
	})
	slices.Sort(made)
	for name, at := range redated {
		if i, _ := slices.BinarySearch(made, at.Modified+1); i < len(made) && made[i] <= at.Changed {
			s.backdated = append(s.backdated, name)
		}
	}
	slices.Sort(s.backdated)
	return s
}

func isCompiled(path string, info fs.FileInfo) bool {
	if slices.Contains([]string{".o", ".lo", ".a", ".gch"}, filepath.Ext(path)) {
		return true
	} else if info.Mode()&0o100 == 0 {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // It was only read.
	magic := make([]byte, 4)
	_, _ = file.Read(magic) // A short file matches nothing.
	return bytes.Equal(magic, []byte("\x7fELF")) || bytes.Equal(magic, []byte("\xcf\xfa\xed\xfe"))
}
