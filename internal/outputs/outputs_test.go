package outputs

import (
	"archive/tar"
	"bytes"
	"path"
	"strings"
	"testing"
)

var folder = tar.Header{Name: "./out/", Typeflag: tar.TypeDir}

func pack(t testing.TB, headers ...tar.Header) []byte {
	t.Helper()
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, header := range headers {
		if err := w.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestAnArchiveHoldsItsOutputsAndNothingElse(t *testing.T) {
	link := tar.Header{Name: "out/link", Typeflag: tar.TypeSymlink, Linkname: ".."}
	for want, headers := range map[string][]tar.Header{
		"it did not produce out":                                {},
		`"main.go" is not one of its outputs`:                   {folder, {Name: "out/../main.go"}},
		`"out/link/file" is not one of its outputs`:             {folder, link, {Name: "out/link/file"}},
		`"out/link" is not one of its outputs`:                  {folder, link, {Name: "out/link"}},
		"its output out/pipe is not a file, a folder or a link": {folder, {Name: "out/pipe", Typeflag: tar.TypeFifo}},
	} {
		if _, err := (Set{Paths: []string{"out"}}).Unpack(pack(t, headers...)); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(pack(f, folder, tar.Header{Name: "out/a"}, tar.Header{Name: "out/b", Typeflag: tar.TypeLink, Linkname: "out/a"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := Set{Paths: []string{"out"}}.Unpack(data)
		for name := range a.Manifest {
			if err == nil && (name != path.Clean(name) || !strings.HasPrefix(name+"/", "out/")) {
				t.Errorf("%q is outside the output", name)
			}
		}
	})
}
