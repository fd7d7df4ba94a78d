package direct

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// maxMembers bounds a binary's size, and so the linker's memory.
const maxMembers = 250

// member is a package whose tests go into a binary.
type member struct {
	Job
	// locals holds the variant of each of the user's packages that its own binary would link, by import path.
	locals map[string]stepID
	// outsiders holds the import paths of the rest.
	outsiders map[string]bool
	// kind covers what the packages of one binary must agree on.
	kind string

	// compiled has a step for each of locals, and vetted gives vet's findings.
	compiled map[string]*step
	vetted   []*step
}

// group is the packages that can share a binary: no import path stands for two variants.
type group struct {
	members []*member
	locals  map[string]stepID
}

func (s *session) newMember(job Job) *member {
	m := &member{Job: job, locals: map[string]stepID{}, outsiders: s.outside.closure(s.importedBy(job))}
	f := form{probes: job.Probes}
	if s.m.Options.Cover {
		f.covered = job.Path
	}
	for _, i := range s.localUnits(job) {
		m.locals[s.unit(i).Path] = stepID{"compile", i, s.formOf(i, f)}
	}
	kind := []string{job.Root.Defaults, strconv.FormatBool(job.Probes)}
	for _, path := range slices.Sorted(maps.Keys(m.outsiders)) {
		// C code has constructors and libraries, which cannot be switched off. That of os/user
		// has no constructor, and no library beyond that of runtime/cgo.
		if s.outside.Packages[path].C && path != "os/user" {
			kind = append(kind, path)
		}
	}
	if s.seesNeighbours(m) {
		kind = append(kind, job.Path)
	}
	m.kind = strings.Join(kind, "\n")
	return m
}

// seesNeighbours reports whether other packages in its binary could change what a member does.
func (s *session) seesNeighbours(m *member) bool {
	links := func(path string) bool {
		_, local := m.locals[path]
		return local || m.outsiders[path]
	}
	for path, p := range s.outside.Packages {
		// A neighbour could bring the other end of a go:linkname, without which the link should fail.
		for _, other := range p.OtherEnds {
			if m.outsiders[path] && !links(other) || !m.outsiders[path] && links(other) && !s.outside.Packages[other].Standard {
				return true
			}
		}
	}
	for _, variant := range m.locals {
		// testing.Coverage counts every statement in the binary.
		if s.m.Options.Cover && s.anyFile(variant.unit, func(file *source.File) bool { return bytes.Contains(file.Src, []byte("Coverage")) }) {
			return true
		}
	}
	return false
}

func (g *group) admits(m *member) bool {
	if len(g.members) == maxMembers || g.members[0].kind != m.kind {
		return false
	}
	for path, variant := range m.locals {
		if other, there := g.locals[path]; there && other != variant {
			return false
		}
	}
	return true
}

// group sorts jobs into few groups, and returns the smallest first. Importers are placed
// before what they import, so there are about as many as the longest chain of imports has links.
func (s *session) group(jobs []Job) (groups []*group) {
	members := make([]*member, len(jobs))
	for i, job := range jobs {
		members[i] = s.newMember(job)
	}
	slices.SortStableFunc(members, func(a, b *member) int { return len(b.locals) - len(a.locals) })
	for _, m := range members {
		at := slices.IndexFunc(groups, func(g *group) bool { return g.admits(m) })
		if at < 0 {
			at, groups = len(groups), append(groups, &group{locals: map[string]stepID{}})
		}
		groups[at].members = append(groups[at].members, m)
		maps.Copy(groups[at].locals, m.locals)
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return len(a.locals) - len(b.locals) })
	return groups
}
