package golang

import (
	"os"
	"path/filepath"
	"regexp"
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

	file string
	line int
	test string
}

var (
	testName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(Test|Example|Fuzz)[\pL\pN_]*`)
	})
	fileLine   = regexp.MustCompile(`^(.+\.go):(\d+)(?::\d+)?:?$`)
	importLike = regexp.MustCompile(`^[\w~+-][\w.~+/-]*$`)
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
		case (text == "." || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "..")) && hasGoFiles(path):
			t.dir = path // a package, as the go command reads it
		default:
			t.dir, t.below = path, true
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

func parsePattern(dir, text string) (Target, error) {
	t := Target{Text: text, below: true, oneModule: true}
	if before, _, isPattern := strings.Cut(text, "..."); isPattern {
		fixed, _ := filepath.Split(before)
		path, info, ok := locate(dir, fixed+".")
		if ok && info.IsDir() {
			t.dir, t.folders = path, wildcard(filepath.Join(path, text[len(fixed):]))
			return t, nil
		}
	}
	if module := findUp(dir, "go.mod"); module != "" && importLike.MatchString(text) && !strings.HasSuffix(text, ".go") {
		t.dir, t.imports = module, wildcard(text)
		return t, nil
	}
	return t, t.missing()
}

func (t Target) missing() error {
	return event.Errorf(event.UsageInvalid, "%s is not a folder, file, package or test here", t.Text).
		WithHelp("a target is a folder, a pattern such as ./pkg/..., a file, file:line or a test id: see `assay list`")
}

// wildcard compiles a pattern in which ... stands for any text, and a final
// /... for none as well.
func wildcard(pattern string) *regexp.Regexp {
	expression := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD"))
	if before, ok := strings.CutSuffix(expression, `/\.\.\.`); ok {
		expression = before + `(/.*)?`
	}
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(expression, `\.\.\.`, `.*`) + `$`)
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

func hasGoFiles(dir string) bool {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".go") && !hidden(entry.Name()) {
			return true
		}
	}
	return false
}

// enters reports whether the target takes in packages of a module.
func (t Target) enters(module string, inWork bool) bool {
	own := findUp(t.dir, "go.mod")
	return module == own || t.below && within(t.dir, module) && (!t.oneModule || inWork || own == "")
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
