package golang

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// Package is a package of the workspace with its test binary, as one plan found
// it. It is safe for concurrent use.
type Package struct {
	// ID is its folder from the workspace's root, such as ./cart.
	ID        string
	Dir, Path string
	Tests     []Test
	// HasMain says that it has a TestMain.
	HasMain bool
	// Errors keep it from being built.
	Errors  []event.Diagnostic
	Options *Options
	*Tools

	module   *goModule
	root     *root
	snapshot func() cas.Digest
	inputs   func() []actions.Input
	program  func() *source.Program
	slots    func() []slot
	// obstacle says what in its source rules out probes, or is "".
	obstacle func() string
	// everything is the reach of a run without probes.
	everything func() source.Reach
}

// Test is a top-level test, a fuzz target's seeds or an Example.
type Test struct {
	source.Test
	// Path is its file's absolute path, and File that from the workspace's root.
	Path, File string
	// StartUp says that it stands for the whole run of a binary that has no test.
	// That may be a TestMain's suite, or only the packages' start-up.
	StartUp bool
}

func (m *goModule) newPackage(r *root) *Package {
	base := &m.listing.Units[r.Base]
	p := &Package{
		ID: dotted(m.toolchain.root, base.Dir), Dir: base.Dir, Path: base.Path,
		Errors: r.Errors, Options: m.options, Tools: m.tools, module: m, root: r,
	}
	p.snapshot, p.program, p.slots = sync.OnceValue(p.readSnapshot), sync.OnceValue(p.readProgram), sync.OnceValue(p.readSlots)
	p.inputs, p.obstacle = sync.OnceValue(p.readInputs), sync.OnceValue(p.readObstacle)
	p.everything = sync.OnceValue(func() source.Reach { return p.program().Everything() })
	return p
}

func (p *Package) readTests() {
	s := p.module.survey
	var startUp Test
	for _, name := range p.root.TestFiles {
		path := filepath.Join(p.Dir, name)
		file := p.module.toolchain.name(path)
		outline := s.outlines[outlineKey{s.folders[p.Dir].files[name], true}]
		if outline.Main.Name != "" {
			p.HasMain, startUp = true, Test{outline.Main, path, file, true}
		} else if startUp.Name == "" {
			startUp = Test{source.Test{Name: "init", Line: 1, End: 1}, path, file, true}
		}
		for _, test := range outline.Tests {
			// The internal and the external tests can share a name, and then run together.
			p.Tests = append(p.Tests, Test{test, path, file, false})
		}
	}
	seen := make(map[string]bool, len(p.Tests))
	p.Tests = slices.DeleteFunc(p.Tests, func(test Test) bool {
		repeated := seen[test.Name]
		seen[test.Name] = true
		return repeated
	})
	if len(p.Tests) == 0 && startUp.Name != "" {
		p.Tests = []Test{startUp}
	}
}

// Snapshot covers all the source and settings that the package's test binary,
// and so each digest that Code returns, is drawn from.
func (p *Package) Snapshot() cas.Digest { return p.snapshot() }

func (p *Package) readSnapshot() cas.Digest {
	parts := []string{keyVersion, p.Path, string(p.root.Start[:])}
	for _, i := range p.root.Linked {
		identity := p.module.identity(i)
		parts = append(parts, string(identity[:]))
	}
	for _, i := range p.root.Versions {
		parts = append(parts, p.module.listing.Versions[i])
	}
	return cas.Join(parts...)
}

func (p *Package) readProgram() *source.Program {
	m := p.module
	m.parseAll(p.root.Linked)
	binary := source.Binary{Path: p.Path, Exposed: p.root.Exposed, Start: p.root.Start}
	for _, i := range p.root.Linked {
		if m.listing.Units[i].Origin == local {
			binary.Packages = append(binary.Packages, m.source(i))
		}
	}
	names := make([]string, len(p.Tests))
	for i, test := range p.Tests {
		names[i] = test.Name
	}
	binary.Tests = cas.Join(names...)
	return source.NewProgram(binary)
}

// Code returns the present digest of a function or declaration in a trace.
func (p *Package) Code(name string) cas.Digest { return p.program().Digest(name) }

// Describe words such a name. A lower weight is more telling.
func (p *Package) Describe(name string) (text string, weight int) { return p.program().Describe(name) }

// Inputs returns what is known of the package's test binary before it is
// built, besides the user's own code. None of it holds the checkout's path.
func (p *Package) Inputs() []actions.Input { return slices.Clip(p.inputs()) }

