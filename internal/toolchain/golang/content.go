package golang

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// content is all that goes into a local or vendored unit, as a plan found it.
type content struct {
	// files holds the digest of each, by absolute path.
	files map[string]cas.Digest
	// digest covers them by their paths from the unit's folder.
	digest cas.Digest
	embeds map[string]cas.Digest
	foreign
}

// prepare sets up what a loaded module works out on demand.
func (m *goModule) prepare() {
	m.world, m.inputs = sync.OnceValue(m.readWorld), sync.OnceValue(m.readInputs)
	m.contents = make([]func() *content, len(m.listing.Units))
	m.outwards = make([]func() cas.Digest, len(m.listing.Units))
	m.embedded = map[string]bool{}
	for i := range m.contents {
		u := &m.listing.Units[i]
		m.contents[i] = sync.OnceValue(func() *content { return m.readContent(u) })
		m.outwards[i] = sync.OnceValue(func() cas.Digest { return m.readOutward(i) })
		for _, name := range u.Embeds {
			if filepath.Ext(name) == ".go" {
				m.embedded[filepath.Dir(filepath.Join(u.Dir, name))] = true
			}
		}
	}
}

func (m *goModule) readContent(u *unit) *content {
	c := &content{files: make(map[string]cas.Digest, len(u.GoFiles)), embeds: map[string]cas.Digest{}}
	parts := append(make([]string, 0, 2+2*len(u.GoFiles)), u.Path, u.GoVersion)
	add := func(path string, digest cas.Digest) {
		name, below := strings.CutPrefix(path, u.Dir+"/")
		if !below {
			name = relative(u.Dir, path)
		}
		c.files[path], parts = digest, append(parts, name, string(digest[:]))
	}
	surveyed := m.survey.folders[u.Dir].files
	for _, name := range slices.Concat(u.GoFiles, u.OtherFiles) {
		add(filepath.Join(u.Dir, name), surveyed[name])
	}
	for _, name := range u.Embeds {
		path := filepath.Join(u.Dir, name)
		c.embeds[name], _ = m.toolchain.memo.File(path)
		add(path, c.embeds[name])
	}
	if u.Name == "main" && m.options.findsProfiles() {
		path := filepath.Join(u.Dir, profileName)
		digest, _ := m.toolchain.memo.File(path)
		add(path, digest)
	}
	if len(u.OtherFiles)+len(u.CgoFiles) > 0 {
		// The assembler runs in the package's folder.
		words := toolWords(u.Dir, m.options.asmflags)
		c.foreign = readForeign(u, m.env.Settings, slices.Concat(m.pkgConfig(u.Dir, u.PkgConfig), words))
		c.needs = append(c.needs, namedFiles(u.Dir, words)...)
		for _, path := range c.needs {
			digest, _ := m.toolchain.memo.File(path)
			add(path, digest)
		}
	}
	c.digest = cas.Join(parts...)
	return c
}

// probes reports whether a unit's functions get probes. An overlay would show
// in a Go file that is also embedded.
func (m *goModule) probes(u *unit) bool { return u.Origin == local && !m.embedded[u.Dir] }

// identity covers all that a local unit's nodes are drawn from.
func (m *goModule) identity(i int) cas.Digest {
	u, c := &m.listing.Units[i], m.contents[i]()
	return cas.Join(string(c.digest[:]), string(u.Links[:]), strconv.FormatBool(m.probes(u)))
}

// source returns a local unit as the graph's reader sees it. Units that are
// compiled again for another test binary share it.
func (m *goModule) source(i int) *source.Package {
	key := m.identity(i)
	if known, ok := m.packages.Load(key); ok {
		return known.(*source.Package)
	}
	u, c := &m.listing.Units[i], m.contents[i]()
	known, _ := m.packages.LoadOrStore(key, &source.Package{
		Path: u.Path, Name: u.Name, GoVersion: u.GoVersion, Links: u.Links, Light: u.Light, External: u.external(), Bytes: c.digest, Embeds: c.embeds,
		Foreign: len(u.OtherFiles)+len(u.CgoFiles) > 0, Reaches: c.reaches, Unprobed: !m.probes(u), World: m.world(),
		Read: func() ([]*source.File, error) { return m.files(i) },
	})
	return known.(*source.Package)
}

// files returns a unit's Go files as they were planned.
func (m *goModule) files(i int) ([]*source.File, error) {
	u, c := &m.listing.Units[i], m.contents[i]()
	files := make([]*source.File, len(u.GoFiles))
	for j, name := range u.GoFiles {
		path := filepath.Join(u.Dir, name)
		var err error
		if files[j], err = m.toolchain.parse(path, c.files[path]); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// syntaxError returns that of the first linked file of the user's that cannot be parsed.
func (p *Package) syntaxError() error {
	p.module.parseAll(p.root.Linked)
	for _, i := range p.root.Linked {
		if u := &p.module.listing.Units[i]; u.Origin == local {
			if _, err := p.module.files(i); source.IsSyntaxError(err) {
				return fmt.Errorf("%s/%w", dotted(p.module.toolchain.root, u.Dir), err)
			}
		}
	}
	return nil
}

// parseAll reads the local ones among some units on every core.
func (m *goModule) parseAll(units []int) {
	type file struct {
		path   string
		digest cas.Digest
	}
	var files []file
	for _, i := range units {
		if u := &m.listing.Units[i]; u.Origin == local {
			for _, name := range u.GoFiles {
				path := filepath.Join(u.Dir, name)
				if digest := m.contents[i]().files[path]; !m.toolchain.hasParsed(path, digest) {
					files = append(files, file{path, digest})
				}
			}
		}
	}
	// An error comes again to whoever needs the file.
	inParallel(files, func(f file) { _, _ = m.toolchain.parse(f.path, f.digest) })
}

// parsedFile is the summary of the last text that a path was planned with.
type parsedFile struct {
	digest cas.Digest
	read   func() (*source.File, error)
}

func (t *Toolchain) hasParsed(path string, digest cas.Digest) bool {
	known, ok := t.parsed.Load(path)
	return ok && known.(*parsedFile).digest == digest
}

// parse fails if the file no longer has the planned digest.
func (t *Toolchain) parse(path string, digest cas.Digest) (*source.File, error) {
	fresh := &parsedFile{digest, sync.OnceValues(func() (*source.File, error) {
		src, err := os.ReadFile(path)
		if err != nil || cas.Sum(src) != digest {
			t.parsed.Delete(path)
			return nil, fmt.Errorf("%s changed during the run", path)
		}
		return source.Parse(filepath.Base(path), src)
	})}
	known, _ := t.parsed.LoadOrStore(path, fresh)
	if file := known.(*parsedFile); file.digest == digest {
		return file.read()
	}
	t.parsed.Store(path, fresh)
	return fresh.read()
}
