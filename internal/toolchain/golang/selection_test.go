package golang

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
)

// layout is a generated workspace. Its folders are named from root, and ../sibling lies outside.
type layout struct {
	*rapid.T
	root string
	// modules maps folders to module paths. folders are those that were given a package.
	modules map[string]string
	folders []string
}

func (l *layout) must(err error) {
	if err != nil {
		l.Fatal(err)
	}
}

func (l *layout) write(name, text string) {
	l.Logf("write %s: %q", name, text)
	file := filepath.Join(l.root, name)
	l.must(errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)))
}

func (l *layout) pick(label string, choices ...string) string {
	return rapid.SampledFrom(choices).Draw(l.T, label)
}

// newFolder lies near one that is in use, so that patterns and changes meet.
func (l *layout) newFolder() string {
	dir := l.pick("parent", l.folders...)
	for range rapid.IntRange(1, 2).Draw(l.T, "depth") {
		dir = path.Join(dir, l.pick("name", "a", "vendor", "b", "testdata", "ab", "_x", "skip", ".x"))
	}
	return dir
}

func (l *layout) importPath(dir string) string {
	for top := dir; top != ".."; top = path.Join(top, "..") {
		if module, ok := l.modules[top]; ok {
			return path.Join(module, gocmd.Relative(top, dir))
		}
	}
	return "example.com/none"
}

func (l *layout) addPackage(dir string) {
	text := l.pick("text", "package p", "package p\nimport _ \"OTHER\"", "package p", "//go:build never\n\npackage p")
	l.write(dir+"/p.go", strings.ReplaceAll(text, "OTHER", l.importPath(l.pick("import", l.folders...))))
	l.folders = append(l.folders, dir)
}

func (l *layout) addModule(dir string) {
	l.modules[dir] = path.Join("example.com/m", strings.NewReplacer("../", "", ".x", "x", "/", l.pick("separator", "-", "/")).Replace(dir))
	l.write(dir+"/go.mod", "module "+l.modules[dir]+"\ngo 1.25\n"+l.pick("lines", "", "ignore skip", "ignore ./a/b", "tool "+l.importPath(l.newFolder()),
		"require example.com/dep v0.0.0\nreplace example.com/dep => "+filepath.Join(l.root, "../dep")))
	l.addPackage(dir)
}

func newLayout(t *rapid.T, top string) *layout {
	l := &layout{t, filepath.Join(top, "root"), map[string]string{}, []string{"."}}
	l.write("../dep/go.mod", "module example.com/dep")
	l.write("../dep/p.go", "package p")
	kind := l.pick("kind", "go.work alone", "go.mod alone", "both")
	modules := []string{".", l.pick("nested", "b", "a/b", "_x")}
	if kind == "go.work alone" {
		modules[0] = "a"
	}
	if kind != "go.mod alone" {
		modules = append(modules, "../sibling")
		unused := l.pick("unused", "", modules[1], modules[2])
		used := slices.DeleteFunc(slices.Clone(modules), func(dir string) bool { return dir == unused })
		l.write("go.work", "go 1.25\nuse (\n"+strings.Join(used, "\n")+"\n)\n")
	}
	for _, dir := range modules {
		l.addModule(dir)
	}
	for range 8 {
		l.addPackage(l.newFolder())
	}
	return l
}

func (l *layout) change() {
	from, to := l.pick("from", l.folders...), l.newFolder()
	switch l.pick("change", "add", "move", "remove", "link", "module") {
	case "add":
		l.addPackage(to)
	case "move":
		l.must(os.RemoveAll(filepath.Join(l.root, from, "p.go")))
		l.addPackage(to)
	case "remove":
		l.must(os.RemoveAll(filepath.Join(l.root, from, "p.go")))
	case "link":
		l.addPackage(to)
		l.must(os.RemoveAll(filepath.Join(l.root, to, "link")))
		l.must(os.Symlink(filepath.Join(l.root, from), filepath.Join(l.root, to, "link")))
	case "module":
		l.addModule(to)
	}
}

func (l *layout) pattern(from string) string {
	dir := l.pick("target", l.folders...)
	local, imported := gocmd.Dotted(from, filepath.Join(l.root, dir)), l.importPath(dir)
	return l.pick("pattern", "./...", local+"/...", "example.com/...", imported+"/...", "work", local, imported, "all", "tool",
		filepath.Join(l.root, dir)+"/...", imported+"...", "./a...", "./.../b", "./.../vendor/...", "example.com/.../a")
}

