package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// memoryCopyLimit is the size above which a server's folder is copied on disk.
// A database opens its files for writing, which copies each one whole.
const memoryCopyLimit = 256 << 20

// overlay is what makes the workspace copy-on-write.
type overlay struct {
	// pieces is the workspace itself, unless it has mounts inside.
	pieces []piece
	// layers is the folder that takes the copies.
	layers        int
	large, onDisk bool
}

type piece struct {
	path  string
	lower int
}

// byDescriptor names a folder in a way that needs no escaping in mount options
// and that no later mount can hide.
func byDescriptor(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func layersOnDisk(j *job) string { return filepath.Join(j.Scratch, "layers"+strconv.Itoa(os.Getpid())) }

// takeWorkspace finds the folders to cover. An overlay cannot show the mounts
// inside its lower folder, so the folders that lead to a mount stay read-only
// and each of their other subfolders gets an overlay of its own.
func (m *mounter) takeWorkspace(z zone) error {
	m.overlay.large = m.job.Server && m.host.isLarge(z.path)
	var inside []string
	for _, point := range m.host.mountPoints() {
		if point != z.path && within(point, z.path) {
			inside = append(inside, point)
		}
	}
	if len(inside) > 0 {
		if err := m.take(z, unix.AT_FDCWD, z.path); err != nil {
			return err
		}
	}
	for queue := []string{z.path}; len(queue) > 0; queue = queue[1:] {
		path := queue[0]
		if !slices.ContainsFunc(inside, func(point string) bool { return point != path && within(point, path) }) {
			lower, err := m.held.keep(openFolder(path))
			if err != nil {
				return err
			}
			m.overlay.pieces = append(m.overlay.pieces, piece{path, lower})
			continue
		}
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if child := filepath.Join(path, entry.Name()); entry.IsDir() && m.layout.zoneOf(child) == z {
				queue = append(queue, child)
			}
		}
	}
	return nil
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func (h *host) mountPoints() (points []string) {
	for line := range strings.Lines(h.readProc("self/mountinfo")) {
		if fields := strings.SplitN(line, " ", 6); len(fields) == 6 {
			points = append(points, mountEscapes.Replace(fields[4]))
		}
	}
	return points
}

// placeLayers chooses between memory and the scratch folder. In a user
// namespace an overlay needs user attributes to replace a folder, and tmpfs has
// them only since Linux 6.6.
func (m *mounter) placeLayers(scratch int) error {
	m.overlay.layers = m.stage
	if len(m.overlay.pieces) == 0 || within(m.job.Scratch, m.job.Workspace) {
		return nil
	}
	fit := !m.job.InUserNamespace || hasUserAttributes(m.stage)
	if fit && !m.overlay.large {
		return nil
	}
	disk := byDescriptor(m.stage) + "/disk"
	folder := filepath.Join(disk, filepath.Base(layersOnDisk(m.job)))
	err := errors.Join(
		os.Mkdir(disk, 0o700),
		unix.Mount(byDescriptor(scratch), disk, "", unix.MS_BIND, ""),
		unix.MountSetattr(unix.AT_FDCWD, disk, 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}),
		os.Mkdir(folder, 0o700),
	)
	if err != nil {
		return err
	}
	layers, err := m.opened.keep(openFolder(folder))
	if err != nil {
		return err
	}
	var system unix.Statfs_t
	if unix.Fstatfs(layers, &system) == nil && holdsLayers(&system) && hasUserAttributes(layers) {
		m.overlay.layers, m.overlay.onDisk = layers, true
	}
	return nil
}

func holdsLayers(system *unix.Statfs_t) bool {
	local := []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC}
	return slices.Contains(local, uint32(system.Type))
}

func hasUserAttributes(folder int) bool {
	return unix.Setxattr(byDescriptor(folder), "user.assay", nil, 0) == nil
}

func (h *host) isLarge(folder string) bool {
	large, known := h.large[folder]
	if known {
		return large
	}
	var total int64
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	h.large[folder] = total > memoryCopyLimit
	return h.large[folder]
}

func (m *mounter) coverWorkspace(z zone) error {
	for i, p := range m.overlay.pieces {
		// A mount inside the workspace that cannot be covered stays read-only.
		if err := m.cover(p, strconv.Itoa(i)); err != nil && p.path == z.path {
			return fmt.Errorf("no overlay can be put on it: %w", err)
		}
	}
	return nil
}

func (m *mounter) cover(p piece, suffix string) error {
	layers := byDescriptor(m.overlay.layers)
	upper, work := layers+"/upper"+suffix, layers+"/work"+suffix
	var stat unix.Stat_t
	if err := errors.Join(unix.Fstat(p.lower, &stat), os.Mkdir(upper, 0o700), os.MkdirAll(work, 0o700)); err != nil {
		return err
	}
	// The overlay's top folder shows the upper folder's metadata. An owner
	// that the user namespace does not map cannot be copied.
	_ = unix.Chown(upper, int(stat.Uid), int(stat.Gid))
	err := errors.Join(unix.Chmod(upper, stat.Mode&^unix.S_IFMT), unix.UtimesNano(upper, []unix.Timespec{stat.Atim, stat.Mtim}))
	if err != nil {
		return err
	}
	options := "lowerdir=" + byDescriptor(p.lower) + ",upperdir=" + upper + ",workdir=" + work + ",index=off"
	if m.overlay.onDisk {
		// Otherwise unmounting syncs the whole disk.
		options += ",volatile"
	}
	if !m.job.InUserNamespace && unix.Mount("overlay", p.path, "overlay", 0, options+",redirect_dir=on") == nil {
		return nil
	}
	return unix.Mount("overlay", p.path, "overlay", 0, options+",userxattr")
}

// uncover takes off the overlay of a workspace in one piece. It fails if that is
// still in use, or holds a change.
func (m *mounter) uncover() error {
	if err := unix.Unmount(m.overlay.pieces[0].path, 0); err != nil {
		return err
	}
	return unix.Unlinkat(m.overlay.layers, "upper0", unix.AT_REMOVEDIR)
}
