package building

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/probe"
)

// overlay is the set of files that the go command sees in place of the user's.
type overlay struct {
	dir     string
	Replace map[string]string
}

func (o *overlay) add(path string, text func() []byte) error {
	if _, ok := o.Replace[path]; ok {
		return nil
	}
	// The go command wants the base name kept, for cgo's sake.
	o.Replace[path] = filepath.Join(o.dir, strconv.Itoa(len(o.Replace))+"_"+filepath.Base(path))
	return os.WriteFile(o.Replace[path], text(), 0o600)
}

// writeOverlay returns the flag that names the overlay for some packages. With
// or without probes, it makes the go command rebuild C code whose headers or
// libraries changed.
func writeOverlay(m *listing.Module, dir string, packages []*listing.Package, probed bool) (flag string, err error) {
	o := &overlay{dir: dir, Replace: map[string]string{}}
	done := map[int]bool{}
	var units []int
	for _, p := range packages {
		for _, i := range p.Root.Linked {
			if !done[i] {
				done[i], units = true, append(units, i)
			}
		}
		if base := &m.Listing.Units[p.Root.Base]; probed && len(p.Root.TestFiles) > 0 && !m.Embedded[p.Dir] {
			err := o.add(filepath.Join(p.Dir, probe.ReporterFile), func() []byte { return probe.Reporter(base.Name+"_test", m.Env, m.Options.Race) })
			if err != nil {
				return "", err
			}
		}
	}
	return o.write(m, units, probed)
}

// OverlayFor returns the flag that makes the go command rebuild those units whose
// headers or libraries changed.
func OverlayFor(m *listing.Module, dir string, units []int) (flag string, err error) {
	return (&overlay{dir: dir, Replace: map[string]string{}}).write(m, units, false)
}

func (o *overlay) write(m *listing.Module, units []int, probed bool) (flag string, err error) {
	if probed {
		m.ParseAll(units)
	}
	for _, i := range units {
		if err := overlayUnit(m, o, i, probed && m.Probes(&m.Listing.Units[i])); err != nil {
			return "", err
		}
	}
	index, err := json.Marshal(o)
	if err != nil {
		return "", err
	}
	path := filepath.Join(o.dir, "overlay.json")
	return "-overlay=" + path, os.WriteFile(path, index, 0o600)
}

func overlayUnit(m *listing.Module, o *overlay, i int, probed bool) error {
	u, c := &m.Listing.Units[i], m.Contents[i]()
	if len(c.Needs) > 0 && !m.Embedded[u.Dir] {
		var parts []string
		for _, path := range c.Needs {
			parts = append(parts, c.Files[path].String())
		}
		err := o.add(filepath.Join(u.Dir, "0-assay_probe_needs.go"), func() []byte {
			return fmt.Appendf(nil, "package %s\n\n// %s\n", u.Name, cas.Join(parts...))
		})
		if err != nil {
			return err
		}
	}
	if !probed || len(u.GoFiles) == 0 {
		return nil
	}
	files, err := m.Files(i)
	if err != nil {
		return err
	}
	for j, name := range u.GoFiles {
		err := o.add(filepath.Join(u.Dir, name), func() []byte { return probe.Insert(u, name, files[j], m.Options.Race) })
		if err != nil {
			return err
		}
	}
	if u.External() {
		return nil // The reporter's file declares the array.
	}
	return o.add(filepath.Join(u.Dir, probe.DeclarationFile), func() []byte { return probe.Declaration(u.Name) })
}
