// Package detect finds a workspace's projects and the tools that each uses. It
// reads folders and a few files, and starts no process.
package detect

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

// depth is how far below the workspace's root, or a named folder, projects are looked for.
const depth = 4

// Project is a project of one ecosystem, with its tools.
type Project struct {
	toolchain.Project
	Ecosystem string
	// Runner and Builder are nil if it has none.
	Runner   *Choice[toolchain.Runner]
	Builder  *Choice[toolchain.Builder]
	Checkers []Choice[toolchain.Checker]
	// Others are the runners besides Runner that were asked for by name, and that it shows signs of.
	Others []Choice[toolchain.Runner]
}

// Runners returns all that run its tests.
func (p Project) Runners() []Choice[toolchain.Runner] {
	if p.Runner == nil {
		return nil
	}
	return append([]Choice[toolchain.Runner]{*p.Runner}, p.Others...)
}

// Following returns the first runner that a script of the project's manifest starts.
func (p Project) Following(script string) (toolchain.Runner, bool) {
	for _, r := range p.ecosystem().Runners {
		if r.Follows != nil && r.Follows(p.Project, script) {
			return r, true
		}
	}
	return toolchain.Runner{}, false
}

func (p Project) ecosystem() toolchain.Ecosystem {
	return ecosystems()[slices.IndexFunc(ecosystems(), func(e toolchain.Ecosystem) bool { return e.Name == p.Ecosystem })]
}

// Omissions says what the project's own test command would do, and the runners of all the projects do not.
func (p Project) Omissions(all []Project) []toolchain.Omission {
	var running []string
	for _, other := range all {
		for _, r := range other.Runners() {
			// A runner above takes the tests of a folder that has none of its own.
			if other.Dir == p.Dir || p.Runner == nil && workspace.Within(other.Dir, p.Dir) {
				running = append(running, r.Adapter.Name)
			}
		}
	}
	if find := p.ecosystem().Omissions; find != nil {
		return find(p.Project, running)
	}
	return nil
}

// Choice is a tool and what showed it.
type Choice[T toolchain.Runner | toolchain.Builder | toolchain.Checker] struct {
	Adapter T
	Clue    toolchain.Clue
}

// Find returns the projects above, at and below some folders of a workspace,
// outermost first. If forced names tools, no others are chosen, and those need no evidence.
func Find(root string, dirs, forced []string) []Project {
	return slices.DeleteFunc(Survey(root, dirs, forced), Project.bare)
}

// Survey is Find, with the projects for which assay has no tool.
func Survey(root string, dirs, forced []string) []Project {
	f := finder{root: root, forced: forced, ecosystems: ecosystems(), named: dirs}
	f.walk(root, depth)
	// make is the last resort: a Makefile beside other tools only wraps them, unless it was asked for.
	last := f.ecosystems[len(f.ecosystems)-1].Name
	for i := range f.found {
		for _, other := range f.found {
			if p := &f.found[i]; p.Ecosystem == last && other.Ecosystem != last {
				asked := forced != nil && p.Runner != nil && p.Runner.Clue.Strength > toolchain.Layout
				if other.Runner != nil && !asked && (workspace.Within(other.Dir, p.Dir) || workspace.Within(p.Dir, other.Dir)) {
					p.Runner = nil
				}
				if other.Builder != nil && workspace.Within(other.Dir, p.Dir) {
					p.Builder = nil
				}
			}
		}
	}
	for i := range f.found {
		for _, other := range f.found[i+1:] {
			if p := &f.found[i]; other.Ecosystem == p.Ecosystem && other.Runner != nil && workspace.Within(p.Dir, other.Dir) {
				p.Nested = append(p.Nested, other.Dir)
			}
		}
	}
	return f.found
}

func (p Project) bare() bool { return p.Runner == nil && p.Builder == nil && p.Checkers == nil }

type finder struct {
	root          string
	forced, named []string
	ecosystems    []toolchain.Ecosystem
	found         []Project
}

