package rust

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

func units(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]toolchain.Unit, error) {
	if p.Suite.Script+p.Suite.Within != "" {
		return nil, nil
	}
	c, err := newCargo(steps, p, "test")
	if err != nil {
		return nil, err
	}
	outcome, r, err := c.run(ctx, c.recording())
	if err != nil {
		return nil, err
	} else if outcome.ExitCode != 0 || !r.finished {
		return nil, c.failure(outcome, r)
	}
	launches, ok := readLaunches(string(outcome.Files[launchesFile]), string(outcome.Files[baseFile]))
	if !ok {
		return nil, toolchain.Broken(event.ToolchainBroken, "the listing of cargo's tests", outcome)
	}
	for _, a := range r.artifacts {
		if a.Profile.Test && !slices.ContainsFunc(launches, func(l launch) bool { return l.args[0] == a.Executable }) {
			return nil, event.Errorf(event.ToolchainBroken, "cargo starts the tests of %s through a runner from its configuration", a.Target.Name).
				WithHelp("assay starts them itself: remove target.*.runner from .cargo/config.toml")
		}
	}
	var all []toolchain.Unit
	for _, l := range launches {
		u, err := c.unit(l, r.artifacts, all)
		if err != nil {
			return nil, err
		}
		all = append(all, u)
	}
	if p.Suite.Name == "" {
		c.warnUncollected(r.artifacts, all)
		c.warnGated(r.artifacts)
	}
	return all, nil
}

// of reports whether the launch is for an artifact's target.
func (l launch) of(a artifact) bool {
	if l.kind != doc {
		return a.Executable == l.args[0]
	}
	return slices.Contains(l.env, toolchain.Variable{Name: "CARGO_MANIFEST_DIR", Value: filepath.Dir(a.ManifestPath)}) &&
		slices.ContainsFunc(a.Target.Kind, func(kind string) bool { return strings.HasSuffix(kind, "lib") || kind == "proc-macro" })
}

func (c *cargo) unit(l launch, artifacts []artifact, earlier []toolchain.Unit) (toolchain.Unit, error) {
	i := slices.IndexFunc(artifacts, l.of)
	tests, ok := readListing(l.listing)
	if i < 0 || !ok && l.kind != plain {
		return toolchain.Unit{}, event.Errorf(event.ToolchainBroken, "cannot read the tests that %s lists\n%s", l.args[0], l.listing)
	}
	a := artifacts[i]
	packageDir := filepath.Dir(a.ManifestPath)
	source := func(name string) string { return c.source(name, packageDir) }
	u := toolchain.Unit{File: filepath.Clean(a.Target.SrcPath), Label: doc, Listed: true}
	// The tests of two targets that share a source file need different names.
	prefix := ""
	if l.kind != doc {
		u.Label = strings.Join(a.Target.Kind, ",") + " " + a.Target.Name
		if slices.ContainsFunc(earlier, func(e toolchain.Unit) bool { return e.File == u.File && e.Label != doc }) {
			prefix = u.Label + ": "
		}
	}
	if l.kind == plain {
		tests = []toolchain.Test{{Name: a.Target.Name, Line: 1}}
	}
	for _, t := range tests {
		if t.Name = prefix + t.Name; t.File != "" {
			t.File = source(t.File)
		}
		u.Tests = append(u.Tests, t)
	}
	base := c.testCommand(l)
	var filtered atomic.Bool
	u.Command = func(name string, args []string) toolchain.Command {
		command := base
		_, args = splitArgs(slices.Concat(c.Suite.Args, args))
		command.Args = slices.Concat(l.args, selection(l.kind, strings.TrimPrefix(name, prefix), tests, args))
		filtered.Store(len(args) > 0)
		return command
	}
	if l.kind != plain {
		u.Company = company(l, prefix, tests)
	}
	u.Read = func(name string, outcome toolchain.Outcome) ([]toolchain.Result, bool) {
		test := u.Tests[slices.IndexFunc(u.Tests, func(t toolchain.Test) bool { return t.Name == name })]
		result, complete := reading{kind: l.kind, root: c.Root, dir: l.dir, source: source, filtered: filtered.Load()}.result(test, outcome)
		return []toolchain.Result{result}, complete
	}
	return u, nil
}

