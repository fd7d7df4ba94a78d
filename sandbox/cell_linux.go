package sandbox

import "golang.org/x/sys/unix"

// cell is a thread, and the mounts that it has entered if its jobs are isolated.
// It runs one job after another, for as long as each leaves the mounts as new.
type cell struct {
	runs chan *run
	// ended has a value for each run that the cell carried out. It is closed with the cell's end.
	ended  chan bool
	mounts *mounter
}

// carryOut runs r in the helper's cell if that fits, and else in a new one.
func (h *host) carryOut(r *run) {
	if h.mountsChanged() {
		h.closeCell()
	}
	if h.cell != nil && h.cell.offer(r) {
		return
	}
	h.closeCell()
	h.cell = &cell{runs: make(chan *run, 1), ended: make(chan bool)}
	go onSpareThread(h.cell.serve)
	h.cell.offer(r)
}

func (h *host) closeCell() {
	if h.cell != nil {
		close(h.cell.runs)
		h.cell = nil
	}
}

// mountsChanged says whether the machine's mounts have changed since it was last asked.
func (h *host) mountsChanged() bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(h.mountTable), Events: unix.POLLPRI}}, 0)
	return n > 0 || err != nil
}

func (c *cell) offer(r *run) (taken bool) {
	c.runs <- r
	return <-c.ended
}

// serve returns, which ends the thread and its mounts, as soon as they are of no more use.
func (c *cell) serve() {
	defer close(c.ended)
	defer func() { c.mounts.close() }()
	for r := range c.runs {
		if c.mounts != nil && !c.mounts.renew(r.job, r.layout) {
			return
		}
		r.err = c.run(r)
		left := r.leftBehind()
		if left&leftInNetwork != 0 {
			r.host.network.close()
		}
		c.ended <- true
		// The caller has the outcome to read meanwhile.
		if r.job.Isolated && (left&leftInFiles != 0 || !c.mounts.vacate()) {
			return
		}
	}
}

func (c *cell) run(r *run) (err error) {
	defer r.opened.close()
	if !r.job.Isolated {
		return r.run()
	}
	if r.job.Network {
		err = unshare(unix.CLONE_NEWIPC)
	} else {
		err = r.host.network.enter()
	}
	if err != nil {
		return err
	}
	if c.mounts == nil {
		if err := unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		if c.mounts, err = mountLayout(r.host, r.job, r.layout); err != nil {
			return err
		}
	}
	if r.listeners, err = openEndpoints(r.job.Endpoints, r.layout, &r.opened); err != nil {
		return err
	}
	c.mounts.notePrivateFolders()
	return r.run()
}