func (p *Package) readInputs() []actions.Input {
	m := p.module
	inputs := slices.Clone(m.inputs())
	for _, i := range p.root.Versions {
		version := m.listing.Versions[i]
		path, _, _ := strings.Cut(version, " ")
		inputs = append(inputs, actions.Input{Name: "module " + path, Digest: cas.Join(version)})
	}
	for _, i := range p.root.Linked {
		if u := &m.listing.Units[i]; u.Origin == vendored {
			inputs = append(inputs, actions.Input{Name: "vendored package " + u.Path, Digest: m.contents[i]().digest})
		}
	}
	if profile := m.contents[p.root.Base]().files[filepath.Join(p.Dir, profileName)]; profile != (cas.Digest{}) {
		inputs = append(inputs, actions.Input{Name: "the profile " + profileName, Digest: profile})
	}
	if p.root.Cgo != nil {
		var parts []string
		for _, name := range cgoSettings {
			parts = append(parts, m.env.Settings[name])
		}
		for _, name := range []string{"CC", "CXX"} {
			if words := splitQuoted(m.env.Settings[name]); words != nil {
				path, _ := exec.LookPath(words[0])
				parts = append(parts, m.toolchain.digest(path))
			}
		}
		inputs = append(inputs, actions.Input{Name: "the C compiler or its flags", Digest: cas.Join(parts...)},
			actions.Input{Name: "a C library", Digest: p.libraries()})
	}
	return append(inputs, actions.Input{Name: "the import path", Digest: cas.Join(p.Path)})
}

func (m *goModule) readInputs() []actions.Input {
	settings, o := m.env.Settings, m.options
	inputs := m.tools.ToolchainInputs()
	add := func(name string, values ...string) {
		if strings.Join(values, "") != "" {
			inputs = append(inputs, actions.Input{Name: name, Digest: cas.Join(values...)})
		}
	}
	for _, name := range targetSettings {
		add(name, settings[name])
	}
	for _, arg := range o.buildArgs {
		name, _, _ := strings.Cut(arg, "=")
		add("the flag "+name, arg)
	}
	add("the flag -gcflags", o.gcflags...)
	add("the flag -asmflags", o.asmflags...)
	add("the flag -ldflags", o.ldflags...)
	add("a file that a flag names", m.toolchain.digestFiles(m.flagFiles))
	if o.Cover {
		add("the flag -cover", m.coverArgs()...)
	}
	return inputs
}

// CheckInputs is Inputs for the action that compiles and vets the package.
func (p *Package) CheckInputs() []actions.Input {
	// Vet reads the directives of the files that build constraints leave out.
	files, built := p.module.survey.folders[p.Dir].files, p.module.contents[p.root.Base]().files
	var leftOut []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if _, ok := built[filepath.Join(p.Dir, name)]; !ok && !slices.Contains(p.root.TestFiles, name) {
			leftOut = append(leftOut, name, files[name].String())
		}
	}
	return append(p.Inputs(), actions.Input{Name: "the flag -vet", Digest: cas.Join(p.Options.values["vet"])},
		actions.Input{Name: "a file that is left out of the build", Digest: cas.Join(leftOut...)})
}

// RunInputs returns the flags that reach a process running these tests.
func (p *Package) RunInputs(tests []string) []actions.Input {
	var inputs []actions.Input
	for _, arg := range p.Options.runArgs {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "-test."), "=")
		inputs = append(inputs, actions.Input{Name: "the flag -" + name, Digest: cas.Join(arg)})
	}
	if p.Options.Count > 1 {
		inputs = append(inputs, actions.Input{Name: "the flag -count", Digest: cas.Join(strconv.Itoa(p.Options.Count))})
	}
	if slices.ContainsFunc(tests, p.Options.Narrows) {
		inputs = append(inputs, actions.Input{Name: "the choice of subtests", Digest: cas.Join(p.Options.selection(tests)...)})
	}
	return inputs
}

// locate finds the file that a test's log line names by its base name alone.
func (p *Package) locate(base string) string {
	if _, ok := p.module.survey.folders[p.Dir].files[base]; ok {
		return p.module.toolchain.name(filepath.Join(p.Dir, base))
	}
	for _, i := range p.root.Linked {
		if u := &p.module.listing.Units[i]; u.Origin == local && slices.Contains(u.GoFiles, base) {
			return p.module.toolchain.name(filepath.Join(u.Dir, base))
		}
	}
	return ""
}

// line returns one line of a file that is named from the workspace's root.
func (p *Package) line(file string, number int) string {
	text, _ := os.ReadFile(filepath.Join(p.module.toolchain.root, file)) // The report does without it.
	for line := range strings.Lines(string(text)) {
		if number--; number == 0 {
			return strings.TrimRight(line, "\r\n")
		}
	}
	return ""
}
