package golang

import (
	"os"
	"slices"
	"time"

	"github.com/assay-build/assay/internal/stamp"
)

// settle returns a build's start. It comes so long after the plan that a file
// saved before the plan can be told from one saved during the build.
func (b Builder) settle(batch []*Package) time.Time {
	if wait := time.Until(b.Planned.Add(stamp.Tick + time.Millisecond)); wait > 0 {
		if slices.ContainsFunc(batch, func(p *Package) bool { return !unchangedSince(time.Now(), p.sources()) }) {
			time.Sleep(wait)
		}
	}
	return time.Now()
}

// verifier returns a test of whether a package's source has been as planned
// from start until now. It looks at each file once.
func (m *goModule) verifier(start time.Time) func(*Package) bool {
	var (
		units  = map[int]bool{}
		look   *survey
		config bool
	)
	return func(p *Package) bool {
		if look == nil {
			look = newSurvey(m.toolchain.memo, m.survey.outlines)
			config = m.readConfig() == m.config && unchangedSince(start, m.configFiles())
		}
		return config && !slices.ContainsFunc(p.root.Linked, func(i int) bool {
			if _, ok := units[i]; !ok {
				units[i] = m.asPlanned(i, look, start)
			}
			return !units[i]
		})
	}
}

func (m *goModule) asPlanned(i int, look *survey, start time.Time) bool {
	u := &m.listing.Units[i]
	if !look.has(u.Dir) {
		entries, _ := os.ReadDir(u.Dir)
		look.read(u.Dir, entries)
	}
	if look.folders[u.Dir].shape != m.survey.folders[u.Dir].shape ||
		!slices.Equal(embeddable(u.Dir, m.listing.Watch.Embeds[u.Dir]), m.embeddable[u.Dir]) {
		return false
	}
	for path, planned := range m.contents[i]().files {
		if now, _ := m.toolchain.memo.File(path); now != planned || !unchangedSince(start, []string{path}) {
			return false
		}
	}
	return true
}
