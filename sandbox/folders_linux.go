package sandbox

import "maps"

// folders remembers paths that were seen to be plain folders, which spares a
// lookup one system call for each element.
type folders struct {
	layout *layout
	known  map[string]zoneKind
	// unstable holds the kinds of zone in which nothing is remembered.
	unstable map[zoneKind]bool
}

func newFolders(l *layout) folders {
	// Other processes change these zones.
	return folders{l, map[string]zoneKind{}, map[zoneKind]bool{zoneShared: true, zoneSystem: true}}
}

func (f folders) has(path string) bool {
	_, known := f.known[path]
	return known
}

func (f folders) add(path string) {
	if kind := f.layout.zoneOf(path).kind; !f.unstable[kind] && len(f.known) < pathLimit {
		f.known[path] = kind
	}
}

// distrust is called before the folder at path is removed or renamed. It holds
// for the rest of the run, since nothing says when that call has finished.
func (f folders) distrust(path string) {
	if kind := f.layout.zoneOf(path).kind; !f.unstable[kind] {
		f.unstable[kind] = true
		maps.DeleteFunc(f.known, func(_ string, k zoneKind) bool { return k == kind })
	}
}
