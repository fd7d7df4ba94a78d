package listing

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
)

// foreign is what a unit's C code and assembly reach besides its own files.
// The go command sees none of it.
type foreign struct {
	// Needs lists headers and libraries, and the places where one would be found
	// first if it came to be. The compiler's own folders are left out.
	Needs []string
	// reaches lists the import paths whose symbols its assembly names.
	reaches []string
}

var (
	includeLine = adapter.Pattern(`^[ \t]*(?:include|import|include_next|embed)[ \t]*["<]([^">\r\n]+)[">]`)
	asmSymbol   = adapter.Pattern(`([\pL\pN_∕·]+)·[\pL_]`)
)

func readForeign(u *Unit, settings map[string]string, configured []string) foreign {
	flags := slices.Concat(u.CgoFlags, configured)
	if len(u.CgoFiles) > 0 {
		for _, name := range []string{"CGO_CFLAGS", "CGO_CPPFLAGS", "CGO_CXXFLAGS", "CGO_LDFLAGS"} {
			flags = append(flags, gocmd.SplitQuoted(settings[name])...)
		}
	}
	headers, named := gocmd.SearchPaths(u.Dir, flags)
	var f foreign
	seen := map[string]bool{}
	var visit func(path string, own bool)
	visit = func(path string, own bool) {
		if seen[path] {
			return
		}
		if seen[path] = true; !own {
			f.Needs = append(f.Needs, path)
		}
		if slices.Contains([]string{".a", ".so", ".o", ".dylib", ".syso"}, filepath.Ext(path)) {
			return
		}
		data, _ := os.ReadFile(path) // One that is absent includes nothing.
		text := string(data)
		if filepath.Ext(path) == ".s" || len(u.CgoFiles) == 0 {
			f.reaches = append(f.reaches, symbolPackages(text)...)
		}
		for _, directive := range strings.Split(text, "#")[1:] {
			if match := includeLine().FindStringSubmatch(directive[:min(len(directive), 512)]); match != nil {
				for _, dir := range append([]string{filepath.Dir(path)}, headers...) {
					visit(gocmd.Absolute(dir, match[1]), false)
				}
			}
		}
	}
	for _, name := range slices.Concat(u.CgoFiles, u.OtherFiles) {
		visit(filepath.Join(u.Dir, name), true)
	}
	for _, path := range named {
		visit(path, false)
	}
	slices.Sort(f.reaches)
	f.reaches = slices.Compact(f.reaches)
	return f
}

// symbolPackages returns the packages in symbols such as example·com∕m∕impl·Sum.
func symbolPackages(assembly string) []string {
	var paths []string
	for line := range strings.Lines(assembly) {
		if strings.Contains(line, "·") {
			for _, match := range asmSymbol().FindAllStringSubmatch(line, -1) {
				paths = append(paths, strings.NewReplacer("∕", "/", "·", ".").Replace(match[1]))
			}
		}
	}
	return paths
}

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
