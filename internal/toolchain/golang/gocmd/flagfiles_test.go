package gocmd

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/assay-build/assay/internal/toolchain"
)

func TestFilesThatFlagsName(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "outer"), []byte("-s\r\n@in ner\r\n@outer\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, value, file string }{
		{"pgo", "cpu.prof", "sub/cpu.prof"},
		{"gcflags", "all=-pgoprofile=cpu.prof", "cpu.prof"},
		{"gcflags", "-N -pgoprofile 'my profile'", "my profile"},
		{"ldflags", "-extldflags=@outer", "outer"},
		{"ldflags", "-extldflags=@outer", "in ner"},
		{"ldflags", "-extldflags '-L lib -lx'", "lib/libx.a"},
		{"ldflags", "-extldflags=-Wl,--version-script=symbols", "symbols"},
		{"ldflags", "-extld=./link", "link"},
	} {
		options, err := ParseFlags(Respell([]toolchain.Flag{{Name: c.name, Value: c.value}}, filepath.Join(dir, "sub"), dir))
		if err != nil {
			t.Fatal(err)
		}
		if files := options.FlagFiles(dir); !slices.Contains(files, filepath.Join(dir, c.file)) {
			t.Errorf("-%s=%s names %q, and not %s", c.name, c.value, files, c.file)
		}
	}
}