func (c *cargo) testCommand(l launch) toolchain.Command {
	// CARGO_TARGET_TMPDIR names it, and cargo makes it only for some targets.
	scratch := filepath.Join(c.target(), "tmp")
	return toolchain.Command{
		Dir: l.dir, Readable: append(toolchain.Installation(c.program), c.target()), Shared: []string{scratch}, Trusted: c.downloads(),
		Env: slices.Concat(settings(), []toolchain.Variable{
			// What a test printed would be lost in a crash if the harness held it back.
			{Name: "RUST_TEST_NOCAPTURE", Value: "1"}, {Name: "RUST_BACKTRACE", Value: "1"}, {Name: "RUST_LIB_BACKTRACE", Value: "0"},
		}, l.env),
		Weigh: func(a sandbox.Access) toolchain.Weight {
			// The compiler lists its folder of crates, but takes only those that a hash names.
			if l.kind == doc && a.Ops&sandbox.List != 0 && filepath.Base(a.Path) == "deps" && workspace.Within(c.target(), a.Path) {
				return toolchain.Unused
			}
			return toolchain.AsSeen
		},
	}
}

// selection gives the arguments that run one test.
func selection(kind, name string, tests []toolchain.Test, args []string) []string {
	switch kind {
	case plain:
		return args
	case harness:
		return slices.Concat([]string{"--exact", name}, args)
	}
	// With --show-output, rustdoc compiles just this test and not all the crate's as one.
	words := []string{"--test-args", "--show-output"}
	for _, word := range slices.Concat(docFilter(name, tests), args) {
		if word != "--show-output" {
			words = append(words, "--test-args", word)
		}
	}
	return words
}

// docFilter selects a doc test by parts of its name, since rustdoc splits
// arguments at spaces. In the rare case that no part tells another test from it, both run.
func docFilter(name string, tests []toolchain.Test) (filter []string) {
	isPart := func(word string) bool { return !strings.HasPrefix(word, "-") }
	for _, word := range slices.Backward(strings.Fields(name)) {
		if !isPart(word) {
			continue
		}
		candidate, exact := []string{word}, true
		for _, other := range tests {
			if other.Name == name || !strings.Contains(other.Name, word) {
				continue
			}
			words := strings.Fields(other.Name)
			if i := slices.IndexFunc(words, func(w string) bool { return isPart(w) && !strings.Contains(name, w) }); i < 0 {
				exact = false
			} else if !slices.Contains(candidate, "--skip="+words[i]) {
				candidate = append(candidate, "--skip="+words[i])
			}
		}
		if exact {
			return candidate
		} else if filter == nil {
			filter = candidate
		}
	}
	return filter
}

// warnUncollected looks in each package's tests folder for tests that no target holds.
func (c *cargo) warnUncollected(artifacts []artifact, all []toolchain.Unit) {
	collected, dirs := map[string]bool{}, map[string]bool{}
	for _, u := range all {
		collected[u.File] = true
		for _, t := range u.Tests {
			if t.Line == 0 {
				return // This harness does not say where its tests are.
			}
			collected[t.File] = true
		}
	}
	for _, a := range artifacts {
		dir := filepath.Join(filepath.Dir(a.ManifestPath), "tests")
		if !a.Profile.Test || dirs[dir] {
			continue
		}
		dirs[dir] = true
		top, _ := fs.Glob(os.DirFS(dir), "*.rs")
		below, _ := fs.Glob(os.DirFS(dir), "*/*.rs")
		for _, name := range append(top, below...) {
			// Samples for the compiler are conventionally kept in ui.
			if path := filepath.Join(dir, name); !collected[path] && !strings.HasPrefix(name, "ui/") && testMark().MatchString(adapter.Text(path)) {
				c.steps.Warn(event.Warnf(event.NotCollected, "cargo builds none of this file's tests").
					At(path, 0).WithHelp("name it in a `mod` line or a [[test]] of Cargo.toml, or turn on the features that it needs"))
			}
		}
	}
}

var testMark = adapter.Pattern(`(?m)^\s*#\[(\w+::)?test\b`)
