package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// initialised keeps a program that never calls Init from starting copies of
// itself that would run its main function.
var initialised atomic.Bool

func takeOver() {
	initialised.Store(true)
	if len(os.Args) != 1 || os.Args[0] != helperName {
		return
	}
	if err := serveJobs(); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", helperName, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// serveJobs is the life of a helper. It returns when the caller is gone.
func serveJobs() error {
	_ = unix.CloseRange(streamDescriptor, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	unix.CloseOnExec(streamDescriptor)
	unix.CloseOnExec(notesDescriptor)
	// Go raises the limit on open files at start-up and keeps the old one to
	// itself. It puts it back before an exec, and leaves it if that fails.
	_ = syscall.Exec("", nil, nil)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot adopt orphans: %w", err)
	}
	h, err := openHost()
	if err != nil {
		return err
	}
	stream := os.NewFile(streamDescriptor, "stream")
	jobs, reports := gob.NewDecoder(stream), gob.NewEncoder(stream)
	for present := true; present; {
		present = serveJob(h, jobs, reports)
	}
	return nil
}

// keptFor is how long an idle helper keeps its namespaces. They hold on to every
// file system of the machine, also to one that the user has since unmounted.
const keptFor = time.Second

func readableWithin(fd int, patience time.Duration) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(patience.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// serveJob says whether the caller is still there.
func serveJob(h *host, jobs *gob.Decoder, reports *gob.Encoder) bool {
	if !readableWithin(notesDescriptor, keptFor) {
		h.closeCell()
		h.network.close()
	}
	n, output, err := receiveNote(notesDescriptor)
	if err != nil || n != noteStart {
		// A cancellation can come too late for its job.
		return err == nil
	}
	var j job
	if jobs.Decode(&j) != nil {
		return false
	}
	received := descriptors{output}
	if j.streams = [3]int{0, output, output}; j.Attended {
		for _, i := range []int{0, 2} {
			if _, j.streams[i], err = receiveNote(notesDescriptor); err != nil {
				return false
			}
			received = append(received, j.streams[i])
		}
	}
	var r report
	err = retryBusy(func() (err error) {
		r, err = runJob(h, &j)
		return err
	})
	if err != nil {
		r.Failure = asFailure(err)
	}
	received.close()
	return sendNote(notesDescriptor, noteDone, noDescriptor) == nil && reports.Encode(&r) == nil
}

// host is a helper's way back to the machine from a thread in a sandbox.
type host struct {
	root, proc, mountTable int
	// large remembers which servers' folders are too large to copy into memory.
	large map[string]bool
	// These are kept from one job to the next.
	cell    *cell
	network keptNetwork
}

func openHost() (*host, error) {
	root, err := openFolder("/")
	if err != nil {
		return nil, err
	}
	proc, err := openFolder("/proc")
	if err != nil {
		return nil, err
	}
	mountTable, err := unix.Openat(proc, "self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open the table of mounts: %w", err)
	}
	return &host{root: root, proc: proc, mountTable: mountTable, large: map[string]bool{}, network: keptNetwork{proc: proc}}, nil
}

func openFolder(path string) (int, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fd, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return fd, nil
}

// has says whether path exists outside the sandbox.
func (h *host) has(path string) bool {
	var stat unix.Stat_t
	return unix.Fstatat(h.root, "."+path, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil
}

// readProc returns a file of the machine's /proc, or nothing.
func (h *host) readProc(name string) string {
	fd, err := unix.Openat(h.proc, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(fd) }()
	var text []byte
	for buffer := make([]byte, 4096); ; {
		n, _ := unix.Read(fd, buffer)
		if n <= 0 {
			return string(text)
		}
		text = append(text, buffer[:n]...)
	}
}

// onSpareThread runs f on a thread that ends with it, so that f may enter
// namespaces. The main thread will not do: Go never ends it.
func onSpareThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			f()
			return
		}
		onSpareThread(f)
		runtime.UnlockOSThread()
	}()
	<-done
}
