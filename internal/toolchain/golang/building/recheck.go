package building

import (
	"context"
	"slices"

	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
)

// Recheck is Check for packages that passed in the same Surroundings. before gives
// what Compiled said then. Only the imports that were edited since are compiled.
func (b Builder) Recheck(ctx context.Context, packages []*listing.Package, before func(*listing.Package) []byte, probed bool, done func(*listing.Package, Binary)) error {
	for _, batch := range batches(packages, probed, func(p *listing.Package) string { return p.Path }) {
		m, edited := batch[0].Module, []string(nil)
		for _, p := range batch {
			edited = append(edited, p.EditedSince(before(p))...)
		}
		slices.Sort(edited)
		start := b.settle(batch)
		if len(edited) > 0 && !b.compiles(ctx, batch, slices.Compact(edited), probed) {
			// The whole check says which packages that breaks.
			if err := b.Check(ctx, batch, probed, done); err != nil {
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
func (b Builder) compiles(ctx context.Context, batch []*listing.Package, paths []string, probed bool) bool {
	dir, flags, err := b.prepare(batch, probed && batch[0].CanProbe())
	if err == nil {
		_, _, err = gocmd.Capture(b.command(ctx, batch[0].Module, dir, slices.Concat([]string{"list", "-export"}, flags, paths), nil))
	}
	return err == nil
}
