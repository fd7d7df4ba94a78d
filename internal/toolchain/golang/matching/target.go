// Package matching reads the targets that only Go has, and says which modules and
// folders any target takes in. It follows the go command's rules for patterns, and
// tells where assay takes in less.
package matching

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/workspace"
)

// Target is a target with what Go makes of it.
type Target struct {
	toolchain.Target
	// modules are those where Paths can match, and named the folders that it is known to match.
	modules []mainModule
	named   []string
	// others are the import paths that it matches outside those modules.
	others []string
	// ambiguous says that it is a folder's name, which the go command takes for other packages.
	ambiguous bool
}

// Tool is the name of Go's test runner.
const Tool = "go"

var (
	testName = adapter.Pattern(`^(Test|Example|Fuzz)[\pL\pN_]*`)
	fileLine = regexp.MustCompile(`^(.+\.go):(\d+)(?::\d+)?:?$`)
)

// Parse reads a source file, file.go:line, a test's id or name, an import pattern,
// or a ./folder with Go files. Paths are relative to dir. An id is relative to the
// workspace's root, or failing that to dir.
func Parse(root, dir, text string) (toolchain.Target, bool) {
	t, ok := parse(root, dir, text)
	t = withInner(t)
	if t.Paths != nil || t.File != "" || t.Test != "" {
		t.Tool = Tool
	}
	// In its own folder, a built program can have the name that starts a test's id.
	isID := (t.Line > 0 || t.Test != "") && strings.HasPrefix(text, "./")
	return t, ok && (isID || !namesOtherFile(text, dir, root))
}

// namesOtherFile reports whether a text is, or starts before a colon with, a file that is not Go's.
func namesOtherFile(text string, from ...string) bool {
	for end := range len(text) + 1 {
		if end < len(text) && text[end] != ':' {
			continue
		}
		for _, dir := range from {
			if path, info, ok := toolchain.Locate(dir, text[:end]); ok && !info.IsDir() {
				return !gocmd.IsSource(path)
			}
		}
	}
	return false
}

func parse(root, dir, text string) (toolchain.Target, bool) {
	t := toolchain.Target{Text: text}
	if path, info, ok := toolchain.Locate(dir, text); ok {
		if t.Dir = path; info.IsDir() {
			return t, isLocal(text) && gocmd.HasGoFiles(path) // a package, as the go command reads it
		}
		// Any other Go file stands for its package.
		if t.Dir = filepath.Dir(path); !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			t.File = path
		}
		return t, true
	}
	if match := fileLine.FindStringSubmatch(text); match != nil {
		if path, _, ok := toolchain.Locate(dir, match[1]); ok {
			t.Dir, t.File = filepath.Dir(path), path
			t.Line = adapter.Number(match[2])
			return t, true
		}
	}
	for i := range len(text) {
		if text[i] != ':' || !testName().MatchString(text[i+1:]) {
			continue
		}
		for _, from := range []string{root, dir} {
			if path, info, ok := toolchain.Locate(from, text[:i]); ok && info.IsDir() {
				t.Dir = path
				t.Test, t.Part = splitName(text[i+1:])
				return t, true
			}
		}
	}
	if name, part := splitName(text); name != "" && testName().FindString(name) == name {
		t.Dir, t.Below, t.Test, t.Part = dir, true, name, part
		return t, true
	}
	imports, ok := parseImports(dir, text)
	return imports.Target, ok && !imports.isFolderPattern(dir)
}

// splitName reads Test, or Test/subtest.
func splitName(name string) (string, toolchain.Part) {
	test, subtest, _ := strings.Cut(name, "/")
	if subtest == "" {
		return test, toolchain.Part{}
	}
	return test, toolchain.Part{Subtests: []string{subtest}}
}

// isFolderPattern reads cart/... as ./cart/... unless it is an import pattern for other folders.
func (t Target) isFolderPattern(dir string) bool {
	before, _, isPattern := strings.Cut(t.Text, "...")
	fixed, _ := filepath.Split(before)
	path, info, ok := toolchain.Locate(dir, fixed+".")
	return isPattern && ok && info.IsDir() && !slices.ContainsFunc(t.modules, func(m mainModule) bool { return m.folderOf(filepath.Clean(fixed)) != path })
}

// Expand works out what a target means to the go command, for a user in the request's folder.
func Expand(ctx context.Context, g *gocmd.Toolchain, target toolchain.Target, request toolchain.Request) (Target, error) {
	t := Target{Target: target}
	if t.Paths != nil {
		imports, _ := parseImports(request.Dir, t.Text)
		t.modules, t.named = imports.modules, imports.named
		err := t.findOthers(ctx, g, request)
		return t, err
	}
	if t.Below && t.Folders == nil && t.Test == "" {
		imports, ok := parseImports(request.Dir, t.Text)
		t.ambiguous = ok && (imports.Below || imports.named != nil && !slices.Equal(imports.named, []string{t.Dir}))
	}
	return t, nil
}

// Unmatched is the error for an import pattern that matches none of the user's packages.
func (t Target) Unmatched() error {
	if warning, ok := t.LeftOut(); ok {
		return event.Errorf(event.UsageInvalid, "%s", warning.Message).WithHelp(warning.Help)
	}
	return t.Missing()
}

// StartsIn reports whether the target names a module or a part of it, and does not merely lie above it.
func (t Target) StartsIn(module string) bool {
	if t.Paths != nil {
		return slices.ContainsFunc(t.modules, func(m mainModule) bool { return m.dir == module })
	}
	return gocmd.ModuleOf(t.Dir) == module
}

// Enters reports whether the target takes in packages of a module. A pattern of
// folders keeps out of nested modules, as those of the go command do.
func (t Target) Enters(module string, inWork bool) bool {
	return t.StartsIn(module) || t.Paths == nil && t.Below && workspace.Within(t.Dir, module) && (t.Folders == nil || inWork || gocmd.ModuleOf(t.Dir) == "")
}

// OutermostModules returns those that the target enters, for a user in some folder.
func (t Target) OutermostModules(root, from string) (dirs []string, err error) {
	if t.Paths != nil {
		for _, m := range t.modules {
			dirs = append(dirs, m.dir)
		}
		return dirs, nil
	}
	own := gocmd.ModuleOf(t.Dir)
	if used, _ := gocmd.UsedBy(gocmd.WorkFile(from)); !workspace.Within(root, t.Dir) && !slices.Contains(used, own) {
		return nil, event.Errorf(event.UsageInvalid, "%s is outside the workspace at %s", t.Text, root).
			WithHelp("name its project with -C DIR")
	}
	if own != "" {
		return []string{own}, nil
	}
	if below := modulesBelow(t.Dir); t.Below && below != nil {
		return below, nil
	}
	return nil, event.Errorf(event.NoModule, "there is no go.mod in, above or below %s, and no other project with tests", t.Dir).
		WithHelp("run assay in a project, or name one with -C DIR; `assay detect` shows what it finds")
}
