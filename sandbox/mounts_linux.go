package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// stagePath is where each cell mounts the memory file system that holds its
// private files, until the private /tmp covers it. They vanish with the mount
// namespace, however the run ends.
const stagePath = "/tmp"

// mounter builds a layout in the calling thread's new mount namespace. It takes
// hold of every source before it mounts anything, so a source may lie in a
// folder that gets hidden.
type mounter struct {
	host   *host
	job    *job
	layout *layout
	// opened are closed once the layout is built, and held with the cell.
	opened, held descriptors
	stage        int
	// sources has a detached mount for each zone that needs one.
	sources map[string]int
	overlay overlay
	// origins has the host's file at each zone's path, and private the status of each
	// private folder before the job.
	origins map[string]fileID
	private map[string]unix.Stat_t
}

// mountLayout returns a mounter to close even if it fails.
func mountLayout(h *host, j *job, l *layout) (*mounter, error) {
	m := &mounter{host: h, job: j, layout: l, sources: map[string]int{}}
	defer m.opened.close()
	return m, m.mount()
}

func (m *mounter) close() {
	if m != nil {
		m.held.close()
	}
}

func (m *mounter) mount() error {
	// Nothing may come before this: a shared mount would carry changes to the host.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("cannot detach the mounts from the host's: %w", err)
	}
	if err := m.takeSources(); err != nil {
		return err
	}
	m.noteOrigins()
	if err := m.makeStage(); err != nil {
		return fmt.Errorf("cannot make the private folders: %w", err)
	}
	for _, z := range m.layout.zones {
		if err := m.attach(z); err != nil {
			return fmt.Errorf("cannot mount %s: %w", z.path, err)
		}
	}
	// /dev/ptmx leads to whichever devpts is mounted beside it.
	err := unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620")
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("cannot mount /dev/pts: %w", err)
	}
	return os.MkdirAll(m.layout.home, 0o700)
}

// takeSources copies the writable zones' mounts, makes the host read-only, and
// then copies the others.
func (m *mounter) takeSources() error {
	writable := func(z zone) bool { return z.kind == zoneShared || z.kind == zoneWorkspace && m.layout.writeThrough }
	for _, z := range m.layout.zones {
		if writable(z) {
			if err := m.take(z, unix.AT_FDCWD, z.path); err != nil {
				return err
			}
		}
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return fmt.Errorf("cannot make the host read-only: %w", err)
	}
	for _, z := range m.layout.zones {
		var err error
		switch {
		case z.kind == zoneHost && !z.absent:
			err = m.take(z, unix.AT_FDCWD, z.path)
		case z.kind == zoneWorkspace && !writable(z):
			err = m.takeWorkspace(z)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *mounter) take(z zone, folder int, name string) error {
	// It is held, because the kernel drops a mount whose folder is removed, and a new folder could get its number.
	fd, err := m.held.keep(unix.OpenTree(folder, name, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE))
	if err != nil {
		return fmt.Errorf("cannot mount %s: %w", z.path, err)
	}
	m.sources[z.path] = fd
	return nil
}

func (m *mounter) makeStage() error {
	scratch, err := m.opened.keep(openFolder(m.job.Scratch))
	if err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", stagePath, "tmpfs", unix.MS_NOSUID, "mode=0700,nr_inodes=0"); err != nil {
		return err
	}
	if m.stage, err = m.held.keep(openFolder(stagePath)); err != nil {
		return err
	}
	for i, z := range m.layout.zones {
		if !z.kind.private() {
			continue
		}
		name, mode := "private"+strconv.Itoa(i), uint32(unix.S_ISVTX|0o777)
		if z.kind == zoneHome {
			mode = 0o755
		}
		if err := errors.Join(unix.Mkdirat(m.stage, name, 0), unix.Fchmodat(m.stage, name, mode, 0)); err != nil {
			return err
		}
		if err := m.take(z, m.stage, name); err != nil {
			return err
		}
	}
	if err := m.makeStandIns(); err != nil {
		return err
	}
	return m.placeLayers(scratch)
}

func (m *mounter) attach(z zone) error {
	source, taken := m.sources[z.path]
	copyOnWrite := z.kind == zoneWorkspace && !m.layout.writeThrough
	if !taken && !copyOnWrite {
		return nil
	}
	if m.layout.zoneOf(filepath.Dir(z.path)).kind.private() {
		var stat unix.Stat_t
		file := taken && unix.Fstat(source, &stat) == nil && stat.Mode&unix.S_IFMT != unix.S_IFDIR
		if err := makeMountPoint(z.path, file); err != nil {
			return err
		}
	}
	if taken {
		if err := unix.MoveMount(source, "", unix.AT_FDCWD, z.path, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return err
		}
	}
	if copyOnWrite {
		return m.coverWorkspace(z)
	}
	return nil
}

func makeMountPoint(path string, file bool) error {
	if !file {
		return os.MkdirAll(path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return unix.Mknod(path, unix.S_IFREG|0o600, 0)
}
