package listing

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// Package is a package of the workspace with its test binary, as one plan found
// it. It is safe for concurrent use.
type Package struct {
	// ID is its folder from the workspace's root, such as ./cart.
	ID        string
	Dir, Path string
	Tests     []toolchain.Test
	// HasMain says that it has a TestMain.
	HasMain bool
	// Errors keep it from being built.
	Errors  []event.Diagnostic
	Options *gocmd.Options

	Module  *Module
	Root    *root
	Program func() *source.Program
	// Obstacle says what in its source rules out probes, or is "".
	Obstacle func() string
	// Everything is the reach of a run without probes.
	Everything func() source.Reach

	snapshot func() cas.Digest
	inputs   func() []actions.Input
}

func (m *Module) newPackage(r *root) *Package {
	base := &m.Listing.Units[r.Base]
	p := &Package{
		ID: gocmd.Dotted(m.Toolchain.Root, base.Dir), Dir: base.Dir, Path: base.Path,
		Errors: r.Errors, Options: m.Options, Module: m, Root: r,
	}
	p.snapshot, p.Program = sync.OnceValue(p.readSnapshot), sync.OnceValue(p.readProgram)
	p.inputs, p.Obstacle = sync.OnceValue(p.readInputs), sync.OnceValue(p.readObstacle)
	p.Everything = sync.OnceValue(func() source.Reach { return p.Program().Everything() })
	return p
}

func (p *Package) readTests() {
	s := p.Module.scan
	var startUp toolchain.Test
	for _, name := range p.Root.TestFiles {
		path := filepath.Join(p.Dir, name)
		outline := s.outlines[outlineKey{s.folders[p.Dir].files[name], true}]
		if outline.Main.Name != "" {
			p.HasMain, startUp = true, toolchain.Test{Name: outline.Main.Name, File: path, Line: outline.Main.Line, End: outline.Main.End, StartUp: true}
		} else if startUp.Name == "" {
			startUp = toolchain.Test{Name: "init", File: path, Line: 1, End: 1, StartUp: true}
		}
		for _, test := range outline.Tests {
			// The internal and the external tests can share a name, and then run together.
			p.Tests = append(p.Tests, toolchain.Test{Name: test.Name, File: path, Line: test.Line, End: test.End})
		}
	}
	seen := make(map[string]bool, len(p.Tests))
	p.Tests = slices.DeleteFunc(p.Tests, func(test toolchain.Test) bool {
		repeated := seen[test.Name]
		seen[test.Name] = true
		return repeated
	})
	if len(p.Tests) == 0 && startUp.Name != "" {
		p.Tests = []toolchain.Test{startUp}
	}
}

// Snapshot covers all the source and settings that the package's test binary,
// and so each digest that Code returns, is drawn from.
func (p *Package) Snapshot() cas.Digest { return p.snapshot() }

func (p *Package) readSnapshot() cas.Digest {
	parts := []string{gocmd.KeyVersion, p.Path, string(p.Root.Start[:])}
	for _, i := range p.Root.Linked {
		identity := p.Module.identity(i)
		parts = append(parts, string(identity[:]))
	}
	for _, i := range p.Root.Versions {
		parts = append(parts, p.Module.Listing.Versions[i])
	}
	return cas.Join(parts...)
}

