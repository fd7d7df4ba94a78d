package golang

import (
	"context"
	"path/filepath"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/building"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
)

// Build implements toolchain.GroupBuilder. Programs come first, so that tests run
// while the other packages are checked.
func (p *planner) Build(ctx context.Context, order toolchain.Order, ready func(toolchain.Group, toolchain.Built)) error {
	builder := building.Builder{Scratch: order.Scratch, Planned: order.Planned, SkipVet: order.Early}
	needs, failed := map[*listing.Package]toolchain.Need{}, false
	fetch := func(need toolchain.Need, probed bool) (building.Binary, bool) {
		if !need.Checked || order.Fresh {
			return building.Binary{}, false // A kept binary does not stand in for a check.
		}
		return p.kept.Fetch(need.Group.(*group).pkg, probed, order.Scratch)
	}
	deliver := func(need toolchain.Need, binary building.Binary) {
		g, built := need.Group.(*group), toolchain.Built{Errors: binary.Errors, Settled: binary.Settled, Coverage: binary.Profile}
		if len(binary.Errors) > 0 {
			failed = true
		} else if need.Program {
			built.Program = &program{group: g, binary: binary, scratch: filepath.Dir(order.Scratch), buildPlain: func(ctx context.Context) (building.Binary, error) {
				plain, ok := fetch(need, false)
				if ok {
					return plain, nil
				}
				err := builder.Build(ctx, []*listing.Package{g.pkg}, false, func(_ *listing.Package, made building.Binary) { plain = made })
				p.kept.Keep(g.pkg, plain)
				return plain, err
			}}
			if notice, lost := binary.NoProbes(g.pkg); lost {
				built.NoProbes = &notice
			}
		}
		ready(g, built)
	}
	done := func(pkg *listing.Package, binary building.Binary) {
		p.kept.Keep(pkg, binary)
		deliver(needs[pkg], binary)
	}

	var probed, vetted, plain, checked, rechecked []*listing.Package
	for _, need := range order.Needs {
		pkg := need.Group.(*group).pkg
		needs[pkg] = need
		if need.Program {
			if binary, ok := fetch(need, need.Probes); ok {
				deliver(need, binary)
				continue
			}
		}
		switch {
		case !need.Program && need.Earlier != nil:
			rechecked = append(rechecked, pkg)
		case !need.Program:
			checked = append(checked, pkg)
		case need.Probes && need.Earlier != nil && !order.Early:
			vetted = append(vetted, pkg)
		case need.Probes:
			probed = append(probed, pkg)
		default:
			plain = append(plain, pkg)
		}
	}
	withoutVet := builder
	withoutVet.SkipVet = true
	err := builder.Build(ctx, probed, true, done)
	if err == nil {
		err = withoutVet.Build(ctx, vetted, true, done)
	}
	if err == nil {
		err = builder.Build(ctx, plain, false, done)
	}
	if err == nil {
		err = builder.Check(ctx, checked, order.Probes, done)
	}
	if err == nil {
		err = builder.Recheck(ctx, rechecked, func(pkg *listing.Package) []byte { return needs[pkg].Earlier }, order.Probes, done)
	}
	if err == nil && !failed {
		var warm []*listing.Package
		for _, g := range order.Warm {
			warm = append(warm, g.(*group).pkg)
		}
		p.types.Warm(ctx, builder, warm, order.Probes)
	}
	return err
}
