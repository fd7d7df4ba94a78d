package golang

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"github.com/assay-build/assay/cas"
)

// Surroundings covers the package's own source and what it can see of its imports.
// While that holds, a check that passed holds too, provided that those imports
// still compile. It is zero where an import's every byte can matter.
func (p *Package) Surroundings() cas.Digest {
	m := p.module
	vet := m.options.values["vet"]
	if !m.env.release().known() || vet != "" && vet != "off" || m.options.Cover || p.root.Cgo != nil {
		return cas.Digest{}
	}
	m.parseAll(p.root.Linked)
	parts := []string{keyVersion, p.Path, string(p.root.Start[:])}
	for _, i := range p.root.Linked {
		digest := m.identity(i)
		if i != p.root.Base && m.listing.Units[i].ForTest == "" {
			digest = m.outwards[i]()
		}
		parts = append(parts, string(digest[:]))
	}
	return cas.Join(parts...)
}

// readOutward covers what an importer's check takes from a unit.
func (m *goModule) readOutward(i int) cas.Digest {
	u := &m.listing.Units[i]
	if u.Origin != local || len(u.CgoFiles)+len(u.OtherFiles) > 0 {
		return m.identity(i)
	}
	files, err := m.files(i)
	if err != nil {
		return m.identity(i)
	}
	parts := []string{u.Path, u.GoVersion, string(u.Links[:]), strconv.FormatBool(m.probes(u))}
	for j, file := range files {
		if file.Abstract {
			return m.identity(i)
		}
		parts = append(parts, u.GoFiles[j], string(file.Outward[:]))
	}
	return cas.Join(parts...)
}

// markSize is how much of a unit's digest Compiled keeps.
const markSize = 16

// Compiled names the present text of each package that it links, for a later Recheck.
func (p *Package) Compiled() []byte {
	marks := make([]byte, 0, markSize*len(p.root.Linked))
	for _, i := range p.root.Linked {
		identity := p.module.identity(i)
		marks = append(marks, identity[:markSize]...)
	}
	return marks
}

// Recheck is Check for packages that passed in the same Surroundings. before gives
// what Compiled said then. Only the imports that were edited since are compiled.
func (b Builder) Recheck(ctx context.Context, packages []*Package, before func(*Package) []byte, probed bool, done func(*Package, Binary)) error {
	for _, batch := range batches(packages, probed, func(p *Package) string { return p.Path }) {
		m, edited := batch[0].module, []string(nil)
		for _, p := range batch {
			then, now := before(p), p.Compiled()
			for j, i := range p.root.Linked {
				if from, to := j*markSize, (j+1)*markSize; len(then) != len(now) || !bytes.Equal(then[from:to], now[from:to]) {
					edited = append(edited, m.listing.Units[i].Path)
				}
			}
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
		settled := m.verifier(start)
		for _, p := range batch {
			done(p, Binary{Settled: settled(p)})
		}
	}
	return nil
}

// compiles reports whether some of a batch's imports compile, without their tests.
func (b Builder) compiles(ctx context.Context, batch []*Package, paths []string, probed bool) bool {
	dir, flags, err := b.prepare(batch, probed && batch[0].CanProbe())
	if err == nil {
		_, _, err = capture(b.command(ctx, batch[0].module, dir, slices.Concat([]string{"list", "-export"}, flags, paths), nil))
	}
	return err == nil
}
