package listing

import (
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
			config = m.readConfig() == m.Config && UnchangedSince(start, m.configFiles())
		}
		return config && !slices.ContainsFunc(p.Root.Linked, func(i int) bool {
			if _, ok := units[i]; !ok {
				units[i] = m.asPlanned(i, rescan, start)
			}
			return !units[i]
		})
	}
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
