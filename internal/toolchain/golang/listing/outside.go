package listing

import (
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// knownTraits holds what each outside unit's own files do, by its version or
// its bytes.
type knownTraits struct{ ByUnit map[string]source.Traits }

// readWorld finds which outside packages can see their callers' lines, or the
// times of files, by themselves or through what they import.
func (m *Module) readWorld() *source.World {
	world := &source.World{Names: m.Listing.Names, Local: map[string]bool{}, Traits: map[string]source.Traits{}}
	var outside []int
	for i, u := range m.Listing.Units {
		if u.Origin == Local {
			world.Local[u.Path] = true
		} else {
			outside = append(outside, i)
		}
	}
	own := m.ownTraits(outside)
	var spread func(i int) source.Traits
	spread = func(i int) source.Traits {
		u := &m.Listing.Units[i]
		traits, isOutside := own[i]
		if known, ok := world.Traits[u.Path]; ok || !isOutside {
			return known
		}
		world.Traits[u.Path] = traits
		for _, imported := range u.Imports {
			traits |= spread(imported)
		}
		if source.IsReporter(u.Path) {
			traits &= source.Linked
		}
		world.Traits[u.Path] = traits
		return traits
	}
	for _, i := range outside {
		spread(i)
	}
	return world
}

func (m *Module) ownTraits(units []int) map[int]source.Traits {
	own := map[int]source.Traits{}
	if len(units) == 0 {
		return own
	}
	name, known, now := "go traits "+m.Env.Dir, knownTraits{}, knownTraits{map[string]source.Traits{}}
	m.Toolchain.Notes.Read(name, &known)
	var mu sync.Mutex
	inParallel(units, func(i int) {
		u := &m.Listing.Units[i]
		key := u.Path + " "
		if u.Origin == versioned {
			key += m.Listing.Versions[u.Version]
			for _, file := range u.GoFiles {
				key += " " + file
			}
		} else {
			key += m.Contents[i]().Digest.String()
		}
		traits, ok := known.ByUnit[key]
		if !ok {
			traits = scanTraits(u, m.Listing.Names)
		}
		mu.Lock()
		defer mu.Unlock()
		own[i], now.ByUnit[key] = traits, traits
	})
	if !maps.Equal(known.ByUnit, now.ByUnit) {
		m.Toolchain.Notes.Write(name, &now)
	}
	return own
}

func scanTraits(u *Unit, names map[string]string) source.Traits {
	var traits source.Traits
	for _, name := range u.GoFiles {
		src, err := os.ReadFile(filepath.Join(u.Dir, name))
		if err == nil && !source.MayHaveTraits(src) {
			continue
		}
		file, err := source.Parse(name, src)
		if err != nil {
			return source.Outward | source.Linked
		}
		traits |= file.OutwardTraits(names)
	}
	if u.Path == "golang.org/x/sys/unix" {
		return traits &^ source.Linked // Its Exec counts where it is named.
	}
	return traits
}

// OutsideCode reports whether code in the test binary that is not the user's Go can
// start a program, or read Go files. It may do so at start-up, with no mention of it.
func (p *Package) OutsideCode() (startsPrograms, seesSource bool) {
	m := p.Module
	var traits source.Traits
	for _, i := range p.Root.Linked {
		for _, imported := range m.Listing.Units[i].Imports {
			traits |= m.World().Traits[m.Listing.Units[imported].Path]
		}
	}
	return traits&source.StartsPrograms != 0 || p.Root.Cgo != nil, traits&source.SeesSource != 0
}
