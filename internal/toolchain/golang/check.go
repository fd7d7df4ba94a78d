package golang

import (
	"context"
	"go/version"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

// Check compiles and vets packages whose tests need not run. It links only
// where that can break, or where it does not know the checks of `go test`.
func (b Builder) Check(ctx context.Context, packages []*Package, probed bool, done func(*Package, Binary)) error {
	var linked, rest []*Package
	for _, p := range packages {
		if _, known := p.module.vetArgs(); len(p.root.TestFiles) > 0 && (!known || p.root.Cgo != nil) {
			linked = append(linked, p)
		} else {
			rest = append(rest, p)
		}
	}
	for _, batch := range batches(rest, func(p *Package) string { return p.Path }) {
		if err := b.check(ctx, batch, probed && batch[0].CanProbe(), done); err != nil {
			return err
		}
	}
	return b.Build(ctx, linked, probed, done)
}

// vetArgs returns the flags of `go vet` that give the checks of `go test`, and
// whether those are known for this version of Go. nil means no checks.
func (m *goModule) vetArgs() (args []string, known bool) {
	switch list := m.options.values["vet"]; list {
	case "off":
		return nil, true
	case "all":
		return []string{}, true
	case "":
	default:
		for name := range strings.SplitSeq(list, ",") {
			args = append(args, "-"+name)
		}
		return args, true
	}
	args = strings.Fields("-atomic -bool -buildtags -directive -errorsas -ifaceassert -nilfunc -printf -stringintconv")
	release := version.Lang(strings.Fields(m.env.Settings["GOVERSION"] + " -")[0])
	return append(args, "-slog", "-tests"), version.Compare(release, "go1.24") >= 0 && version.Compare(release, "go1.26") <= 0
}

// check uses probes, if a build would, so that the two share compiled packages.
func (b Builder) check(ctx context.Context, batch []*Package, probed bool, done func(*Package, Binary)) error {
	m := batch[0].module
	dir, flags, err := b.prepare(batch, probed)
	if dir == "" {
		return err
	}
	start, good := b.settle(batch), []*Package(nil)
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
	settled := m.verifier(start)
	for _, p := range good {
		done(p, Binary{Settled: settled(p), Profile: profiles[p.Path]})
	}
	broken := slices.DeleteFunc(slices.Clone(batch), func(p *Package) bool { return slices.Contains(good, p) })
	if probed && len(broken) > 0 {
		return b.check(ctx, broken, false, done)
	}
	for _, p := range broken {
		done(p, Binary{Errors: problems})
	}
	return nil
}

// compile returns the packages that compile with their tests.
func (b Builder) compile(ctx context.Context, dir string, flags []string, batch []*Package) ([]*Package, []event.Diagnostic, error) {
	m := batch[0].module
	args := append([]string{"list", "-export", "-test", "-f", "{{if .Export}}{{.ImportPath}}{{end}}"}, flags...)
	out, text, err := capture(b.command(ctx, m, dir, args, batch))
	if err == nil {
		return batch, nil, nil
	}
	problems, err := m.problems(ctx, text, event.BuildFailed, err)
	compiled := strings.Split(string(out), "\n")
	return slices.DeleteFunc(slices.Clone(batch), func(p *Package) bool {
		if len(p.root.TestFiles) > 0 {
			return !slices.Contains(compiled, p.Path+".test")
		}
		return !slices.Contains(compiled, p.Path)
	}), problems, err
}

// vet returns the packages that pass. Only a run that succeeds vouches for any.
func (b Builder) vet(ctx context.Context, dir string, flags []string, batch []*Package) (good []*Package, problems []event.Diagnostic, err error) {
	for good = slices.Clone(batch); len(good) > 0; {
		m := good[0].module
		checks, known := m.vetArgs()
		if checks == nil {
			break
		} else if !known {
			checks = checks[:len(checks)-2] // those that every release has
		}
		_, text, err := capture(b.command(ctx, m, dir, slices.Concat([]string{"vet"}, flags, checks), good))
		if err == nil {
			break
		}
		findings, err := m.problems(ctx, text, event.VetFailed, err)
		if err != nil {
			return nil, nil, err
		}
		before := len(good)
		problems, good = append(problems, findings...), slices.DeleteFunc(good, func(p *Package) bool {
			return slices.ContainsFunc(findings, func(d event.Diagnostic) bool { return filepath.Dir(d.File) == m.toolchain.name(p.Dir) })
		})
		if len(good) == before {
			return nil, problems, nil
		}
	}
	return good, problems, nil
}
