package building

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
)

// Check compiles and vets packages whose tests need not run. It links only
// where that can break: with C code, flags for the linker or an unknown Go.
func (b Builder) Check(ctx context.Context, packages []*listing.Package, done func(*listing.Package, Binary)) error {
	var linked, rest []*listing.Package
	for _, p := range packages {
		if len(p.Root.TestFiles) > 0 && (p.Root.Cgo != nil || len(p.Options.LDFlags) > 0 || !p.Module.Env.Release().Known()) {
			linked = append(linked, p)
		} else {
			rest = append(rest, p)
		}
	}
	for _, batch := range batches(rest, true, func(p *listing.Package) string { return p.Path }) {
		if err := b.check(ctx, batch, batch[0].CanProbe(), done); err != nil {
			return err
		}
	}
	return b.Build(ctx, linked, true, done)
}

// vetArgs returns the go command that makes the checks of `go test`, or nil for no checks.
func vetArgs(m *listing.Module) []string {
	switch list := m.Options.Values["vet"]; {
	case list == "off":
		return nil
	case list == "" && !m.Env.Release().Known():
		// This vets a package without tests too, and runs nothing.
		return []string{"test", "-c", "-o", os.DevNull}
	}
	return append([]string{"vet"}, m.Options.VetFlags(m.Env.Release())...)
}

// check uses probes, if a build would, so that the two share compiled packages.
func (b Builder) check(ctx context.Context, batch []*listing.Package, probed bool, done func(*listing.Package, Binary)) error {
	m := batch[0].Module
	dir, flags, err := b.prepare(batch, probed)
	if dir == "" {
		return err
	}
	start, good := b.settle(batch), []*listing.Package(nil)
	problems := []event.Diagnostic{event.Errorf(event.BuildFailed, "%v", err)}
	if err == nil {
		if good, problems, err = b.compile(ctx, dir, flags, batch); err != nil {
			return err
		}
		var findings []event.Diagnostic
		if good, findings, err = b.vet(ctx, dir, flags, good); err != nil {
			return err
		}
		problems = append(problems, findings...)
	}
	profiles, err := b.coverUntested(ctx, dir, flags, good)
	if err != nil {
		return err
	}
	settled := m.Verifier(start)
	for _, p := range good {
		done(p, Binary{Settled: settled(p), Profile: profiles[p.Path]})
	}
	broken := slices.DeleteFunc(slices.Clone(batch), func(p *listing.Package) bool { return slices.Contains(good, p) })
	if probed && len(broken) > 0 {
		return b.check(ctx, broken, false, done)
	}
	for _, p := range broken {
		done(p, Binary{Errors: problems})
	}
	return nil
}

// compile returns the packages that compile with their tests.
func (b Builder) compile(ctx context.Context, dir string, flags []string, batch []*listing.Package) ([]*listing.Package, []event.Diagnostic, error) {
	m := batch[0].Module
	args := append([]string{"list", "-export", "-test", "-f", "{{if .Export}}{{.ImportPath}}{{end}}"}, flags...)
	out, text, err := b.run(ctx, m, dir, args, batch)
	if err == nil {
		return batch, nil, nil
	}
	problems, err := readProblems(ctx, m, text, event.BuildFailed, err)
	compiled := strings.Split(string(out), "\n")
	return slices.DeleteFunc(slices.Clone(batch), func(p *listing.Package) bool {
		if len(p.Root.TestFiles) > 0 {
			return !slices.Contains(compiled, p.Path+".test")
		}
		return !slices.Contains(compiled, p.Path)
	}), problems, err
}

// vet returns the packages that pass. Only a run that succeeds vouches for any.
func (b Builder) vet(ctx context.Context, dir string, flags []string, batch []*listing.Package) (good []*listing.Package, problems []event.Diagnostic, err error) {
	for good = slices.Clone(batch); len(good) > 0; {
		m := good[0].Module
		args := vetArgs(m)
		if args == nil {
			break
		}
		for _, flag := range flags {
			if m.Env.Release().VetSeesOverlay() || !strings.HasPrefix(flag, "-overlay=") {
				args = append(args, flag)
			}
		}
		_, text, err := b.run(ctx, m, dir, args, good)
		if err == nil {
			break
		}
		findings, err := readProblems(ctx, m, text, event.VetFailed, err)
		if err != nil {
			return nil, nil, err
		}
		before := len(good)
		problems, good = append(problems, findings...), slices.DeleteFunc(good, func(p *listing.Package) bool {
			return slices.ContainsFunc(findings, func(d event.Diagnostic) bool { return filepath.Dir(d.File) == m.Toolchain.Name(p.Dir) })
		})
		if len(good) == before {
			return nil, problems, nil
		}
	}
	return good, problems, nil
}

// Recheck is Check for packages that passed in the same Surroundings. before gives
// what Compiled said then. Only the imports that were edited since are compiled.
func (b Builder) Recheck(ctx context.Context, packages []*listing.Package, before func(*listing.Package) []byte, done func(*listing.Package, Binary)) error {
	for _, batch := range batches(packages, true, func(p *listing.Package) string { return p.Path }) {
		m, edited := batch[0].Module, []string(nil)
		for _, p := range batch {
			for _, i := range p.EditedSince(before(p)) {
				edited = append(edited, m.Listing.Units[i].Path)
			}
		}
		slices.Sort(edited)
		start := b.settle(batch)
		if len(edited) > 0 && !b.compiles(ctx, batch, slices.Compact(edited)) {
			// The whole check says which packages that breaks.
			if err := b.Check(ctx, batch, done); err != nil {
				return err
			}
			continue
		}
		settled := m.Verifier(start)
		for _, p := range batch {
			done(p, Binary{Settled: settled(p)})
		}
	}
	return nil
}

// compiles reports whether some of a batch's imports compile, without their tests.
func (b Builder) compiles(ctx context.Context, batch []*listing.Package, paths []string) bool {
	dir, flags, err := b.prepare(batch, batch[0].CanProbe())
	if err == nil {
		_, _, err = b.run(ctx, batch[0].Module, dir, slices.Concat([]string{"list", "-export"}, flags, paths), nil)
	}
	return err == nil
}

// coverUntested returns the profile of each package without test files, by
// import path. Its statements count, as they do for `go test`.
func (b Builder) coverUntested(ctx context.Context, dir string, flags []string, batch []*listing.Package) (map[string][]byte, error) {
	batch = slices.DeleteFunc(slices.Clone(batch), func(p *listing.Package) bool { return len(p.Root.TestFiles) > 0 || !p.Options.Cover })
	if len(batch) == 0 {
		return nil, nil
	}
	m, file := batch[0].Module, filepath.Join(dir, "cover")
	args := slices.Concat([]string{"test", "-vet=off", "-coverprofile=" + file}, flags, m.CoverArgs)
	if _, problems, err := b.run(ctx, m, dir, args, batch); err != nil {
		return nil, m.Toolchain.Failure(ctx, m.Env.Dir, problems, err)
	}
	text, err := os.ReadFile(file)
	mode, blocks, _ := strings.Cut(string(text), "\n")
	profiles := map[string][]byte{}
	for line := range strings.Lines(blocks) {
		importPath := path.Dir(line)
		if profiles[importPath] == nil {
			profiles[importPath] = []byte(mode + "\n")
		}
		profiles[importPath] = append(profiles[importPath], line...)
	}
	return profiles, err
}
