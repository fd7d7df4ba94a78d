package detect

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/internal/toolchain/makefile"
	"github.com/assay-build/assay/internal/toolchain/node"
	"github.com/assay-build/assay/internal/toolchain/python"
	"github.com/assay-build/assay/internal/toolchain/rust"
	"github.com/assay-build/assay/internal/toolchain/unknown"
)

// ecosystems ends with make, the last resort.
var ecosystems = sync.OnceValue(func() []toolchain.Ecosystem {
	return []toolchain.Ecosystem{
		golang.Ecosystem(),
		python.Ecosystem(),
		node.Ecosystem(),
		rust.Ecosystem(),
		unknown.Ecosystem(),
		makefile.Ecosystem(),
	}
})

func anyEcosystem(test func(toolchain.Ecosystem) bool) bool {
	return slices.ContainsFunc(ecosystems(), test)
}

// NamedPlanner is a planner with the name of its test runner.
type NamedPlanner struct {
	Tool string
	toolchain.Planner
}

// Planners returns a new one for each ecosystem that has one.
func Planners(root string, s *store.Store, memo *cas.Memo) (planners []NamedPlanner) {
	for _, e := range ecosystems() {
		if e.Planner != nil {
			planners = append(planners, NamedPlanner{e.Runners[0].Name, e.Planner(root, s, memo)})
		}
	}
	return planners
}

// Names lists the values of --tool, by role.
type Names struct{ Runners, Checkers, Builders []string }

// Known returns those of every ecosystem.
func Known() (n Names) {
	for _, e := range ecosystems() {
		for _, r := range e.Runners {
			n.Runners = append(n.Runners, r.Name)
		}
		for _, c := range e.Checkers {
			n.Checkers = append(n.Checkers, c.Name)
		}
		for _, b := range e.Builders {
			n.Builders = append(n.Builders, b.Name)
		}
	}
	return n
}

// IsManifest reports whether a file can say which packages are installed, in any ecosystem.
func IsManifest(file string) bool {
	names := strings.Split(file, "/")
	matches := func(pattern string) bool {
		end := names[max(len(names)-1-strings.Count(pattern, "/"), 0):]
		matched, _ := path.Match(pattern, path.Join(end...)) // The patterns are well formed.
		return matched
	}
	return anyEcosystem(func(e toolchain.Ecosystem) bool {
		return slices.ContainsFunc(e.Markers, matches) || slices.ContainsFunc(e.LockFiles, matches)
	})
}

// Markers lists the names of the files that can make a folder a project.
func Markers() (names []string) {
	for _, e := range ecosystems() {
		names = append(names, e.Markers...)
	}
	return names
}

// IsSource reports whether some planner reads files of that name.
func IsSource(file string) bool {
	return anyEcosystem(func(e toolchain.Ecosystem) bool { return e.IsSource != nil && e.IsSource(file) })
}

// IsCode reports whether a file, spelt from the root, is source that traces cover by function.
func IsCode(file string) bool {
	return anyEcosystem(func(e toolchain.Ecosystem) bool { return e.IsCode != nil && e.IsCode(file) })
}

// IsInstalled reports whether a file is part of an installed package.
func IsInstalled(file string) bool {
	return anyEcosystem(func(e toolchain.Ecosystem) bool {
		return slices.ContainsFunc(e.Installed, func(part string) bool { return strings.Contains(file, part) })
	})
}

// IsForeign reports whether a folder of that name is hidden, or holds other people's code, samples or products.
func IsForeign(name string) bool {
	return strings.IndexAny(name, "._") == 0 || anyEcosystem(func(e toolchain.Ecosystem) bool { return slices.Contains(e.Foreign, name) })
}

// Homes returns what lets a command whose HOME is private use the toolchains in the user's.
func Homes() environ.Tools {
	t := environ.Tools{Variables: []environ.Variable{{Name: "PATH", Value: os.Getenv("PATH"), Incidental: true}}}
	homes := map[string]string{"ASDF_DATA_DIR": ".asdf", "MISE_DATA_DIR": ".local/share/mise"} // These serve any language.
	for _, e := range ecosystems() {
		maps.Copy(homes, e.Homes)
		t.Variables = append(t.Variables, toolchain.Passed(e.Choices...)...)
	}
	home, _ := os.UserHomeDir() // Without one, only the variables count.
	for _, name := range slices.Sorted(maps.Keys(homes)) {
		if dir, err := filepath.EvalSymlinks(cmp.Or(os.Getenv(name), filepath.Join(home, homes[name]))); err == nil && filepath.IsAbs(dir) {
			t.Variables, t.Readable = append(t.Variables, environ.Variable{Name: name, Value: dir, Incidental: true}), append(t.Readable, dir)
		}
	}
	return t
}

// VariableUse matches the ways in which a script asks for a variable, since no system call
// shows that. One of its groups holds the name.
var VariableUse = sync.OnceValue(func() *regexp.Regexp {
	forms := []string{`\$\{?NAME`} // a shell's
	for _, e := range ecosystems() {
		if e.VariableUse != "" {
			forms = append(forms, e.VariableUse)
		}
	}
	return regexp.MustCompile(strings.ReplaceAll(strings.Join(forms, "|"), "NAME", `([A-Z][A-Z0-9_]+)\b`))
})
