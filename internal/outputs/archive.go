package outputs

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/assay-build/assay/cas"
)

// Manifest has the files, folders and links of the outputs, by their paths from the root.
type Manifest map[string]Entry

// Entry is a type with permission bits, and the digest of a content or a link's text.
type Entry struct {
	Mode   fs.FileMode
	Digest string
}

// Archive is an action's outputs.
type Archive struct {
	Data     []byte
	Manifest Manifest
	contents map[string][]byte
}

// Unpack reads an archive, which may come from another machine. It must hold
// every output and nothing else.
func (s Set) Unpack(data []byte) (Archive, error) {
	a := Archive{Data: data, Manifest: Manifest{}, contents: map[string][]byte{}}
	for reader := tar.NewReader(bytes.NewReader(data)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			err = a.add(s, header, reader)
		}
		if err != nil {
			return a, err
		}
	}
	for _, name := range s.Paths {
		if _, ok := a.Manifest[name]; !ok {
			return a, fmt.Errorf("it did not produce %s", name)
		}
	}
	return a, nil
}

func (a Archive) add(s Set, header *tar.Header, reader io.Reader) (err error) {
	name, mode := path.Clean(header.Name), header.FileInfo().Mode()&(fs.ModeType|fs.ModePerm)
	if _, repeated := a.Manifest[name]; repeated || !slices.Contains(s.Paths, name) && !a.Manifest[path.Dir(name)].Mode.IsDir() {
		return fmt.Errorf("%q is not one of its outputs", name)
	}
	var content []byte
	switch header.Typeflag {
	case tar.TypeReg:
		content, err = io.ReadAll(reader)
	case tar.TypeLink:
		content = a.contents[path.Clean(header.Linkname)]
	case tar.TypeSymlink:
		content, mode = []byte(header.Linkname), fs.ModeSymlink
	case tar.TypeDir:
		mode = fs.ModeDir // It must stay writable, for the next outputs.
	default:
		return fmt.Errorf("its output %s is not a file, a folder or a link", name)
	}
	if !utf8.ValidString(name) {
		return fmt.Errorf("the name of its output %q is not UTF-8", name)
	}
	a.Manifest[name], a.contents[name] = Entry{mode, cas.Sum(content).String()}, content
	return err
}

// Differences words how two builds' outputs differ. It is "" if they do not. Contents
// pass through redact whole, since it would not know a secret that was cut.
func Differences(first, second Archive, redact func(string) string) string {
	const most = 10
	names := maps.Clone(first.Manifest)
	maps.Copy(names, second.Manifest)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(names)) {
		one, inFirst := first.Manifest[name]
		other, inSecond := second.Manifest[name]
		switch a, b := first.contents[name], second.contents[name]; {
		case one == other:
		case len(lines) == most:
			return strings.Join(append(lines, "and more"), "\n")
		case inFirst != inSecond:
			lines = append(lines, name+" is in only one")
		case one.Mode != other.Mode:
			lines = append(lines, fmt.Sprintf("%s is %s, then %s", name, one.Mode, other.Mode))
		default:
			lines = append(lines, difference(name, a, b, redact))
		}
	}
	return strings.Join(lines, "\n")
}

func isText(data []byte) bool {
	return len(data) < 1<<20 && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0
}

func difference(name string, a, b []byte, redact func(string) string) string {
	const longest, shown = 2 << 10, 32
	one, other := redact(string(a)), redact(string(b))
	if isText(a) && isText(b) && one != other {
		diff := strings.TrimSpace(udiff.Unified(name, name, one, other))
		return strings.ToValidUTF8(diff[:min(len(diff), longest)], "")
	}
	at := commonStart(one, other)
	return fmt.Sprintf("%s differs from byte %d: %q, then %q", name, commonStart(a, b), one[at:min(at+shown, len(one))], other[at:min(at+shown, len(other))])
}

func commonStart[T string | []byte](a, b T) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