// goList returns the folders of the main modules' packages that a pattern
// matches, and whether it matches others. ok is false if the go command refuses it.
func goList(from, pattern string) (own []string, others, ok bool) {
	cmd := exec.Command("go", "list", "-e", "-find", "-json=Dir,Standard,Module", pattern)
	cmd.Dir = from
	out, err := cmd.Output()
	for decoder := json.NewDecoder(strings.NewReader(string(out))); err == nil && decoder.More(); {
		var p struct {
			Dir      string
			Standard bool
			Module   *struct{ Main bool }
		}
		if err = decoder.Decode(&p); p.Dir == "" || p.Module == nil && !p.Standard {
			return nil, false, false
		} else if !p.Standard && p.Module.Main {
			own = append(own, p.Dir)
		} else {
			others = true
		}
	}
	slices.Sort(own)
	return own, others, err == nil
}

func (l *layout) compare(notes *store.Store, from, pattern string) {
	want, others, ok := goList(from, pattern)
	if !ok {
		return // assay takes more kinds of target than the go command does.
	}
	planner := newPlanner(l.root, notes, &cas.Memo{})
	target, ok := planner.ParseTarget(from, pattern)
	if !ok {
		target, ok = folderTarget(from, pattern)
	}
	found, err := toolchain.Found{}, target.Missing()
	if ok {
		found, err = planner.Plan(l.Context(), toolchain.Request{Dir: from, Targets: []toolchain.Target{target}})
		err = cmp.Or(err, found.NoProject)
	}
	warned := slices.ContainsFunc(found.Notices, func(d event.Diagnostic) bool { return d.Code == event.LeftOut })
	l.must(planner.Save())
	// The go command finds nothing in ./_x/..., even if that is a module. assay takes the module.
	if want == nil && (err != nil || target.Folders != nil && gocmd.ModuleOf(target.Dir) == target.Dir && gocmd.SkipsFolder(filepath.Base(target.Dir))) {
		return
	}
	var got []string
	for _, g := range found.Groups {
		p := g.(*group).pkg
		// A pattern of folders also enters the nested modules of a go.work, and the
		// module that the user is in counts even if the go.work leaves it out.
		if module := p.Module.Env; target.Paths == nil && module.Dir == gocmd.ModuleOf(target.Dir) || target.Paths != nil && !module.Alone {
			got = append(got, p.Dir)
		}
	}
	if err != nil || !slices.Equal(got, want) || warned != others {
		l.Fatalf("%s from %s: got %v, error %v, warning %t; go list has %v, and others %t", pattern, from, got, err, warned, want, others)
	}
}

// folderTarget reads a folder or a pattern of folders, which every language has.
func folderTarget(from, text string) (toolchain.Target, bool) {
	fixed, _, isPattern := strings.Cut(text, "...")
	if isPattern {
		fixed, _ = filepath.Split(fixed)
	}
	dir, _, ok := toolchain.Locate(from, filepath.Clean(fixed))
	target := toolchain.Target{Text: text, Dir: dir, Below: true}
	if isPattern {
		target.Folders = toolchain.Wildcard(filepath.Join(dir, text[len(fixed):]))
	}
	return target, ok
}

// For other layouts, give -rapid.seed and -rapid.checks.
func TestPatternsSelectWhatGoListDoes(t *testing.T) {
	t.Setenv("GOWORK", "")
	t.Setenv("GOFLAGS", "")
	t.Setenv("GOPROXY", "off")
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "15", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, func(r *rapid.T) {
		top := gocmd.RealPath(t.TempDir())
		l := newLayout(r, top)
		notes, err := store.Open(filepath.Join(top, "store"))
		l.must(err)
		var commands [][2]string
		for range 4 {
			from := filepath.Join(l.root, l.pick("folder", slices.DeleteFunc(slices.Clone(l.folders), func(dir string) bool { return strings.HasPrefix(dir, "..") })...))
			commands = append(commands, [2]string{from, l.pattern(from)})
		}
		for range 3 {
			for _, command := range commands {
				l.compare(notes, command[0], command[1])
			}
			l.change()
			l.change()
		}
	})
}
