package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// zoneKind says how a folder is mounted and whether its use is reported. Of
// two zones at one path, the later kind wins.
type zoneKind uint8

const (
	zoneHome      zoneKind = iota // the real home, hidden behind an empty folder
	zoneHost                      // read-only and reported
	zoneSystem                    // devices, /proc and /sys
	zoneStandIn                   // a read-only file in the place of the host's
	zonePrivate                   // the command's own
	zoneShared                    // really writable
	zoneWorkspace                 // copy-on-write and reported
)

func (k zoneKind) reported() bool { return k == zoneHost || k == zoneWorkspace }

func (k zoneKind) private() bool { return k == zonePrivate || k == zoneHome }

// zone is a path and all below it, except for deeper zones.
type zone struct {
	path string
	kind zoneKind
	// absent marks a readable path that does not exist. It is not mounted, but
	// looking for it is reported, because it would be visible if it appeared.
	absent bool
}

// layout is the files as a command sees them. The mounts and the observer
// both follow it, so they cannot disagree.
type layout struct {
	// zones has every zone after those that contain it.
	zones []zone
	// writeThrough lets writes reach the real workspace.
	writeThrough bool
	home, tmp    string
}

// within says whether path is folder or lies below it.
func within(path, folder string) bool {
	return strings.HasPrefix(path, folder) && (len(path) == len(folder) || path[len(folder)] == '/' || folder == "/")
}

func (l *layout) zoneOf(path string) zone {
	for _, z := range slices.Backward(l.zones) {
		if within(path, z.path) {
			return z
		}
	}
	return zone{path: "/", kind: zoneHost}
}

func planLayout(j *job, private privateFolders) *layout {
	l := &layout{writeThrough: j.WriteWorkspace, home: private.home, tmp: private.tmp}
	wanted := []zone{{path: "/dev", kind: zoneSystem}, {path: "/proc", kind: zoneSystem}, {path: "/sys", kind: zoneSystem}}
	if j.Isolated {
		wanted = slices.Concat(wanted, hidingZones(j), standInZones(j))
	} else {
		wanted = append(wanted, zone{path: private.root, kind: zonePrivate})
	}
	if j.Workspace != "" {
		wanted = append(wanted, zone{path: filepath.Clean(j.Workspace), kind: zoneWorkspace})
	}
	for _, path := range j.Shared {
		if path, err := filepath.EvalSymlinks(path); err == nil {
			wanted = append(wanted, zone{path: path, kind: zoneShared})
			l.writeThrough = l.writeThrough || path == j.Workspace
		}
	}
	for _, path := range slices.Concat(j.Readable, j.ReachableSockets) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			wanted = append(wanted, zone{path: resolved, kind: zoneHost})
		} else if filepath.IsAbs(path) {
			wanted = append(wanted, zone{path: filepath.Clean(path), kind: zoneHost, absent: true})
		}
	}

	slices.SortFunc(wanted, func(a, b zone) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), cmp.Compare(b.kind, a.kind))
	})
	for _, z := range wanted {
		if l.needs(z) {
			l.zones = append(l.zones, z)
		}
	}
	if j.Isolated {
		l.tmp, l.home = "/tmp", l.placeHome()
	}
	return l
}

// needs says whether z differs from the zone around it.
func (l *layout) needs(z zone) bool {
	around := l.zoneOf(z.path)
	switch {
	case around.path == z.path && z.path != "/":
		return false
	case z.kind == zoneHost:
		return around.kind.private() || around.kind == zoneShared
	case z.kind == zoneHome, z.kind == zoneStandIn:
		return around.kind == zoneHost
	}
	return z.kind != zoneShared || around.kind != zoneShared
}

// hidingZones lists the folders that are replaced by empty ones and, for each
// that holds the workspace, the top folder that stays readable.
func hidingZones(j *job) (zones []zone) {
	hide := func(path string, kind zoneKind) {
		path, err := filepath.EvalSymlinks(path)
		if err != nil || path == "/" || (kind == zoneHome && slices.Contains(j.Readable, path)) {
			return
		}
		zones = append(zones, zone{path: path, kind: kind})
		if below, ok := strings.CutPrefix(j.Workspace, path+"/"); ok {
			top, _, _ := strings.Cut(below, "/")
			zones = append(zones, zone{path: path + "/" + top, kind: zoneHost})
		}
	}
	for _, path := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		hide(path, zonePrivate)
	}
	if !j.Network {
		hide("/run", zonePrivate)
	}
	// A service account's home can be a system folder, which it does not own.
	if info, err := os.Stat(j.Home); err == nil && info.IsDir() && filepath.IsAbs(j.Home) {
		if int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			hide(j.Home, zoneHome)
		}
	}
	return zones
}

// placeHome finds a path in a private folder with no mount below it, so that a
// command can list and remove everything in its HOME.
func (l *layout) placeHome() string {
	for _, folder := range []string{"/var/tmp", "/tmp", "/dev/shm"} {
		home := folder + "/assay-home"
		taken := slices.ContainsFunc(l.zones, func(z zone) bool { return within(z.path, home) })
		if !taken && l.zoneOf(home).kind == zonePrivate {
			return home
		}
	}
	return "/tmp"
}
