package sandbox

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// run is one job in a helper. A single thread builds the sandbox, enters it,
// and from there starts, observes and ends the tree: it sees the same files as
// the tree, and nothing needs a lock.
type run struct {
	host   *host
	job    *job
	layout *layout
	opened descriptors

	listeners []listener
	tree      *tree
	observer  *observer
	report    report
	err       error
}

func runJob(h *host, j *job) (report, error) {
	r := &run{host: h, job: j}
	var private privateFolders
	var err error
	if j.Isolated {
		defer removeTree(layersOnDisk(j))
	} else {
		if private, err = makePrivateFolders(j.Scratch, j.Server); err != nil {
			return report{}, err
		}
		defer private.remove()
	}
	r.layout = planLayout(j, private)
	h.carryOut(r)
	return r.report, r.err
}

func (r *run) run() error {
	started := time.Now()
	var err error
	if r.tree, err = startTree(r.job, r.layout, &r.opened); err != nil {
		return err
	}
	err = r.supervise(started)
	r.report.Outcome.Duration = time.Since(started)
	r.tree.end(r.host)
	if r.observer != nil {
		r.observer.describe(&r.report.Outcome)
	}
	// A connection that the tree made counts, even if it did not wait.
	for _, l := range r.listeners {
		err = errors.Join(err, l.handOver())
	}
	return err
}

// What supervise waits for, in the order of its poll set. Listeners follow.
const (
	waitCall = iota
	waitNews
	waitReaper
	waitCaller
	waitListeners
)

// supervise returns when the first process has ended or must be ended.
func (r *run) supervise(started time.Time) error {
	waits := make([]unix.PollFd, 0, waitListeners+len(r.listeners))
	for _, fd := range []int{noDescriptor, r.tree.news, r.tree.pidfd, notesDescriptor} {
		waits = append(waits, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	for _, l := range r.listeners {
		waits = append(waits, unix.PollFd{Fd: int32(l.socket), Events: unix.POLLIN})
	}
	killed := ended(syscall.WaitStatus(syscall.SIGKILL))
	for limit := r.job.Timeout; ; {
		var patience *unix.Timespec
		if limit > 0 {
			left := limit - time.Since(started)
			if left <= 0 {
				r.report.Outcome = killed
				r.report.Outcome.TimedOut = true
				return nil
			}
			patience = new(unix.NsecToTimespec(int64(left)))
		}
		if _, err := unix.Ppoll(waits, patience, nil); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return fmt.Errorf("cannot wait for the command: %w", err)
		}

		switch {
		case waits[waitNews].Revents != 0:
			if over, err := r.hear(); over || err != nil {
				return err
			}
			if r.observer != nil {
				waits[waitCall].Fd = int32(r.observer.listener)
			}
		case waits[waitReaper].Revents != 0:
			// Without a pid namespace, the tree can kill its reaper.
			if pending(r.tree.news) {
				continue
			}
			r.report.Outcome = killed
			return nil
		case waits[waitCaller].Revents != 0:
			r.report.Cancelled, r.report.Outcome = true, killed
			if !r.passOnStop() {
				return nil
			}
			limit = time.Since(started) + stopGrace
		case waits[waitCall].Revents&unix.POLLIN != 0:
			if err := r.observer.answer(); err != nil {
				return err
			}
		case waits[waitCall].Revents != 0:
			waits[waitCall].Fd = noDescriptor
		}
		for i, l := range r.listeners {
			if waits[waitListeners+i].Revents != 0 {
				if err := l.handOver(); err != nil {
					return err
				}
			}
		}
	}
}

// passOnStop reads the caller's note, and reports whether that had a signal which the tree has now got.
// The reaper leads the tree's process group, and blocks every signal.
func (r *run) passOnStop() bool {
	n, _, err := receiveNote(notesDescriptor)
	return err == nil && n < noteStop && unix.Kill(-r.tree.reaper, syscall.Signal(noteStop-n)) == nil
}

func pending(fd int) bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return n > 0 || err != nil
}

// hear acts on one piece of news from the tree, and says if the tree is over.
func (r *run) hear() (over bool, err error) {
	n, err := r.tree.readNews()
	if err != nil {
		return true, err
	}
	switch n.kind {
	case newsListener:
		r.opened = append(r.opened, int(n.value))
		r.observer = newObserver(r.host, r.job, r.layout, int(n.value))
		return false, nil
	case newsFailed:
		return true, r.tree.script.explain(n)
	default:
		r.report.Outcome = ended(syscall.WaitStatus(n.value))
		if n.detail != 0 {
			r.report.Outcome.Leaked = r.tree.survivors(r.host)
		}
		return true, nil
	}
}
