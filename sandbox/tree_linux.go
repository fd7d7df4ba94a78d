package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// tree is a command's processes, under their reaper.
type tree struct {
	script *script
	reaper int
	// pidfd is readable once the reaper has ended.
	pidfd int
	news  int
}

// startTree must run on a thread that outlives the tree.
func startTree(j *job, l *layout, opened *descriptors) (*tree, error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot make a pipe: %w", err)
	}
	*opened = append(*opened, pipe[:]...)
	s, err := writeScript(j, l, pipe[1])
	if err != nil {
		return nil, err
	}

	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		s.pinned.Unpin()
		return nil, fmt.Errorf("cannot block signals: %w", err)
	}
	reaper, errno := forkReaper(s)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if errno != 0 {
		s.pinned.Unpin()
		return nil, fmt.Errorf("cannot fork: %w", errno)
	}
	t := &tree{script: s, reaper: int(reaper), pidfd: noDescriptor, news: pipe[0]}
	// Before Linux 5.2 the kernel ignores the request for a pidfd.
	if s.pidfd > 0 {
		t.pidfd = int(s.pidfd)
		*opened = append(*opened, t.pidfd)
	}
	return t, nil
}

func (t *tree) readNews() (n news, err error) {
	if _, err := unix.Read(t.news, unsafe.Slice((*byte)(unsafe.Pointer(&n)), unsafe.Sizeof(n))); err != nil {
		return n, fmt.Errorf("cannot hear from the command: %w", err)
	}
	return n, nil
}

// survivors counts the reaper's living descendants.
func (t *tree) survivors(h *host) (count int) {
	children := h.processes()
	for queue := children[t.reaper]; len(queue) > 0; queue = queue[1:] {
		if !queue[0].zombie {
			count++
		}
		queue = append(queue, children[queue[0].pid]...)
		delete(children, queue[0].pid)
	}
	return count
}

// end returns when every process of the tree is gone. A pid namespace dies
// with its reaper. Without one, orphans pass to the helper a generation at a
// time. Only children are signalled, whose ids cannot be reused before they are
// waited for.
func (t *tree) end(h *host) {
	defer t.script.pinned.Unpin()
	for doomed := []process{{pid: t.reaper}}; len(doomed) > 0; doomed = h.processes()[os.Getpid()] {
		var killed []int
		for _, p := range doomed {
			if unix.Kill(p.pid, unix.SIGKILL) == nil {
				killed = append(killed, p.pid)
			}
		}
		for _, pid := range killed {
			_ = waitFor(pid, 0)
		}
		if len(killed) == 0 || errors.Is(waitFor(-1, unix.WNOHANG), unix.ECHILD) {
			return
		}
	}
}

func waitFor(pid, options int) error {
	for {
		if _, err := unix.Wait4(pid, nil, options|unix.WALL, nil); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

type process struct {
	pid    int
	zombie bool
}

// processes lists the machine's processes by their parent.
func (h *host) processes() map[int][]process {
	children := map[int][]process{}
	fd, err := unix.Openat(h.proc, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return children
	}
	folder := os.NewFile(uintptr(fd), "/proc")
	defer func() { _ = folder.Close() }()
	names, _ := folder.Readdirnames(0)
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		// The state and the parent follow the name, which can hold any byte.
		stat := h.readProc(name + "/stat")
		if fields := strings.SplitN(stat[strings.LastIndexByte(stat, ')')+1:], " ", 4); len(fields) == 4 {
			parent, _ := strconv.Atoi(fields[2])
			children[parent] = append(children[parent], process{pid, fields[1] == "Z"})
		}
	}
	return children
}
