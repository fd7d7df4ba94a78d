package listing

import (
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// content is all that goes into a local or vendored unit, as a plan found it.
type content struct {
	// Files holds the digest of each, by absolute path.
	Files map[string]cas.Digest
	// Digest covers them by their paths from the unit's folder.
	Digest cas.Digest
	embeds map[string]cas.Digest
	foreign
}

// prepare sets up what a loaded module works out on demand.
func (m *Module) prepare() {
	m.World, m.inputs = sync.OnceValue(m.readWorld), sync.OnceValue(m.readInputs)
	m.Contents = make([]func() *content, len(m.Listing.Units))
	m.Outwards = make([]func() cas.Digest, len(m.Listing.Units))
	m.Embedded = map[string]bool{}
	for i := range m.Contents {
		u := &m.Listing.Units[i]
		m.Contents[i] = sync.OnceValue(func() *content { return m.readContent(u) })
		m.Outwards[i] = sync.OnceValue(func() cas.Digest { return m.readOutward(i) })
		for _, name := range u.Embeds {
			if filepath.Ext(name) == ".go" {
				m.Embedded[filepath.Dir(filepath.Join(u.Dir, name))] = true
			}
		}
	}
}

func (m *Module) readContent(u *Unit) *content {
	c := &content{Files: make(map[string]cas.Digest, len(u.GoFiles)), embeds: map[string]cas.Digest{}}
	parts := append(make([]string, 0, 2+2*len(u.GoFiles)), u.Path, u.GoVersion)
	add := func(path string, digest cas.Digest) {
		name, below := strings.CutPrefix(path, u.Dir+"/")
		if !below {
			name = gocmd.Relative(u.Dir, path)
		}
		c.Files[path], parts = digest, append(parts, name, string(digest[:]))
	}
	scanned := m.scan.folders[u.Dir].files
	for _, name := range slices.Concat(u.GoFiles, u.OtherFiles) {
		add(filepath.Join(u.Dir, name), scanned[name])
	}
	for _, name := range u.Embeds {
		path := filepath.Join(u.Dir, name)
		c.embeds[name], _ = m.Toolchain.Memo.File(path)
		add(path, c.embeds[name])
	}
	if u.Name == "main" && m.Options.FindsProfiles() {
		path := filepath.Join(u.Dir, gocmd.ProfileName)
		digest, _ := m.Toolchain.Memo.File(path)
		add(path, digest)
	}
	if len(u.OtherFiles)+len(u.CgoFiles) > 0 {
		// The assembler runs in the package's folder.
		words := gocmd.ToolWords(u.Dir, m.Options.ASMFlags)
		c.foreign = readForeign(u, m.Env.Settings, slices.Concat(m.pkgConfig(u.Dir, u.PkgConfig), words))
		c.Needs = append(c.Needs, gocmd.NamedFiles(u.Dir, words)...)
		for _, path := range c.Needs {
			digest, _ := m.Toolchain.Memo.File(path)
			add(path, digest)
		}
	}
	c.Digest = cas.Join(parts...)
	return c
}

// Planned returns the digest that a source file had when the plan was made.
func (m *Module) Planned(dir, name string) cas.Digest { return m.scan.folders[dir].files[name] }

// Probes reports whether a unit's functions get probes. An overlay would show
// in a Go file that is also embedded.
func (m *Module) Probes(u *Unit) bool { return u.Origin == Local && !m.Embedded[u.Dir] }

// identity covers all that a local unit's nodes are drawn from.
func (m *Module) identity(i int) cas.Digest {
	u, c := &m.Listing.Units[i], m.Contents[i]()
	return cas.Join(string(c.Digest[:]), string(u.Links[:]), strconv.FormatBool(m.Probes(u)))
}

// source returns a local unit as the graph's reader sees it. Units that are
// compiled again for another test binary share it.
func (m *Module) source(i int) *source.Package {
	key := m.identity(i)
	if known, ok := m.packages.Load(key); ok {
		return known.(*source.Package)
	}
	u, c := &m.Listing.Units[i], m.Contents[i]()
	known, _ := m.packages.LoadOrStore(key, &source.Package{
		Path: u.Path, Name: u.Name, Folder: m.Toolchain.Name(u.Dir), GoVersion: version.Lang("go" + u.GoVersion), Links: u.Links, Light: u.Light, External: u.External(), Bytes: c.Digest, Embeds: c.embeds,
		Foreign: len(u.OtherFiles)+len(u.CgoFiles) > 0, Reaches: c.reaches, Unprobed: !m.Probes(u), World: m.World(),
		Read: func() ([]*source.File, error) { return m.Files(i) },
	})
	return known.(*source.Package)
}

// Files returns a unit's Go files as they were planned.
func (m *Module) Files(i int) ([]*source.File, error) {
	u, c := &m.Listing.Units[i], m.Contents[i]()
	files := make([]*source.File, len(u.GoFiles))
	for j, name := range u.GoFiles {
		path := filepath.Join(u.Dir, name)
		var err error
		if files[j], err = m.lister.parse(path, c.Files[path]); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// syntaxError returns that of the first linked file of the user's that cannot be parsed.
func (p *Package) syntaxError() error {
	p.Module.ParseAll(p.Root.Linked)
	for _, i := range p.Root.Linked {
		if u := &p.Module.Listing.Units[i]; u.Origin == Local {
			if _, err := p.Module.Files(i); source.IsSyntaxError(err) {
				return fmt.Errorf("%s/%w", gocmd.Dotted(p.Module.Toolchain.Root, u.Dir), err)
			}
		}
	}
	return nil
}

// ParseAll reads the local ones among some units on every core.
func (m *Module) ParseAll(units []int) {
	type file struct {
		path   string
		digest cas.Digest
	}
	var files []file
	for _, i := range units {
		if u := &m.Listing.Units[i]; u.Origin == Local {
			for _, name := range u.GoFiles {
				path := filepath.Join(u.Dir, name)
				if digest := m.Contents[i]().Files[path]; !m.lister.hasParsed(path, digest) {
					files = append(files, file{path, digest})
				}
			}
		}
	}
	// An error comes again to whoever needs the file.
	inParallel(files, func(f file) { _, _ = m.lister.parse(f.path, f.digest) })
}

// parsedFile is the summary of the last text that a path was planned with.
type parsedFile struct {
	digest cas.Digest
	read   func() (*source.File, error)
}

func (l *Lister) hasParsed(path string, digest cas.Digest) bool {
	known, ok := l.parsed.Load(path)
	return ok && known.(*parsedFile).digest == digest
}

// parse fails if the file no longer has the planned digest.
func (l *Lister) parse(path string, digest cas.Digest) (*source.File, error) {
	fresh := &parsedFile{digest, sync.OnceValues(func() (*source.File, error) {
		src, err := os.ReadFile(path)
		if err != nil || cas.Sum(src) != digest {
			l.parsed.Delete(path)
			return nil, fmt.Errorf("%s changed during the run", path)
		}
		return source.Parse(filepath.Base(path), src)
	})}
	known, _ := l.parsed.LoadOrStore(path, fresh)
	if file := known.(*parsedFile); file.digest == digest {
		return file.read()
	}
	l.parsed.Store(path, fresh)
	return fresh.read()
}

// Declarations covers what other packages can see of a unit.
func (m *Module) Declarations(i int) cas.Digest {
	u := &m.Listing.Units[i]
	if u.Origin != Local {
		return m.Contents[i]().Digest
	}
	files, err := m.Files(i)
	if err != nil {
		return cas.Digest{}
	}
	parts := slices.Clone(u.GoFiles)
	for _, file := range files {
		parts = append(parts, string(file.Declarations[:]))
	}
	return cas.Join(parts...)
}
