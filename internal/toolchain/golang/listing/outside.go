package listing

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/toolchain/golang/methods"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// knownTraits holds what each outside unit's own files do, by its version or
// its bytes.
type knownTraits struct{ ByUnit map[string]outsideFacts }

type outsideFacts struct {
	Traits source.Traits
	// Methods holds those of its interfaces, with a space between each.
	Methods string
}

// readWorld finds which outside packages can see their callers' lines, or the
// times of files, by themselves or through what they import.
func (m *Module) readWorld() *source.World {
	world := &source.World{Names: m.Listing.Names, Local: map[string]bool{}, Traits: map[string]source.Traits{}, Requires: map[string][]string{}}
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
		facts, isOutside := own[i]
		traits := facts.Traits
		if known, ok := world.Traits[u.Path]; ok || !isOutside {
			return known
		}
		for name := range strings.FieldsSeq(facts.Methods) {
			world.Requires[name] = append(world.Requires[name], u.Path)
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

func (m *Module) ownTraits(units []int) map[int]outsideFacts {
	own := map[int]outsideFacts{}
	if len(units) == 0 {
		return own
	}
	name, known, now := "go traits "+m.Env.Dir, knownTraits{}, knownTraits{map[string]outsideFacts{}}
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

func scanTraits(u *Unit, names map[string]string) outsideFacts {
	var (
		traits   source.Traits
		required []string
	)
	for _, name := range u.GoFiles {
		src, err := os.ReadFile(filepath.Join(u.Dir, name))
		own, worthParsing := source.TextTraits(src)
		if traits, required = traits|own, append(required, methods.Required(src)...); err == nil && !worthParsing {
			continue
		}
		file, err := source.Parse(name, src)
		if err != nil {
			return outsideFacts{Traits: source.Outward | source.Linked}
		}
		traits |= file.OutwardTraits(names)
	}
	if u.Path == "golang.org/x/sys/unix" {
		traits &^= source.Linked | source.StatsItself // Its calls count where they are named.
	}
	slices.Sort(required)
	return outsideFacts{traits, strings.Join(slices.Compact(required), " ")}
}

// LinkedTraits returns what the code in the test binary that is not the user's Go can
// do. It may do so at start-up, with no mention of it.
func (p *Package) LinkedTraits() source.Traits {
	m, traits := p.Module, p.Root.Traits
	for _, i := range p.Root.Linked {
		for _, imported := range m.Listing.Units[i].Imports {
			traits |= m.World().Traits[m.Listing.Units[imported].Path] & source.Linked
		}
	}
	if p.Root.Cgo != nil {
		traits |= source.StartsPrograms | source.CallsKernel | source.OpensFiles
	}
	return traits
}

// outside returns the import paths of the outside packages in the test binary.
func (p *Package) outside() map[string]bool {
	units, paths := p.Module.Listing.Units, map[string]bool{}
	for stack := slices.Clone(p.Root.Linked); len(stack) > 0; {
		u := &units[stack[len(stack)-1]]
		stack = stack[:len(stack)-1]
		for _, i := range u.Imports {
			if imported := &units[i]; imported.Origin != Local && !paths[imported.Path] {
				paths[imported.Path], stack = true, append(stack, i)
			}
		}
	}
	return paths
}
