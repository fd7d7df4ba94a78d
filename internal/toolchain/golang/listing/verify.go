package listing

import (
	"maps"
	"os"
	"slices"
	"time"
)

// Verifier returns a test of whether a package's source has been as planned
// from start until now. It looks at each file once.
func (m *Module) Verifier(start time.Time) func(*Package) bool {
	var (
		units  = map[int]bool{}
		rescan *scan
		config bool
	)
	return func(p *Package) bool {
		if rescan == nil {
			rescan = newScan(m.Toolchain.Memo, m.scan.outlines)
			config = m.configAsPlanned(start)
		}
		return config && !slices.ContainsFunc(p.Root.Linked, func(i int) bool {
			if _, ok := units[i]; !ok {
				units[i] = m.asPlanned(i, rescan, start)
			}
			return !units[i]
		})
	}
}

// OutsideFiles lists the files that decide which outside code is built, and the vendored code itself.
func (m *Module) OutsideFiles() []string {
	files := m.configFiles()
	for i, u := range m.Listing.Units {
		if u.Origin == Vendored {
			files = slices.AppendSeq(files, maps.Keys(m.Contents[i]().Files))
		}
	}
	return files
}

// OutsideAsPlanned reports whether those have been as planned from start until now.
func (m *Module) OutsideAsPlanned(start time.Time) bool {
	rescan := newScan(m.Toolchain.Memo, m.scan.outlines)
	for i, u := range m.Listing.Units {
		if u.Origin == Vendored && !m.asPlanned(i, rescan, start) {
			return false
		}
	}
	return m.configAsPlanned(start)
}

func (m *Module) configAsPlanned(start time.Time) bool {
	return m.readConfig() == m.Config && UnchangedSince(start, m.configFiles())
}

func (m *Module) asPlanned(i int, rescan *scan, start time.Time) bool {
	u := &m.Listing.Units[i]
	if !rescan.has(u.Dir) {
		entries, _ := os.ReadDir(u.Dir)
		rescan.read(u.Dir, entries)
	}
	if rescan.folders[u.Dir].shape != m.scan.folders[u.Dir].shape ||
		!slices.Equal(embeddable(u.Dir, m.Listing.Watch.Embeds[u.Dir]), m.embeddable[u.Dir]) {
		return false
	}
	for path, planned := range m.Contents[i]().Files {
		if now, _ := m.Toolchain.Memo.File(path); now != planned || !UnchangedSince(start, []string{path}) {
			return false
		}
	}
	return true
}
