package matching

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/workspace"
)

var importLike = regexp.MustCompile(`^[\w.~+-][\w.~+/-]*$`)

// mainModule is a module of the go.work, or the one that the user is in.
type mainModule struct {
	dir, path string
	tools     []string
}

// mainModules returns the user's own modules, as the go command sees them from a folder.
func mainModules(dir string) []mainModule {
	dirs, _ := gocmd.UsedBy(gocmd.WorkFile(dir))
	if own := gocmd.ModuleOf(dir); own != "" && !slices.Contains(dirs, own) {
		dirs = append(dirs, own)
	}
	modules := make([]mainModule, len(dirs))
	for i, dir := range dirs {
		modules[i] = readMainModule(dir)
	}
	return modules
}

func readMainModule(dir string) mainModule {
	// What is wrong with the file is the go command's to say.
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	m := mainModule{dir: dir, path: modfile.ModulePath(text)}
	if file, err := modfile.Parse("go.mod", text, nil); err == nil {
		for _, tool := range file.Tool {
			m.tools = append(m.tools, tool.Path)
		}
	}
	return m
}

// folderOf returns where the module would have a package, or "".
func (m mainModule) folderOf(importPath string) string {
	if !workspace.Within(m.path, importPath) {
		return ""
	}
	return filepath.Join(m.dir, importPath[len(m.path):])
}

// parseImports reads an import path, a pattern of them, or one of the go
// command's names for a set of packages.
func parseImports(dir, text string) (Target, bool) {
	if isLocal(text) || !importLike.MatchString(text) || strings.HasSuffix(text, ".go") {
		return Target{}, false
	}
	mains := mainModules(dir)
	if len(mains) == 0 {
		return Target{}, false
	}
	patterns := []string{path.Clean(text)}
	switch text {
	case "work", "all":
		patterns = []string{"..."}
	case "tool":
		for _, m := range mains {
			patterns = append(patterns, m.tools...)
		}
	}
	t := Target{Target: toolchain.Target{Text: text, Dir: gocmd.ModuleOf(dir), Below: strings.Contains(patterns[0], "..."), Paths: toolchain.Wildcard(patterns...)}}
	for _, m := range mains {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return mayMatch(pattern, m.path) }) {
			t.modules = append(t.modules, m)
		}
		for _, pattern := range patterns {
			if folder := m.folderOf(pattern); gocmd.HasGoFiles(folder) && gocmd.ModuleOf(folder) == m.dir {
				t.named = append(t.named, folder)
			}
		}
	}
	if len(t.modules) == 1 {
		t.Dir = t.modules[0].dir
	} else if len(mains) > 1 || t.Dir == "" {
		t.Dir = filepath.Dir(gocmd.WorkFile(dir))
	}
	return t, true
}

// isLocal reports whether the go command reads a relative pattern as one of folders.
func isLocal(text string) bool {
	first, _, _ := strings.Cut(text, "/")
	return first == "." || first == ".."
}

// mayMatch reports whether a pattern can match a package of the module with some path.
func mayMatch(pattern, module string) bool {
	fixed, _, isPattern := strings.Cut(pattern, "...")
	return workspace.Within(module, fixed) || isPattern && strings.HasPrefix(module, fixed)
}

// findOthers asks the go command about an import pattern that may reach past the
// main modules, and notes the answer in the target.
func (t *Target) findOthers(ctx context.Context, g *gocmd.Toolchain, request toolchain.Request) error {
	mains := mainModules(request.Dir)
	if len(mains) == 0 {
		return nil
	}
	env, err := g.Environment(ctx, mains[0].dir, gocmd.WorkFile(request.Dir))
	if err != nil || !t.mayMatchOthers(env, mains) {
		return err
	}
	options, err := gocmd.ParseFlags(request.Flags)
	if err != nil {
		return err
	}
	const format = "-f={{.ImportPath}}\t{{with .Module}}{{.Main}}{{end}}\t{{.Dir}}"
	out, problems, err := env.Run(ctx, slices.Concat([]string{"list", "-e", "-find", format}, options.ListArgs, []string{"--", t.Text})...)
	if err != nil {
		return g.Failure(ctx, env.Dir, problems, err)
	}
	for line := range strings.Lines(string(out)) {
		importPath, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if main, dir, _ := strings.Cut(rest, "\t"); main == "true" {
			t.named = append(slices.Clip(t.named), dir)
		} else if dir != "" || importPath != path.Clean(t.Text) {
			t.others = append(t.others, importPath)
		}
	}
	return nil
}

// mayMatchOthers reports whether an import pattern can match a dependency or the
// standard library. It starts no process, so the usual patterns cost none.
func (t Target) mayMatchOthers(env *gocmd.Environment, mains []mainModule) bool {
	switch t.Text {
	case "work":
		return false
	case "all", "tool", "std":
		return true
	}
	if !t.Below {
		return t.named == nil
	}
	// Every module that a build can use is a word in one of these files.
	files := []string{env.Work, env.Work + ".sum"}
	for _, file := range env.SiblingModules() {
		files = append(files, file, strings.TrimSuffix(file, ".mod")+".sum")
	}
	var words []string
	for _, file := range files {
		text, _ := os.ReadFile(file) // Most need not exist.
		words = append(words, strings.Fields(strings.ReplaceAll(string(text), `"`, " "))...)
	}
	standard, _ := os.ReadDir(filepath.Join(env.Settings["GOROOT"], "src"))
	for _, entry := range standard {
		words = append(words, entry.Name())
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return mayMatch(t.Text, word) && !slices.ContainsFunc(mains, func(m mainModule) bool { return m.path == word })
	})
}

// LeftOut tells of packages that `go test` would test for the target, and assay does not.
func (t Target) LeftOut() (warning event.Diagnostic, ok bool) {
	if t.ambiguous {
		return event.Warnf(event.LeftOut, "%s was taken for the folder of that name, and `go test` takes it for other packages", t.Text).
			WithHelp("write ./" + t.Text + "/... for the folder, or name the packages by their folders"), true
	}
	return event.Warnf(event.LeftOut, "%s matches packages of dependencies or the standard library, which were not tested: %s", t.Text, event.Some(t.others)).
		WithHelp("assay tests your own modules only: run `go test " + t.Text + "` for the rest"), t.others != nil
}
