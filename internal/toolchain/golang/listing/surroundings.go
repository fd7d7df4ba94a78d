package listing

import (
	"bytes"
	"strconv"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
)

// Surroundings covers the package's own source and what it can see of its imports.
// While that holds, a check that passed holds too, provided that those imports
// still compile. It is zero where an import's every byte can matter.
func (p *Package) Surroundings() cas.Digest {
	m := p.Module
	vet := m.Options.Values["vet"]
	if !m.Env.Release().Known() || vet != "" && vet != "off" || m.Options.Cover || p.Root.Cgo != nil {
		return cas.Digest{}
	}
	m.ParseAll(p.Root.Linked)
	parts := []string{gocmd.KeyVersion, p.Path, string(p.Root.Start[:])}
	for _, i := range p.Root.Linked {
		digest := m.identity(i)
		if i != p.Root.Base && m.Listing.Units[i].ForTest == "" {
			digest = m.Outwards[i]()
		}
		parts = append(parts, string(digest[:]))
	}
	return cas.Join(parts...)
}

// readOutward covers what an importer's check takes from a unit.
func (m *Module) readOutward(i int) cas.Digest {
	u := &m.Listing.Units[i]
	if u.Origin != Local || len(u.CgoFiles)+len(u.OtherFiles) > 0 {
		return m.identity(i)
	}
	files, err := m.Files(i)
	if err != nil {
		return m.identity(i)
	}
	parts := []string{u.Path, u.GoVersion, string(u.Links[:]), strconv.FormatBool(m.Probes(u))}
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
	marks := make([]byte, 0, markSize*len(p.Root.Linked))
	for _, i := range p.Root.Linked {
		identity := p.Module.identity(i)
		marks = append(marks, identity[:markSize]...)
	}
	return marks
}

// EditedSince lists the units that it links which differ from an earlier answer of Compiled.
func (p *Package) EditedSince(then []byte) (edited []int) {
	now := p.Compiled()
	for j, i := range p.Root.Linked {
		if from, to := j*markSize, (j+1)*markSize; len(then) != len(now) || !bytes.Equal(then[from:to], now[from:to]) {
			edited = append(edited, i)
		}
	}
	return edited
}