func (f *finder) walk(dir string, left int) {
	entries, _ := os.ReadDir(dir) // A folder that cannot be read holds no project.
	has := func(name string) bool {
		_, ok := slices.BinarySearchFunc(entries, name, func(e os.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
		return ok
	}
	if dir != f.root && anyEcosystem(func(e toolchain.Ecosystem) bool { return slices.ContainsFunc(e.ForeignMarks, has) }) {
		return
	}
	for _, e := range f.ecosystems {
		// Only the root can be a project by its layout alone.
		if marked := slices.ContainsFunc(e.Markers, has); marked || dir == f.root {
			f.consider(e, dir, marked)
		}
	}
	if slices.Contains(f.named, dir) {
		left = depth
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if slices.ContainsFunc(f.named, func(named string) bool {
			return workspace.Within(path, named) || left > 0 && !IsForeign(entry.Name()) && workspace.Within(named, path)
		}) {
			f.walk(path, left-1)
		}
	}
}

func (f *finder) consider(e toolchain.Ecosystem, dir string, marked bool) {
	p := Project{Project: toolchain.Project{Root: f.root, Dir: dir}, Ecosystem: e.Name}
	if e.Member != nil && slices.ContainsFunc(f.found, func(outer Project) bool {
		return !outer.bare() && outer.Ecosystem == e.Name && workspace.Within(outer.Dir, dir) && e.Member(p.Project, outer.Project)
	}) {
		return
	}
	evidence := func(tool toolchain.Tool) toolchain.Clue {
		if f.forced != nil && !slices.Contains(f.forced, tool.Name) {
			return toolchain.Clue{}
		}
		found := tool.Detect(p.Project)
		if f.forced != nil && (marked || len(f.named) == 1 && f.named[0] == dir && !f.anyMarked(e)) {
			found.Strength = max(found.Strength, toolchain.Layout)
		}
		return found
	}
	runners := rate(e.Runners, func(r toolchain.Runner) toolchain.Clue { return evidence(r.Tool) })
	if p.Runner = best(runners); p.Runner != nil && f.forced != nil {
		p.Others = slices.DeleteFunc(runners[1:], func(r Choice[toolchain.Runner]) bool { return r.Clue.File == "" })
	}
	p.Builder = best(rate(e.Builders, func(b toolchain.Builder) toolchain.Clue { return evidence(b.Tool) }))
	checkers := rate(e.Checkers, func(c toolchain.Checker) toolchain.Clue { return evidence(c.Tool) })
	for _, c := range checkers {
		if c.Clue.Strength >= toolchain.LockFile || f.forced != nil {
			p.Checkers = append(p.Checkers, c)
		}
	}
	if p.Checkers == nil && checkers != nil {
		p.Checkers = checkers[:1]
	}
	if marked || !p.bare() {
		f.found = append(f.found, p)
	}
}

// anyMarked reports whether a folder just below the root has one of an ecosystem's markers.
func (f *finder) anyMarked(e toolchain.Ecosystem) bool {
	entries, _ := os.ReadDir(f.root)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return slices.ContainsFunc(e.Markers, func(marker string) bool { return adapter.Exists(f.root, entry.Name(), marker) })
	})
}

// rate returns the tools that have any evidence, the best first.
func rate[T toolchain.Runner | toolchain.Builder | toolchain.Checker](tools []T, evidence func(T) toolchain.Clue) (choices []Choice[T]) {
	for _, tool := range tools {
		if found := evidence(tool); found.Strength > toolchain.None {
			choices = append(choices, Choice[T]{tool, found})
		}
	}
	slices.SortStableFunc(choices, func(a, b Choice[T]) int { return int(b.Clue.Strength - a.Clue.Strength) })
	return choices
}

func best[T toolchain.Runner | toolchain.Builder](choices []Choice[T]) *Choice[T] {
	if choices == nil {
		return nil
	}
	return &choices[0]
}
