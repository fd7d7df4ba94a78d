package golang

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// foreign is what a unit's C code and assembly reach besides its own files.
// The go command sees none of it.
type foreign struct {
	// needs lists headers and libraries, and the places where one would be found
	// first if it came to be. The compiler's own folders are left out.
	needs []string
	// reaches lists the import paths whose symbols its assembly names.
	reaches []string
}

var (
	includeLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[ \t]*(?:include|import|include_next|embed)[ \t]*["<]([^">\r\n]+)[">]`)
	})
	asmSymbol = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([\pL\pN_∕·]+)·[\pL_]`) })
)

func readForeign(u *unit, settings map[string]string, configured []string) foreign {
	flags := slices.Concat(u.CgoFlags, configured)
	if len(u.CgoFiles) > 0 {
		for _, name := range []string{"CGO_CFLAGS", "CGO_CPPFLAGS", "CGO_CXXFLAGS", "CGO_LDFLAGS"} {
			flags = append(flags, splitQuoted(settings[name])...)
		}
	}
	headers, named := searchPaths(u.Dir, flags)
	var f foreign
	seen := map[string]bool{}
	var visit func(path string, own bool)
	visit = func(path string, own bool) {
		if seen[path] {
			return
		}
		if seen[path] = true; !own {
			f.needs = append(f.needs, path)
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
					visit(resolve(dir, match[1]), false)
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

// searchPaths returns the folders in which flags look for headers, and the
// libraries and other files that they name.
func searchPaths(dir string, flags []string) (headers, named []string) {
	headers = []string{dir}
	var libraries, folders []string
	for i, flag := range flags {
		value := func(prefix string) (string, bool) {
			rest, ok := strings.CutPrefix(flag, prefix)
			if ok && rest == "" && i+1 < len(flags) {
				rest = flags[i+1]
			}
			return rest, ok
		}
		for _, prefix := range []string{"-I", "-isystem", "-iquote", "-idirafter"} {
			if path, ok := value(prefix); ok {
				headers = append(headers, resolve(dir, path))
			}
		}
		if path, ok := value("-L"); ok {
			folders = append(folders, resolve(dir, path))
		} else if name, ok := value("-l"); ok {
			libraries = append(libraries, name)
		} else if !strings.HasPrefix(flag, "-") && filepath.Ext(flag) != "" {
			named = append(named, resolve(dir, flag))
		}
	}
	for _, folder := range folders {
		for _, name := range libraries {
			for _, file := range []string{"lib" + name + ".a", "lib" + name + ".so", "lib" + name + ".dylib", strings.TrimPrefix(name, ":")} {
				named = append(named, filepath.Join(folder, file))
			}
		}
	}
	return headers, named
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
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
