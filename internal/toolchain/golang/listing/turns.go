package listing

import (
	"path"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
)

// quietStandard lists the trees of the standard library whose start-up sets only their own
// variables. It can matter only to their importers, which start after them anyway.
var quietStandard = strings.Fields(`archive bufio bytes cmp compress container context database/sql embed encoding errors
	fmt go hash html index internal io iter log maps math mime net/mail net/netip net/textproto net/url os/exec path
	reflect regexp slices sort strconv strings structs sync text unicode unique unsafe vendor weak`)

func isQuiet(e *entry) bool {
	return e.Standard && (e.path == "time" || e.path == "os" || slices.ContainsFunc(quietStandard, func(top string) bool {
		return e.path == top || strings.HasPrefix(e.path, top+"/")
	}))
}

// SymbolPrefix spells an import path as symbols do. Of the characters that those
// escape, a path in a module can hold only a dot in its last part.
func SymbolPrefix(importPath string) string {
	dir, last := path.Split(importPath)
	return dir + strings.ReplaceAll(last, ".", "%2e")
}

// startOrder returns a binary's packages in the order in which they start. Like the linker, it always
// takes the first by symbol whose imports have started. It reports false if that order is not sure.
//
// The linker leaves out a package with nothing to do, unless it waits for one that has. So only
// a package that does not link the runtime can be left out. If its name comes before the
// runtime's, that delays no other. Of the standard library's later ones, only unicode has work.
func (r *listReader) startOrder(linked []*entry) (order []*entry, sure bool) {
	var ready []*entry
	waits, waiters, runtime := map[*entry]int{}, map[*entry][]*entry{}, r.byID["runtime"]
	if runtime == nil {
		return linked, false
	}
	sure = true
	late := func(e *entry) bool { return e.symbol > runtime.symbol && r.reach(e).Bit(runtime.index) == 0 }
	add := func(e *entry) {
		at, _ := slices.BinarySearchFunc(ready, e, func(a, b *entry) int { return strings.Compare(b.symbol, a.symbol) })
		ready = slices.Insert(ready, at, e)
	}
	for _, e := range linked {
		for _, id := range e.Imports {
			if imported := r.byID[id]; imported != nil && (!imported.Standard || !late(imported) || id == "unicode") {
				waits[e], waiters[imported] = waits[e]+1, append(waiters[imported], e)
			}
		}
		// What cgo generates has imports that are not listed. Those of the standard library's are implied.
		if sure = sure && (e.Standard || !late(e) && len(e.CgoFiles) == 0); waits[e] == 0 {
			add(e)
		}
	}
	for len(ready) > 0 {
		next := ready[len(ready)-1]
		ready, order = ready[:len(ready)-1], append(order, next)
		for _, waiter := range waiters[next] {
			if waits[waiter]--; waits[waiter] == 0 {
				add(waiter)
			}
		}
	}
	return order, sure && len(order) == len(linked)
}

// noteTurns fills in a root's Turns and Effects. settings are what else shapes its start-up.
func (r *listReader) noteTurns(n *root, linked []*entry, settings []string) {
	order, sure := r.startOrder(linked)
	var others []string
	for _, e := range order {
		switch {
		case e.unit >= 0 && r.Units[e.unit].Origin == Local:
			if n.Turns = append(n.Turns, turn{e.unit, len(others)}); !sure && !r.Units[e.unit].External() {
				settings = append(settings, string(r.Units[e.unit].Links[:]))
			}
		case !isQuiet(e) && !r.isTestMain(e):
			others = append(others, e.path)
		}
	}
	if n.Sure = sure; !sure {
		settings = append(settings, string(n.Start[:]))
	}
	n.Effects = cas.Join(append(others, settings...)...)
}

// turn places a local unit in the start-up of a binary, after so many of the packages that Effects covers.
type turn struct{ Unit, After int }
