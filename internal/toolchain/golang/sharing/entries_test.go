package sharing

import (
	"context"
	"os"
	"testing"

	"github.com/assay-build/assay/cas"
)

// memory is a shared cache that takes files at once.
type memory map[cas.Digest][]byte

func (m memory) FindFile(_ context.Context, _, key cas.Digest) ([]byte, bool) {
	content, found := m[key]
	return content, found
}

func (m memory) ShareFiles(_ cas.Digest, paths map[cas.Digest]string) {
	for key, path := range paths {
		m[key], _ = os.ReadFile(path)
	}
}

func TestOnlyWhatHoldsElsewhereIsShared(t *testing.T) {
	for name, c := range map[string]struct {
		content, damaged     string
		otherLibrary, shared bool
	}{
		"an archive":            {content: "!<arch>\n", shared: true},
		"an empty output":       {shared: true},
		"the index of a folder": {content: "go index v2\n"},
		"a damaged archive":     {content: "!<arch>\n", damaged: "!<arch>?"},

		"C code, whose headers no key covers": {content: "!<arch>\n" + cgoMember},
		"the standard library's C code":       {content: "!<arch>\n" + cgoMember + standardC, shared: true},
		"that code for another C library":     {content: "!<arch>\n" + cgoMember + standardC, otherLibrary: true},
	} {
		t.Run(name, func(t *testing.T) {
			files, action := memory{}, cas.Join(name)
			machine := func() *Catalog {
				return &Catalog{cache: Cache{files, t.TempDir()}, goCache: t.TempDir(), offers: map[cas.Digest]string{}}
			}
			// The first machine's own go command has made the entry.
			first, second := machine(), machine()
			if c.otherLibrary {
				second.cLibrary = cas.Join("musl")
			}
			made, err := first.own().put(action[:], []byte(c.content))
			if err == nil && c.damaged != "" {
				err = os.WriteFile(made.path, []byte(c.damaged), 0o600)
			}
			if _, found := first.get(t.Context(), action[:]); err != nil || !found {
				t.Fatal(found, err)
			}
			first.Flush()
			got, found := second.get(t.Context(), action[:])
			if content, _ := os.ReadFile(got.path); found != c.shared || found && string(content) != c.content {
				t.Errorf("the second machine got %q, %t", content, found)
			}
			if kept, _ := os.ReadDir(second.goCache); len(kept) > 0 {
				t.Errorf("the go command's own cache got %v", kept)
			}
		})
	}
}
