package worker

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/assay-build/assay/executor/remote/internal/stage"
)

// exitNoMount says that a namespace was of no use, and that nothing has run.
const exitNoMount = 97

func within(dir, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// serveInNamespace does the job in a child that sees the workspace at the
// client's path, which the programs have built into them. It reports false if
// the machine does not allow that.
func serveInNamespace(folder stage.Folder, m stage.Manifest) (served bool, err error) {
	if slices.ContainsFunc([]string{string(folder), os.TempDir()}, func(needed string) bool { return within(m.Root, needed) }) {
		return false, nil
	}
	runtime.LockOSThread() // The child is signalled when its parent thread ends.
	defer runtime.UnlockOSThread()
	for _, attributes := range namespaces() {
		attributes.Pdeathsig = syscall.SIGTERM
		cmd := exec.Command("/proc/self/exe", Argument, stepMount)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, attributes
		if cmd.Start() != nil {
			continue
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitNoMount {
			return true, err
		}
	}
	return false, nil
}

// namespaces lists the ways to get a mount namespace, the least limiting first.
func namespaces() []*syscall.SysProcAttr {
	uid, gid := os.Geteuid(), os.Getegid()
	withUsers := func(count int) *syscall.SysProcAttr {
		return &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
			UidMappings:                []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: count}},
			GidMappings:                []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: count}},
			GidMappingsEnableSetgroups: count > 1,
		}
	}
	if uid != 0 {
		return []*syscall.SysProcAttr{withUsers(1)}
	}
	// A database server needs a user besides root.
	return []*syscall.SysProcAttr{{Cloneflags: syscall.CLONE_NEWNS}, withUsers(1 << 16), withUsers(1)}
}

// mountAndServe runs in the namespace. It gives up the right to mount, which
// belongs to a thread, by starting afresh from that thread.
func mountAndServe(folder stage.Folder, m stage.Manifest) error {
	runtime.LockOSThread()
	if mountAt(folder.Workspace(m), m.Root, string(folder)) != nil {
		os.Exit(exitNoMount)
	}
	if err := errors.Join(os.Chdir(string(folder)), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)); err != nil {
		return err
	}
	return syscall.Exec("/proc/self/exe", []string{os.Args[0], Argument, stepServe}, os.Environ())
}

func bind(source, target string) error {
	return unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}

// mountAt changes no file of the worker's outside own, the action's folder.
// Where target does not exist, the deepest folder above it that does is replaced
// by a likeness in memory that has it.
func mountAt(source, target, own string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	base := target
	for !isRealFolder(base) {
		base = filepath.Dir(base)
	}
	if base == target {
		return bind(source, target)
	}
	likeness, err := os.MkdirTemp(own, "root")
	if err != nil {
		return err
	}
	info, err := os.Stat(base)
	if err != nil {
		return err
	}
	// Being unbindable keeps it out of the copy of the folder that holds it.
	err = errors.Join(unix.Mount("tmpfs", likeness, "tmpfs", 0, ""), unix.Mount("", likeness, "", unix.MS_UNBINDABLE, ""), os.Chmod(likeness, info.Mode()|0o700))
	if err != nil {
		return err
	}
	inside := filepath.Join(likeness, strings.TrimPrefix(target, base))
	if err := errors.Join(os.MkdirAll(inside, 0o755), bind(source, inside), mirror(base, likeness, own), unix.Mount("", likeness, "", unix.MS_PRIVATE, "")); err != nil {
		return err
	}
	if base != "/" {
		return unix.Mount(likeness, base, "", unix.MS_MOVE, "")
	}
	// After chroot the sandbox could make no user namespace.
	if err := errors.Join(os.Chdir(likeness), unix.PivotRoot(".", ".")); err != nil {
		return err
	}
	return unix.Unmount(".", unix.MNT_DETACH)
}

func isRealFolder(path string) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	info, err := os.Lstat(path)
	return resolved == path && err == nil && info.IsDir()
}

// mirror shows the entries of base in likeness. Of /tmp, which can have any
// number and which tests do not see, it shows only what the action needs.
func mirror(base, likeness, own string) error {
	entries, err := os.ReadDir(base)
	for _, entry := range entries {
		from, to := filepath.Join(base, entry.Name()), filepath.Join(likeness, entry.Name())
		var failure error
		switch {
		case base == "/tmp" && !within(from, own) && !within(from, os.TempDir()):
		case entry.Type() == fs.ModeSymlink:
			text, _ := os.Readlink(from)
			failure = os.Symlink(text, to)
		case entry.IsDir():
			failure = errors.Join(os.Mkdir(to, 0o755), bind(from, to))
		default:
			failure = errors.Join(os.WriteFile(to, nil, 0o644), bind(from, to))
		}
		if !errors.Is(failure, fs.ErrNotExist) { // It has gone meanwhile.
			err = errors.Join(err, failure)
		}
	}
	return err
}
