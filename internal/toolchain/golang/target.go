package golang

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/event"
)

// Target is a part of the workspace's tests, as the user named it.
type Target struct {
	// Text is the target as typed.
	Text string

	// dir is where its packages are found: there alone, unless below is set.
	dir   string
	below bool
	// oneModule keeps it out of nested modules, as the go command's patterns are.
	oneModule bool
	// folders or imports, if set, must match a package's folder or import path.
	folders, imports *regexp.Regexp
	// modules are those where imports can match, and named the folders that it is known to match.
	modules []mainModule
	named   []string
	// others are the import paths that it matches outside those modules.
	others []string
	// ambiguous says that it is a folder's name, which the go command takes for other packages.
	ambiguous bool

	file string
	line int
	test string
}

var (
	testName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(Test|Example|Fuzz)[\pL\pN_]*`)
	})
	fileLine = regexp.MustCompile(`^(.+\.go):(\d+)(?::\d+)?:?$`)
)

// Everything is the target of a command that names none.
func Everything(dir string) Target { return Target{Text: ".", dir: dir, below: true} }

// ParseTarget reads a folder, a package pattern, a file, file:line, a test's
// id or a test's name. Paths are relative to dir. An id is relative to the
// workspace's root, or failing that to dir.
func ParseTarget(root, dir, text string) (Target, error) {
	t := Target{Text: text}
	if path, info, ok := locate(dir, text); ok {
		switch {
		case !info.IsDir():
			t.dir = filepath.Dir(path)
			// Any other Go file stands for its package.
			if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				t.file = path
			}
		case isLocal(text) && hasGoFiles(path):
			t.dir = path // a package, as the go command reads it
		default:
			t.dir, t.below = path, true
			imports, ok := parseImports(dir, text)
			t.ambiguous = ok && (imports.below || imports.named != nil && !slices.Equal(imports.named, []string{path}))
		}
		return t, nil
	}
	if match := fileLine.FindStringSubmatch(text); match != nil {
		if path, _, ok := locate(dir, match[1]); ok {
			t.dir, t.file = filepath.Dir(path), path
			t.line, _ = strconv.Atoi(match[2])
			return t, nil
		}
	}
	for i := range len(text) {
		if text[i] != ':' || !testName().MatchString(text[i+1:]) {
			continue
		}
		for _, from := range []string{root, dir} {
			if path, info, ok := locate(from, text[:i]); ok && info.IsDir() {
				t.dir = path
				t.test, _, _ = strings.Cut(text[i+1:], "/")
				return t, nil
			}
		}
	}
	if name, _, _ := strings.Cut(text, "/"); name != "" && testName().FindString(name) == name {
		t.dir, t.below, t.test = dir, true, name
		return t, nil
	}
	return parsePattern(dir, text)
}

// parsePattern reads cart/... as ./cart/... unless it is an import pattern for other folders.
func parsePattern(dir, text string) (Target, error) {
	imports, isImports := parseImports(dir, text)
	if before, _, isPattern := strings.Cut(text, "..."); isPattern {
		fixed, _ := filepath.Split(before)
		path, info, ok := locate(dir, fixed+".")
		elsewhere := slices.ContainsFunc(imports.modules, func(m mainModule) bool { return m.folderOf(filepath.Clean(fixed)) != path })
		if ok && info.IsDir() && !elsewhere {
			return Target{Text: text, dir: path, below: true, oneModule: true, folders: wildcard(filepath.Join(path, text[len(fixed):]))}, nil
		}
	}
	if isImports {
		return imports, nil
	}
	return Target{Text: text}, Target{Text: text}.missing()
}

func (t Target) missing() error {
	if warning, ok := t.leftOut(); ok {
		return event.Errorf(event.UsageInvalid, "%s", warning.Message).WithHelp(warning.Help)
	}
	return event.Errorf(event.UsageInvalid, "%s is not a folder, file, package or test here", t.Text).
		WithHelp("a target is a folder, a pattern such as ./pkg/..., a file, file:line or a test id: see `assay list`")
}

// locate resolves the links in a path's folders, as the workspace's root has.
func locate(dir, path string) (string, os.FileInfo, bool) {
	if path == "" {
		return "", nil, false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", nil, false
	}
	name := ""
	if !info.IsDir() {
		path, name = filepath.Split(path)
	}
	path, err = filepath.EvalSymlinks(path)
	return filepath.Join(path, name), info, err == nil
}

// startsIn reports whether the target names a module or a part of it, and does not merely lie above it.
func (t Target) startsIn(module string) bool {
	if t.imports != nil {
		return slices.ContainsFunc(t.modules, func(m mainModule) bool { return m.dir == module })
	}
	return ModuleOf(t.dir) == module
}

// enters reports whether the target takes in packages of a module.
func (t Target) enters(module string, inWork bool) bool {
	return t.startsIn(module) || t.imports == nil && t.below && within(t.dir, module) && (!t.oneModule || inWork || ModuleOf(t.dir) == "")
}

// holds reports whether the target takes in a package of a module it enters.
func (t Target) holds(p *Package) bool {
	switch {
	case t.imports != nil:
		return t.imports.MatchString(p.Path)
	case t.folders != nil:
		return t.folders.MatchString(p.Dir)
	}
	return p.Dir == t.dir || t.below && within(t.dir, p.Dir)
}

// Selects reports whether the target takes in a test.
func (t Target) Selects(p *Package, test Test) bool {
	return t.holds(p) && (t.test == "" || t.test == test.Name) && (t.file == "" || t.file == test.Path) &&
		(t.line == 0 || test.Line <= t.line && t.line <= test.End)
}

// Dir returns the folder that the target starts from.
func (t Target) Dir() string { return t.dir }

// OnlyGo reports whether the target is of a form that only Go tests can match.
func (t Target) OnlyGo() bool { return t.imports != nil || t.file != "" || t.test != "" }

// Single reports whether the target names one test.
func (t Target) Single() bool { return t.line > 0 || t.test != "" }

// Covers reports whether the target takes in the tests that other tools have in a folder.
func (t Target) Covers(dir string) bool { return !t.OnlyGo() && t.holds(&Package{Dir: dir}) }
