package direct

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/toolchain/golang/source"
	"github.com/assay-build/assay/internal/workspace"
)

// Compiled code names its files by their paths, and tests see those. So that a checkout
// at any path can share it, it is compiled as if the workspace lay at standInRoot.
// The linker gets copies that name the true one.
const standInRoot = "/assay-workspace-7c1e"

var lineLeadingUp = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/[/*]line .*\.\./`) })

// shownDir is the name that a unit's folder has in its archive.
func (s *session) shownDir(i int, trimmed bool) string {
	u, root := s.unit(i), s.m.Toolchain.Root
	shown := shownDir(s.m, u, trimmed)
	// A //line comment that leads out of the folder gets the true path.
	if s.Cache.shared == nil || shown != u.Dir || !workspace.Within(root, shown) || root == "/" ||
		s.anyFile(i, func(file *source.File) bool { return lineLeadingUp().Match(file.Src) }) {
		return shown
	}
	return standInRoot + strings.TrimPrefix(shown, root)
}

// relocateAll replaces the archives that assay has compiled by copies in dir.
func (s *session) relocateAll(dir string, all imports) error {
	if s.Cache.shared == nil {
		return nil
	}
	for path, made := range all {
		if made.archive == s.outside.Packages[path].Archive {
			continue
		}
		archive, err := os.ReadFile(made.archive)
		if err == nil {
			archive, err = relocate(archive, standInRoot, s.m.Toolchain.Root)
		}
		if made.archive = filepath.Join(dir, filepath.Base(made.archive)+".a"); err == nil {
			err = os.WriteFile(made.archive, archive, 0o600)
		}
		if all[path] = made; err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

var errUnknownObject = errors.New("its object file has an unknown format")

// relocate changes the folder of the source files in an archive's object. It leaves out the members after that.
func relocate(archive []byte, from, to string) ([]byte, error) {
	for at := archiveStart; at+headerSize <= len(archive); {
		header, rest := archive[at:at+headerSize], archive[at+headerSize:]
		size, err := strconv.Atoi(string(bytes.TrimSpace(header[sizeFrom:sizeTo])))
		if err != nil || size < 0 || size > len(rest) {
			break
		} else if !bytes.HasPrefix(header, []byte("_go_.o ")) {
			at += headerSize + size + size%2
			continue
		}
		member, err := relocateObject(slices.Clone(rest[:size]), from, to)
		return slices.Concat(archive[:at+sizeFrom], fmt.Appendf(nil, "%-10d", len(member)), header[sizeTo:], member, make([]byte, len(member)%2)), err
	}
	return nil, errUnknownObject
}

// relocateObject follows cmd/internal/goobj. After some lines of text, an object starts with the
// offsets of its blocks. One block has the length and the offset of each file's name, and
// nothing else names a file. A new name goes at the end.
func relocateObject(member []byte, from, to string) ([]byte, error) {
	const (
		textEnd, magic = "\n!\n", "\x00go120ld"
		// The fingerprint, the flags and the offsets of two blocks come before that of the files.
		filesAt, nameSize = len(magic) + 8 + 4 + 2*4, 8
	)
	start := bytes.Index(member, []byte(textEnd+magic)) + len(textEnd)
	if start < len(textEnd) || len(member) < start+filesAt+8 {
		return nil, errUnknownObject
	}
	object, names := member[start:], []byte(nil)
	number := func(at int) int { return int(binary.LittleEndian.Uint32(object[at:])) }
	first, end := number(filesAt), number(filesAt+4)
	if first > end || end > len(object) || (end-first)%nameSize != 0 {
		return nil, errUnknownObject
	}
	for at := first; at < end; at += nameSize {
		length, offset := number(at), number(at+4)
		if offset+length > len(object) {
			return nil, errUnknownObject
		}
		if rest, ok := bytes.CutPrefix(object[offset:offset+length], []byte(from+"/")); ok {
			name := to + "/" + string(rest)
			binary.LittleEndian.PutUint32(object[at:], uint32(len(name)))
			binary.LittleEndian.PutUint32(object[at+4:], uint32(len(object)+len(names)))
			names = append(names, name...)
		}
	}
	return append(member, names...), nil
}
