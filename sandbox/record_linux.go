package sandbox

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

const (
	pathLimit   = 250_000
	hiddenLimit = 8
)

// record is the paths that a tree has used so far.
type record struct {
	layout  *layout
	paths   map[string]*Access
	watched map[string]bool
	// passages lead to folders that exist for this run only. Their names can
	// be random, and seeing that they exist teaches the command nothing.
	passages   map[string]bool
	hidden     []string
	overflowed bool
	// surveying changes with each lookup of mark.
	mark      string
	surveying bool
	// user is the bit of the program that makes the present call.
	user uint64
}

func newRecord(j *job, l *layout) *record {
	r := &record{layout: l, mark: j.SurveyMark, paths: map[string]*Access{}, watched: map[string]bool{}, passages: map[string]bool{}}
	leadTo := func(end string) {
		for p := path.Dir(end); len(p) > 1 && !within(j.Workspace, p); p = path.Dir(p) {
			r.passages[p] = true
		}
	}
	leadTo(l.home)
	for _, p := range j.Watch {
		r.watched[p] = true
		leadTo(p)
	}
	return r
}

// wants says whether uses of a path are reported. Whatever lies below a path
// that was missing is of the tree's own making.
func (r *record) wants(p string) bool {
	z := r.layout.zoneOf(p)
	if !z.kind.reported() {
		return r.watched[p]
	}
	for {
		if a := r.paths[p]; a != nil && a.Missing {
			return false
		}
		end := strings.LastIndexByte(p, '/')
		if end < len(z.path) {
			return true
		}
		p = p[:end]
	}
}

func (r *record) add(t target, ops Op) {
	if t.path == r.mark {
		r.surveying = !r.surveying
		return
	}
	a := r.paths[t.path]
	if a == nil {
		// A file that has lost its name was recorded under it, or never had one.
		if t.unlinked != "" || ops == Stat && r.passages[t.path] || !r.wants(t.path) {
			return
		}
		if len(r.paths) >= pathLimit {
			r.overflowed = true
			return
		}
		a = &Access{Path: t.path, Missing: t.kind == 0, Surveyed: true}
		r.paths[t.path] = a
	}
	if r.surveying {
		a.SurveyOps |= ops &^ a.Ops
	} else {
		a.SurveyOps &^= ops
	}
	a.Ops, a.By = a.Ops|ops, a.By|r.user
	a.Surveyed = a.Surveyed && r.surveying
	if ops&Exec != 0 && r.watched[t.path] {
		a.Execs++
	}
	if ops&Read != 0 {
		a.Reads++
	}
}

func (r *record) hide(p string) {
	if len(r.hidden) < hiddenLimit && !slices.Contains(r.hidden, p) {
		r.hidden = append(r.hidden, p)
	}
}

func (r *record) accesses() []Access {
	accesses := make([]Access, 0, len(r.paths))
	for _, a := range r.paths {
		accesses = append(accesses, *a)
	}
	slices.SortFunc(accesses, func(a, b Access) int { return cmp.Compare(a.Path, b.Path) })
	return accesses
}
