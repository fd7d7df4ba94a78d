package listing

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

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
	includeLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[ \t]*(?:include|import|include_next|embed)[ \t]*["<]([^">\r\n]+)[">]`)
	})
	asmSymbol = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([\pL\pN_∕·]+)·[\pL_]`) })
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
