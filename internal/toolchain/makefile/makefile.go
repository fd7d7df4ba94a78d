// Package makefile adapts make and CMake.
package makefile

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

const cmakeLists = "CMakeLists.txt"

// makefiles are in the order that make tries them.
var makefiles = []string{"GNUmakefile", "makefile", "Makefile"}

// Ecosystem returns make and CMake.
func Ecosystem() toolchain.Ecosystem {
	return toolchain.Ecosystem{
		Name: "make", Markers: append(slices.Clone(makefiles), cmakeLists), Member: isMember, Omissions: omissions,
		// A Makefile can wrap the tools of any language.
		LockFiles: []string{"*.lock", "*.lockfile", "*.locked", "*.lock.json", "*-lock.json", "*.lock.hcl", "vcpkg.json", "conanfile.*"},
		Foreign:   []string{"third_party", "fixtures"}, ForeignMarks: []string{"CMakeCache.txt"},
		Runners: []toolchain.Runner{{Tool: toolchain.Tool{Name: "make", Cmd: "make test", Detect: detectTest}, Units: units}},
		Builders: []toolchain.Builder{
			{Tool: toolchain.Tool{Name: "make", Cmd: "make", Detect: detectMake}, Build: buildMake},
			{Tool: toolchain.Tool{Name: "cmake", Cmd: "cmake -B build && cmake --build build", Detect: adapter.ConfiguredBy(cmakeLists)}, Build: buildCMake},
		},
	}
}

// isMember takes a makefile to be run by the one above it, unless it alone has tests.
func isMember(inner, outer toolchain.Project) bool {
	return detectTest(inner).Strength == toolchain.None || detectTest(outer).Strength != toolchain.None
}

func detectMake(p toolchain.Project) toolchain.Clue {
	// A lookup by name would find any spelling where case does not count.
	entries, _ := os.ReadDir(p.Dir)
	for _, name := range makefiles {
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name }) {
			return toolchain.Clue{Strength: toolchain.Configuration, File: name}
		}
	}
	return toolchain.Clue{}
}

func detectTest(p toolchain.Project) toolchain.Clue {
	if found := detectMake(p); found.File != "" {
		if r := readRules(filepath.Join(p.Dir, found.File)); r[r.testTarget()].line > 0 {
			return found
		}
	}
	return toolchain.Clue{}
}

// command has the user's variables that say how to compile.
func command(p toolchain.Project, program string) (toolchain.Command, error) {
	if _, err := exec.LookPath(program); err != nil {
		return toolchain.Command{}, toolchain.Missing(program, p, "install the package "+program+" of your system")
	}
	c := toolchain.Command{
		Dir: p.Dir, Weigh: toolchain.AllRead,
		Env: toolchain.Passed(strings.Fields(`CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LDLIBS CPATH LIBRARY_PATH PKG_CONFIG_PATH
			CMAKE_BUILD_TYPE CMAKE_GENERATOR CMAKE_PREFIX_PATH CMAKE_TOOLCHAIN_FILE`)...),
	}
	for _, tool := range []string{program, "make", "cc"} {
		c.Readable = append(c.Readable, toolchain.Installation(tool)...)
	}
	return c, nil
}
