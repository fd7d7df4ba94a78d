package sandbox

import (
	"encoding/binary"
	"io/fs"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// use records ops on t. A lookup that failed has only learned why it failed.
func (c *call) use(t target, ops Op) {
	if !t.exists() {
		ops = 0
		c.noteHidden(t)
		// It fails alike for as long as the whole path is absent.
		if t.kind == 0 && filepath.IsLocal(t.rest) && path.Clean(t.rest) == t.rest && c.record.wants(t.path) {
			t = target{path: path.Join(t.path, t.rest)}
		}
	}
	c.note(t, ops)
}

// write records a call that creates t if it is missing.
func (c *call) write(t target) {
	if t.reached() {
		c.note(t, Write)
	} else {
		c.noteHidden(t)
		c.note(t, 0)
	}
}

func (c *call) note(t target, ops Op) {
	if t.path == "" {
		return
	}
	if t.path == c.job.SurveyMark+TurnSuffix {
		c.endTurn()
		return
	}
	c.left |= c.layout.leftBy(t.path, ops)
	c.stoodIn = c.stoodIn || ops&Read != 0 && c.layout.zoneOf(t.path).kind == zoneStandIn
	if ops&Write != 0 && c.job.Isolated && t.unlinked == "" {
		if z := c.layout.zoneOf(t.path); z.kind == zoneHost && !z.absent {
			// Devices, pipes and sockets take writes on a read-only mount.
			if t.kind == 0 || t.kind == unix.S_IFREG || t.kind == unix.S_IFDIR || t.kind == unix.S_IFLNK {
				c.record.hide(t.path)
			}
			ops &^= Write
		}
	}
	c.record.add(t, ops|Stat)
}

// noteHidden handles a lookup that failed in a folder which hides the host's.
func (c *call) noteHidden(t target) {
	if t.path == "" || t.kind != 0 || !c.job.Isolated || !c.layout.zoneOf(t.path).kind.private() {
		return
	}
	wanted := path.Join(t.path, t.rest)
	if z := c.layout.zoneOf(wanted); z.absent {
		c.record.add(target{path: z.path}, Stat)
	} else if z.kind.private() && c.host.has(wanted) {
		c.record.hide(wanted)
	}
}

func (c *call) stat(n name) {
	// A descriptor's file was recorded when it was opened.
	if n.text != "" {
		t := c.resolve(n)
		c.use(t, Stat)
		if a := c.record.paths[t.path]; a != nil {
			a.Queried = true
		}
	}
}

func (c *call) open(n name, flags int) {
	exclusive := flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL && flags&unix.O_PATH == 0
	t := c.resolve(n.followingIf(flags&unix.O_NOFOLLOW == 0 && !exclusive))
	mode := flags & unix.O_ACCMODE
	switch {
	case t.is(unix.S_IFDIR) && flags&unix.O_PATH == 0 && !c.layout.zoneOf(t.path).kind.reported():
		// The descriptor can change the folder's flags unobserved.
		c.use(t, List)
	case flags&(unix.O_PATH|unix.O_DIRECTORY) != 0, t.kind == unix.S_IFDIR, t.kind == unix.S_IFLNK:
		c.use(t, Stat)
	case exclusive, t.kind == 0 && flags&unix.O_CREAT != 0:
		c.write(t)
	case flags&unix.O_TRUNC != 0, mode == unix.O_WRONLY:
		c.use(t, Write)
	case mode == unix.O_RDONLY:
		c.use(t, Read)
	default:
		c.use(t, Read|Write)
	}
}

func (c *call) openat2() {
	n := c.at(0)
	if how, ok := c.read(c.args[2], unix.SizeofOpenHow); ok {
		n.rooted = binary.NativeEndian.Uint64(how[16:])&unix.RESOLVE_IN_ROOT != 0
		c.open(n, int(binary.NativeEndian.Uint64(how)))
	}
}

func (c *call) list(n name) {
	if t := c.resolve(n); t.is(unix.S_IFDIR) {
		c.use(t, List)
	}
}

func (c *call) readLink(n name) {
	if t := c.resolve(n.itself()); t.is(unix.S_IFLNK) {
		c.use(t, Read)
	} else {
		c.use(t, Stat)
	}
}

func (c *call) change(n name) { c.use(c.resolve(n), Write) }

func (c *call) create(n name) {
	if t := c.resolve(n.itself()); t.exists() {
		c.use(t, Stat)
	} else {
		c.write(t)
	}
}

func (c *call) remove(n name, folder bool) {
	switch t := c.resolve(n.itself()); {
	case folder != t.is(unix.S_IFDIR):
		c.use(t, Stat)
	case folder:
		// Whether it works shows whether the folder is empty.
		c.folders.distrust(t.path)
		c.use(t, List|Write)
	default:
		c.use(t, Write)
	}
}

// link counts the source as read, since reads under its new name may go unreported.
func (c *call) link(from, to name) {
	source := c.resolve(from)
	c.use(source, Read)
	if source.exists() {
		c.create(to)
	}
}

func (c *call) rename(from, to name, flags int) {
	source, destination := c.resolve(from.itself()), c.resolve(to.itself())
	if !source.exists() || !destination.reached() {
		c.use(source, Stat)
		c.use(destination, Stat)
		return
	}
	c.move(source)
	switch {
	case flags&unix.RENAME_EXCHANGE != 0:
		c.move(destination)
	case destination.is(unix.S_IFDIR):
		c.folders.distrust(destination.path)
		c.use(destination, List|Write)
	default:
		c.write(destination)
	}
}

// move counts all of t as read, since reads under its new name may go unreported.
func (c *call) move(t target) {
	if t.kind != unix.S_IFDIR {
		c.use(t, Read|Write)
		return
	}
	c.folders.distrust(t.path)
	c.use(t, List|Write)
	for _, z := range c.layout.zones {
		if within(z.path, t.path) && z.kind != zoneSystem {
			c.giveUp("it renamed " + t.path)
		}
	}
	if !c.record.wants(t.path) {
		return
	}
	_ = filepath.WalkDir(t.path, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			c.giveUp("it renamed " + t.path + ", which could not be listed")
		case c.record.overflowed:
			return fs.SkipAll
		case entry.IsDir():
			c.record.add(target{path: path, kind: unix.S_IFDIR}, Stat|List)
		default:
			c.record.add(target{path: path, kind: unix.S_IFREG}, Stat|Read)
		}
		return nil
	})
}