func (p *Package) readProgram() *source.Program {
	m := p.Module
	m.ParseAll(p.Root.Linked)
	binary := source.Binary{Path: p.Path, Exposed: p.Root.Exposed, Outside: p.outside, Linked: p.LinkedTraits(), Effects: p.Root.Effects, Sure: p.Root.Sure}
	for _, turn := range p.Root.Turns {
		binary.Turns = append(binary.Turns, source.Turn{Path: m.Listing.Units[turn.Unit].Path, After: turn.After})
	}
	for _, i := range p.Root.Linked {
		if m.Listing.Units[i].Origin == Local {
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
func (p *Package) Code(name string) cas.Digest { return p.Program().Digest(name) }

// Describe words such a name. A lower weight is more telling.
func (p *Package) Describe(name string) (text string, weight int) { return p.Program().Describe(name) }

// Inputs returns what is known of the package's test binary before it is
// built, besides the user's own code. None of it holds the checkout's path.
func (p *Package) Inputs() []actions.Input { return slices.Clip(p.inputs()) }

func (p *Package) readInputs() []actions.Input {
	m := p.Module
	inputs := slices.Clone(m.inputs())
	for _, i := range p.Root.Versions {
		version := m.Listing.Versions[i]
		path, _, _ := strings.Cut(version, " ")
		inputs = append(inputs, actions.Input{Name: "module " + path, Digest: cas.Join(version)})
	}
	for _, i := range p.Root.Linked {
		if u := &m.Listing.Units[i]; u.Origin == Vendored {
			inputs = append(inputs, actions.Input{Name: "vendored package " + u.Path, Digest: m.Contents[i]().Digest})
		}
	}
	if profile := p.DefaultProfile(); profile != (cas.Digest{}) {
		inputs = append(inputs, actions.Input{Name: "the profile " + gocmd.ProfileName, Digest: profile})
	}
	if p.Root.Cgo != nil {
		var parts []string
		for _, name := range gocmd.CgoSettings {
			parts = append(parts, m.Env.Settings[name])
		}
		for _, name := range []string{"CC", "CXX"} {
			if words := gocmd.SplitQuoted(m.Env.Settings[name]); words != nil {
				path, _ := exec.LookPath(words[0])
				parts = append(parts, m.Toolchain.Digest(path))
			}
		}
		inputs = append(inputs, actions.Input{Name: "the C compiler or its flags", Digest: cas.Join(parts...)},
			actions.Input{Name: "a C library", Digest: p.libraries()})
	}
	return append(inputs, actions.Input{Name: "the import path", Digest: cas.Join(p.Path)})
}

func (m *Module) readInputs() []actions.Input {
	settings, o := m.Env.Settings, m.Options
	inputs := slices.Clone(m.Tools.Inputs)
	add := func(name string, values ...string) {
		if strings.Join(values, "") != "" {
			inputs = append(inputs, actions.Input{Name: name, Digest: cas.Join(values...)})
		}
	}
	for _, name := range gocmd.TargetSettings {
		add(name, settings[name])
	}
	for _, arg := range o.BuildArgs {
		name, _, _ := strings.Cut(arg, "=")
		add("the flag "+name, arg)
	}
	add("the flag -gcflags", o.GCFlags...)
	add("the flag -asmflags", o.ASMFlags...)
	add("the flag -ldflags", o.LDFlags...)
	add("a file that a flag names", m.Toolchain.DigestFiles(m.flagFiles))
	if o.Cover {
		add("the flag -cover", m.CoverArgs...)
	}
	return inputs
}

// CheckInputs is Inputs for the action that compiles and vets the package.
func (p *Package) CheckInputs() []actions.Input {
	// Vet reads the directives of the files that build constraints leave out.
	files, built := p.Module.scan.folders[p.Dir].files, p.Module.Contents[p.Root.Base]().Files
	var leftOut []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if _, ok := built[filepath.Join(p.Dir, name)]; !ok && !slices.Contains(p.Root.TestFiles, name) {
			leftOut = append(leftOut, name, files[name].String())
		}
	}
	return append(p.Inputs(), actions.Input{Name: "the flag -vet", Digest: cas.Join(p.Options.Values["vet"])},
		actions.Input{Name: "a file that is left out of the build", Digest: cas.Join(leftOut...)})
}

// Locate finds the file that a test's log line names by its base name alone.
func (p *Package) Locate(base string) string {
	if _, ok := p.Module.scan.folders[p.Dir].files[base]; ok {
		return p.Module.Toolchain.Name(filepath.Join(p.Dir, base))
	}
	for _, i := range p.Root.Linked {
		if u := &p.Module.Listing.Units[i]; u.Origin == Local && slices.Contains(u.GoFiles, base) {
			return p.Module.Toolchain.Name(filepath.Join(u.Dir, base))
		}
	}
	return ""
}

// CanProbe reports whether the package's binary can say which functions ran.
// The go command's own coverage counters ignore an overlay.
func (p *Package) CanProbe() bool {
	settings := p.Module.Env.Settings
	return !p.Options.Cover && slices.Contains([]string{"linux", "darwin"}, settings["GOOS"]) && settings["GOOS"] == runtime.GOOS && settings["GOARCH"] == settings["GOHOSTARCH"] &&
		p.Module.Env.Release().Known() && p.Obstacle() == ""
}

// readObstacle says what in the source rules out probes, or is "".
func (p *Package) readObstacle() string {
	if p.Module.Embedded[p.Dir] {
		return "a //go:embed takes in the package's Go files, and would take in the generated one"
	}
	if err := p.syntaxError(); err != nil {
		return fmt.Sprintf("assay cannot parse %v", err)
	}
	for _, name := range p.Options.LinkerVariables(p.Module.Env.Dir) {
		// The compiler works out a simple call, and -X then replaces the result. With a
		// probe the call is left to run time, and replaces what -X set.
		if p.Program().InitialisedByCall(name) {
			return "-X sets " + name + ", whose initialiser calls a function"
		}
	}
	return ""
}

// UsesProfile reports whether a profile may guide the compiler, which can then inline a call through an interface.
func (p *Package) UsesProfile() bool {
	given := p.Options.Values["pgo"]
	return given != "" && given != "off" && given != "auto" || p.DefaultProfile() != cas.Digest{}
}

// DefaultProfile is the digest of the profile that the go command would find for the package, or zero.
func (p *Package) DefaultProfile() cas.Digest {
	return p.Module.Contents[p.Root.Base]().Files[filepath.Join(p.Dir, gocmd.ProfileName)]
}
