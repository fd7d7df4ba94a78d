package sandbox

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// leftovers says where a later command might find something that this one did.
// Those parts of the sandbox are thrown away. Processes and the workspace's
// overlay always are.
type leftovers uint8

const (
	leftInFiles   leftovers = 1 << iota // the private folders and terminals
	leftInNetwork                       // the network and IPC
	leftAnywhere  = leftInFiles | leftInNetwork
)

// statelessDevices are the same after any use.
var statelessDevices = []string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"}

// leftBy says what a use of a path can leave behind. Even a listing sets a time.
func (l *layout) leftBy(p string, ops Op) leftovers {
	if ops&^Stat == 0 {
		return 0
	}
	switch z := l.zoneOf(p); {
	case z.kind.private(), z.absent:
		return leftInFiles
	case z.kind == zoneSystem && (ops&Write != 0 || z.path == "/dev") && !slices.Contains(statelessDevices, p):
		// The settings of the network and of IPC are files in /proc.
		return leftAnywhere
	}
	return 0
}

// leftBehind trusts only the whole record of a tree that ended by itself.
func (r *run) leftBehind() leftovers {
	o := &r.report.Outcome
	if r.observer == nil || r.err != nil || r.report.Cancelled || o.TimedOut || o.Leaked > 0 || o.Unobserved != "" {
		return leftAnywhere
	}
	return r.observer.left
}

type fileID struct{ device, inode uint64 }

func idOf(stat *unix.Stat_t) fileID { return fileID{uint64(stat.Dev), stat.Ino} } //nolint:unconvert // Some architectures need it.

// noteOrigins must come before anything is hidden. Each file is held open or mounted, so no
// other can get its number. One that is not known keeps the zero id, which no file has.
func (m *mounter) noteOrigins() {
	m.origins = map[string]fileID{}
	for _, z := range m.layout.zones {
		if z.absent || z.kind == zoneSystem || z.kind == zoneStandIn {
			continue
		}
		fd, taken := m.sources[z.path]
		if z.kind.private() {
			fd, _ = m.held.keep(openFolder(z.path))
		} else if !taken {
			fd = m.overlay.pieces[0].lower
		}
		var stat unix.Stat_t
		_ = unix.Fstat(fd, &stat)
		m.origins[z.path] = idOf(&stat)
	}
}

func socketsOf(j *job) (paths []string) {
	for _, e := range j.Endpoints {
		paths = append(paths, e.Sockets...)
	}
	return paths
}

// notePrivateFolders lets vacate find what the kernel writes without a system
// call, such as a core dump.
func (m *mounter) notePrivateFolders() {
	m.private = map[string]unix.Stat_t{}
	note := func(p string) {
		for ; m.layout.zoneOf(p).kind.private(); p = path.Dir(p) {
			if _, noted := m.private[p]; noted {
				return
			}
			var stat unix.Stat_t
			_ = unix.Lstat(p, &stat) // It then fails in vacate too.
			m.private[p] = stat
		}
	}
	for _, z := range m.layout.zones {
		if !z.absent {
			note(z.path)
			note(path.Dir(z.path))
		}
	}
	for _, p := range append(socketsOf(m.job), m.layout.home) {
		note(p)
	}
}

// vacate removes what was the last job's alone, and says whether the rest is as new.
// An overlay remembers each name that was looked up in it, and would hide a file that
// is saved later. So every job gets a new one.
func (m *mounter) vacate() bool {
	if !m.overlay.replaceable(m.layout) {
		return false
	}
	for p, before := range m.private {
		var now unix.Stat_t
		if unix.Lstat(p, &now) != nil || now != before {
			return false
		}
	}
	for _, p := range socketsOf(m.job) {
		if unix.Unlink(p) != nil {
			return false
		}
	}
	return unix.Unmount("/proc", 0) == nil && (m.overlay.pieces == nil || m.uncover() == nil)
}

// replaceable says that there is at most one overlay, in memory, with no mount on it.
func (o *overlay) replaceable(l *layout) bool {
	i := slices.IndexFunc(l.zones, func(z zone) bool { return z.kind == zoneWorkspace })
	if i < 0 || l.writeThrough {
		return true
	}
	top := l.zones[i].path
	return len(o.pieces) == 1 && o.pieces[0].path == top && !o.onDisk &&
		!slices.ContainsFunc(l.zones, func(z zone) bool { return z.path != top && within(z.path, top) })
}

// renew readies vacated mounts for j, and says whether they are those that it would get anew.
func (m *mounter) renew(j *job, l *layout) bool {
	if j.Server || j.Network != m.job.Network || j.StandIns != m.job.StandIns || l.writeThrough != m.layout.writeThrough ||
		!slices.Equal(l.zones, m.layout.zones) || !slices.Equal(socketsOf(j), socketsOf(m.job)) || !j.keepsNames(m.job) {
		return false
	}
	for p, id := range m.origins {
		var stat unix.Stat_t
		if unix.Fstatat(m.host.root, "."+p, &stat, 0) != nil || idOf(&stat) != id {
			return false
		}
	}
	// The kernel drops a mount when the host replaces the file under it.
	for _, z := range l.zones {
		var shown, made unix.Stat_t
		if z.kind == zoneStandIn && (unix.Lstat(z.path, &shown) != nil || unix.Fstat(m.sources[z.path], &made) != nil || idOf(&shown) != idOf(&made)) {
			return false
		}
	}
	return m.overlay.pieces == nil || m.cover(m.overlay.pieces[0], "0") == nil
}
