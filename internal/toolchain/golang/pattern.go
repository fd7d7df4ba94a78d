package golang

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/assay-build/assay/internal/event"
)

var importLike = regexp.MustCompile(`^[\w.~+-][\w.~+/-]*$`)

// mainModule is a module of the go.work, or the one that the user is in.
type mainModule struct {
	dir, path string
	tools     []string
}

// mainModules returns the user's own modules, as the go command sees them from a folder.
func mainModules(dir string) []mainModule {
	dirs, _ := usedBy(workFile(dir))
	if own := ModuleOf(dir); own != "" && !slices.Contains(dirs, own) {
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
	if !within(m.path, importPath) {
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
	t := Target{Text: text, dir: ModuleOf(dir), below: strings.Contains(patterns[0], "..."), imports: wildcard(patterns...)}
	for _, m := range mains {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return mayMatch(pattern, m.path) }) {
			t.modules = append(t.modules, m)
		}
		for _, pattern := range patterns {
			if folder := m.folderOf(pattern); hasGoFiles(folder) && ModuleOf(folder) == m.dir {
				t.named = append(t.named, folder)
			}
		}
	}
	if len(t.modules) == 1 {
		t.dir = t.modules[0].dir
	} else if len(mains) > 1 || t.dir == "" {
		t.dir = filepath.Dir(workFile(dir))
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
	return within(module, fixed) || isPattern && strings.HasPrefix(module, fixed)
}

// wildcard matches any of some patterns, in which ... stands for any text, and a
// final /... for none as well.
func wildcard(patterns ...string) *regexp.Regexp {
	var choices []string
	for _, pattern := range patterns {
		expression := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD"))
		if before, ok := strings.CutSuffix(expression, `/\.\.\.`); ok {
			expression = before + `(/.*)?`
		}
		choices = append(choices, strings.ReplaceAll(expression, `\.\.\.`, `.*`))
	}
	return regexp.MustCompile(`(?s)^(` + strings.Join(choices, "|") + `)$`)
}

// expand asks the go command about an import pattern that may reach past the
// main modules, and notes the answer in the target.
func (t *Toolchain) expand(ctx context.Context, target *Target, request Request) error {
	if target.imports == nil {
		return nil
	}
	mains := mainModules(request.Dir)
	if len(mains) == 0 {
		return nil
	}
	env, err := t.environment(ctx, mains[0].dir, workFile(request.Dir))
	if err != nil || !target.mayMatchOthers(env, mains) {
		return err
	}
	options, err := ParseFlags(request.Flags)
	if err != nil {
		return err
	}
	const format = "-f={{.ImportPath}}\t{{with .Module}}{{.Main}}{{end}}\t{{.Dir}}"
	out, problems, err := env.run(ctx, slices.Concat([]string{"list", "-e", "-find", format}, options.listArgs, []string{"--", target.Text})...)
	if err != nil {
		return t.failure(ctx, env.dir, problems, err)
	}
	for line := range strings.Lines(string(out)) {
		importPath, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if main, dir, _ := strings.Cut(rest, "\t"); main == "true" {
			target.named = append(slices.Clip(target.named), dir)
		} else if dir != "" || importPath != path.Clean(target.Text) {
			target.others = append(target.others, importPath)
		}
	}
	return nil
}

// mayMatchOthers reports whether an import pattern can match a dependency or the
// standard library. It starts no process, so the usual patterns cost none.
func (t Target) mayMatchOthers(env *environment, mains []mainModule) bool {
	switch t.Text {
	case "work":
		return false
	case "all", "tool", "std":
		return true
	}
	if !t.below {
		return t.named == nil
	}
	// Every module that a build can use is a word in one of these files.
	files := []string{env.work, env.work + ".sum"}
	for _, file := range env.siblingModules() {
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

// leftOut tells of packages that `go test` would test for the target, and assay does not.
func (t Target) leftOut() (warning event.Diagnostic, ok bool) {
	if t.ambiguous {
		return event.Warnf(event.LeftOut, "%s was taken for the folder of that name, and `go test` takes it for other packages", t.Text).
			WithHelp("write ./" + t.Text + "/... for the folder, or name the packages by their folders"), true
	}
	const shown = 3
	names := strings.Join(t.others[:min(len(t.others), shown)], ", ")
	if len(t.others) > shown {
		names += " and " + strconv.Itoa(len(t.others)-shown) + " more"
	}
	return event.Warnf(event.LeftOut, "%s matches packages of dependencies or the standard library, which were not tested: %s", t.Text, names).
		WithHelp("assay tests your own modules only: run `go test " + t.Text + "` for the rest"), t.others != nil
}
