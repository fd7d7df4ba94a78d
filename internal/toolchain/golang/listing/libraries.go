package listing

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
)

// pkgConfig returns the flags that a `#cgo pkg-config:` line stands for. Nothing
// short of asking tells when they change, so each plan asks once.
func (m *Module) pkgConfig(dir string, args []string) []string {
	if len(args) == 0 {
		return nil
	}
	ask, _ := m.asked.LoadOrStore(dir+"\x00"+strings.Join(args, " "), sync.OnceValue(func() []string {
		words := slices.Concat(gocmd.SplitQuoted(m.Env.Settings["PKG_CONFIG"]), []string{"--cflags", "--libs"})
		// The go command passes on only a few options, and these names.
		words = append(append(words, "--"), slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })...)
		if slices.Contains(args, "--static") {
			words = slices.Insert(words, 1, "--static")
		}
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir = dir
		out, _ := cmd.Output() // A failure is the build's to report.
		return strings.Fields(string(out))
	}))
	return ask.(func() []string)()
}

// libraries covers the static libraries that a test binary can take in, wherever
// the flags that find them are given. Shared ones are seen when it loads them.
func (p *Package) libraries() cas.Digest {
	m := p.Module
	flags := gocmd.SplitQuoted(m.Env.Settings["CGO_LDFLAGS"])
	var parts []string
	for _, i := range p.Root.Cgo {
		u := &m.Listing.Units[i]
		answer := m.pkgConfig(u.Dir, u.PkgConfig)
		flags = slices.Concat(flags, u.CgoFlags, answer)
		parts = append(parts, strings.ReplaceAll(strings.Join(answer, " "), m.Toolchain.Root, ""))
	}
	system, _ := filepath.Glob("/usr/lib/*-linux-*")
	for _, dir := range slices.Concat(filepath.SplitList(os.Getenv("LIBRARY_PATH")), system, []string{"/usr/local/lib", "/usr/lib64", "/usr/lib"}) {
		flags = append(flags, "-L"+dir)
	}
	_, named := gocmd.SearchPaths(p.Dir, flags)
	for _, path := range named {
		if filepath.Ext(path) != ".a" {
			continue
		}
		if digest, err := m.Toolchain.Memo.File(path); err == nil {
			parts = append(parts, filepath.Base(path), string(digest[:]))
		}
	}
	return cas.Join(parts...)
}
