package golang

import (
	"context"
	"path/filepath"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/building"
	"github.com/assay-build/assay/internal/toolchain/golang/direct"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/sharing"
	"github.com/assay-build/assay/internal/upkeep"
)

// order is a toolchain.Order on its way.
type order struct {
	toolchain.Order
	kept   *building.Kept
	direct direct.Builder
	plain  building.Builder
}

// Build implements toolchain.GroupBuilder. A kept binary serves if there is one.
func (p *planner) Build(ctx context.Context, given toolchain.Order, ready func(toolchain.Group, toolchain.Built)) error {
	o := &order{
		Order: given, kept: &building.Kept{Dir: filepath.Join(p.storeDir, upkeep.ProgramsFolder), Scratch: given.Scratch, Plain: given.Plain},
		plain: building.Builder{Scratch: given.Scratch, Planned: given.Planned, Timer: given.Timer},
	}
	o.plain.Shared = sharing.Cache{Files: o.Shared, Dir: filepath.Join(p.storeDir, upkeep.CompiledFolder)}
	o.direct = direct.Builder{Scratch: o.Scratch, Planned: o.Planned, Timer: o.Timer, Cache: direct.Cache{Dir: o.plain.Shared.Dir}, Shared: o.plain.Shared, Fresh: o.Fresh, Repeatable: o.Repeatable}
	needs, failed := map[*listing.Package]toolchain.Need{}, false
	deliver := func(pkg *listing.Package, binary building.Binary) {
		failed = failed || len(binary.Errors) > 0
		ready(needs[pkg].Group, o.built(needs[pkg], binary))
	}
	var jobs []direct.Job
	for _, need := range o.Needs {
		pkg := need.Group.(*group).pkg
		needs[pkg] = need
		if binary, ok := o.fetch(need, need.Probes); ok {
			deliver(pkg, binary)
		} else {
			jobs = append(jobs, direct.Job{Package: pkg, Program: need.Program, Probes: need.Probes && pkg.CanProbe(), Vet: !need.Program || !o.Early, Earlier: need.Earlier})
		}
	}
	if err := o.build(ctx, jobs, deliver); err != nil || failed {
		return err
	}
	var warm []*listing.Package
	for _, g := range o.Warm {
		warm = append(warm, g.(*group).pkg)
	}
	p.types.Warm(warm, func(batch []*listing.Package) (files map[string]string) {
		if !o.Plain {
			files = o.direct.Exports(ctx, batch)
		}
		if files == nil {
			files = o.plain.Exports(ctx, batch)
		}
		return files
	})
	return nil
}

func (o *order) fetch(need toolchain.Need, probed bool) (building.Binary, bool) {
	if !need.Program || !need.Checked || o.Fresh {
		return building.Binary{}, false // A kept binary does not stand in for a check.
	}
	return o.kept.Fetch(need.Group.(*group).pkg, probed)
}

// build leaves to the go command the jobs that the direct builder declines. There too
// programs come first, so that tests run while the other packages are checked.
func (o *order) build(ctx context.Context, jobs []direct.Job, deliver func(*listing.Package, building.Binary)) (err error) {
	done := func(pkg *listing.Package, binary building.Binary) {
		o.kept.Keep(pkg, binary)
		deliver(pkg, binary)
	}
	if !o.Plain {
		jobs, err = o.direct.Build(ctx, jobs, done)
	}
	type way struct{ probes, vet bool }
	var checked, rechecked []*listing.Package
	programs, earlier := map[way][]*listing.Package{}, map[*listing.Package][]byte{}
	for _, job := range jobs {
		switch earlier[job.Package] = job.Earlier; {
		case job.Program:
			w := way{job.Probes, job.Vet && job.Earlier == nil}
			programs[w] = append(programs[w], job.Package)
		case job.Earlier != nil:
			rechecked = append(rechecked, job.Package)
		default:
			checked = append(checked, job.Package)
		}
	}
	for _, w := range []way{{true, true}, {true, false}, {false, true}, {false, false}} {
		builder := o.plain
		if builder.SkipVet = !w.vet; err == nil {
			err = builder.Build(ctx, programs[w], w.probes, done)
		}
	}
	if err == nil {
		err = o.plain.Check(ctx, checked, done)
	}
	if err == nil {
		err = o.plain.Recheck(ctx, rechecked, func(pkg *listing.Package) []byte { return earlier[pkg] }, done)
	}
	return err
}

func (o *order) built(need toolchain.Need, binary building.Binary) toolchain.Built {
	g, built := need.Group.(*group), toolchain.Built{Errors: binary.Errors, Settled: binary.Settled, Coverage: binary.Profile}
	if len(binary.Errors) > 0 || !need.Program {
		return built
	}
	built.Program = &program{group: g, binary: binary, scratch: filepath.Dir(o.Scratch), buildPlain: func(ctx context.Context) (building.Binary, error) {
		plain, ok := o.fetch(need, false)
		if ok && plain.Member == "" {
			return plain, nil
		}
		err := o.build(ctx, []direct.Job{{Package: g.pkg, Program: true}}, func(_ *listing.Package, made building.Binary) { plain = made })
		return plain, err
	}}
	if notice, lost := binary.NoProbes(g.pkg); lost {
		built.NoProbes = &notice
	}
	return built
}
