package makefile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/ledger"
	"github.com/assay-build/assay/internal/workspace"
)

// builder is make, or CMake with the tool that it generates for.
type builder struct {
	program string
	args    []string
	// tracks reports whether the tool is likely to know all that depends on a file.
	tracks func(path string) bool
	// isScaffold reports whether a file that it wrote only serves the build.
	isScaffold func(path string) bool
}

func hasExtension(path, list string) bool {
	return slices.Contains(strings.Fields(list), filepath.Ext(path))
}

// sources are the extensions of the files that are compiled one by one.
const sources = ".c .cc .cpp .cxx .m .s .S"

// includedNames holds the last elements of the paths that the code below dir includes.
// A source among them may go into more objects than its own.
func includedNames(dir string) map[string]bool {
	names, directive := map[string]bool{}, regexp.MustCompile(`(?:include|import)[ \t]*["<]([^">\n]+)`)
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error { // What cannot be read cannot be compiled either.
		if entry != nil && entry.IsDir() && path != dir && (entry.Name()[0] == '.' || entry.Name() == "node_modules") {
			return fs.SkipDir
		} else if entry != nil && entry.Type().IsRegular() && hasExtension(path, sources+" .h .hh .hpp .hxx .inc") {
			text, _ := os.ReadFile(path)
			for _, match := range directive.FindAllSubmatch(text, -1) {
				names[filepath.Base(string(match[1]))] = true
			}
		}
		return nil
	})
	return names
}

func buildMake(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]string, error) {
	included := sync.OnceValue(func() map[string]bool { return includedNames(p.Dir) })
	return builder{
		program: "make", args: []string{"make"},
		tracks:     func(path string) bool { return hasExtension(path, sources) && !included()[filepath.Base(path)] },
		isScaffold: func(path string) bool { return hasExtension(path, ".o .lo .d .Po .Plo") },
	}.build(ctx, steps, p)
}

// cmakeScript configures afresh when the variables differ that CMake reads only the
// first time. A folder with no note of them is taken to have been configured with none.
const cmakeScript = `note=build/CMakeFiles/assay-variables
now=$(env | grep -E '^(CC|CXX|FC|ASM|OBJC|OBJCXX|CUDACXX|(C|CXX|F|ASM|OBJC|OBJCXX|CUDA|LD)FLAGS|PKG_CONFIG_PATH|CMAKE_[A-Z_]*)=' |
	grep -v '^CMAKE_BUILD_PARALLEL_LEVEL=' | sort | cksum)
if [ "$now" != "$(cat $note 2>/dev/null || printf '' | cksum)" ]; then
	rm -rf build/CMakeCache.txt build/CMakeFiles && mkdir -p build/CMakeFiles && echo "$now" >$note || exit
fi
cmake -S . -B build && exec cmake --build build`

func buildCMake(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]string, error) {
	return builder{
		program: "cmake", args: []string{"/bin/sh", "-c", cmakeScript},
		tracks: func(path string) bool { return workspace.Within(p.Root, path) },
		isScaffold: func(path string) bool {
			return strings.Contains(strings.TrimPrefix(path, p.Dir), "/CMakeFiles/") || hasExtension(path, ".cmake .ninja .ninja_deps .ninja_log .tcl") ||
				slices.Contains([]string{"CMakeCache.txt", "Makefile", "compile_commands.json"}, filepath.Base(path))
		},
	}.build(ctx, steps, p)
}

func (b builder) build(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]string, error) {
	c, err := command(p, b.program)
	if err != nil {
		return nil, err
	}
	folder, err := steps.Folder(b.program + " " + p.Dir)
	if err != nil {
		return nil, err
	}
	c.Args = b.args
	c.Env = append(c.Env, toolchain.Variable{Name: "CMAKE_BUILD_PARALLEL_LEVEL", Value: strconv.Itoa(runtime.GOMAXPROCS(0)), Incidental: true})
	outcome, err := ledger.Run(ctx, steps, toolchain.Step{Name: b.program, Command: c, Writes: true}, ledger.Tool{
		File: filepath.Join(folder, "ledger"),
		Mend: func(changes []ledger.Change, known bool) (bool, error) { return b.mend(p.Dir, changes, known) },
	})
	if err != nil {
		return nil, err
	} else if outcome.ExitCode == 0 {
		return slices.DeleteFunc(outcome.Written, b.isScaffold), nil
	}
	var problems []error
	for _, d := range errorsIn(p.Dir, string(outcome.Output)) {
		problems = append(problems, d)
	}
	// A recipe or a linker may have more to say than any line that has a place.
	return nil, errors.Join(append(problems, toolchain.Broken(event.BuildFailed, b.program, outcome))...)
}

// mend corrects times so that the tool does the work that it would wrongly skip.
func (b builder) mend(dir string, changes []ledger.Change, known bool) (forced bool, err error) {
	if known && !slices.ContainsFunc(changes, func(c ledger.Change) bool { return !c.Folder && (!c.Evident || c.Made || !b.tracks(c.Path)) }) {
		return false, nil
	}
	s, now := findSuspects(dir), time.Now()
	for _, name := range s.compiled {
		err = errors.Join(err, os.Chtimes(filepath.Join(dir, name), time.Time{}, longAgo))
	}
	for _, c := range changes {
		info, gone := os.Lstat(c.Path)
		name, _ := filepath.Rel(dir, c.Path) // Both are absolute.
		switch {
		case gone != nil || !info.Mode().IsRegular():
		case c.Made && info.Mode()&0o100 != 0:
			// A damaged program may not look like one. Other products may have been edited on purpose.
			err = errors.Join(err, os.Chtimes(c.Path, time.Time{}, longAgo))
		case !c.Made && slices.Contains(s.backdated, name):
			err = errors.Join(err, os.Chtimes(c.Path, time.Time{}, now))
		}
	}
	return true, err
}
