package sandbox

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// linkLimit is how many symbolic links the kernel follows in one lookup.
const linkLimit = 40

// name is how a system call refers to a file.
type name struct {
	// base is the descriptor that relative text starts from, or AT_FDCWD.
	base int
	text string
	// unreadable marks text that the kernel will not be able to read either.
	unreadable bool
	// keepLink stops at a symbolic link in the last element.
	keepLink bool
	// orBase makes empty text mean base itself.
	orBase bool
	// rooted makes base the root folder.
	rooted bool
}

func (c *call) path(i int) name {
	text, ok := c.text(c.args[i])
	return name{base: unix.AT_FDCWD, text: text, unreadable: !ok && c.args[i] != 0}
}

// at takes a descriptor and the path in the argument after it.
func (c *call) at(i int) name {
	n := c.path(i + 1)
	n.base = c.int(i)
	return n
}

func (c *call) descriptor(i int) name { return name{base: c.int(i), orBase: true} }

func (n name) with(flags int) name {
	n.keepLink, n.orBase = flags&unix.AT_SYMLINK_NOFOLLOW != 0, flags&unix.AT_EMPTY_PATH != 0
	return n
}

func (n name) followingIf(follow bool) name {
	n.keepLink = !follow
	return n
}

func (n name) itself() name { return n.followingIf(false) }

func (n name) orDescriptor() name {
	n.orBase = true
	return n
}

// target is where a lookup ended.
type target struct {
	// path has no links but perhaps its last element. It is empty if the lookup
	// led to nothing that has a path.
	path string
	// kind holds the S_IFMT bits, and is zero if nothing is there.
	kind uint32
	// rest is what was left to look up when the lookup failed at path.
	rest string
	// unlinked, if set, is the entry in /proc that still leads to a file which
	// was removed from path.
	unlinked string
}

// reached says that the lookup got as far as its last element.
func (t target) reached() bool { return t.path != "" && t.rest == "" }

// is says that the lookup succeeded and found a file of that kind.
func (t target) is(kind uint32) bool { return t.reached() && t.kind == kind }

func (t target) exists() bool { return t.reached() && t.kind != 0 }

// resolve does the lookup that the kernel is about to do, and records the links
// and folders on the way that decide where it leads.
func (c *call) resolve(n name) target {
	if n.unreadable || n.text == "" && !n.orBase {
		return target{}
	}
	root, start := "/", "/"
	if n.rooted || !strings.HasPrefix(n.text, "/") {
		entry := "/proc/self/cwd"
		if n.base != unix.AT_FDCWD {
			entry = "/proc/self/fd/" + strconv.Itoa(n.base)
		}
		base := c.followProc(entry)
		if n.text == "" {
			if base.path != "" && base.unlinked == "" {
				base.kind, _ = c.kindOf(base.path)
			}
			return base
		}
		if base.path == "" {
			return target{}
		}
		if start = base.path; n.rooted {
			root = start
		}
	}
	return c.walk(root, start, n.text, !n.keepLink)
}

func (c *call) walk(root, folder, text string, follow bool) target {
	for links := 0; ; {
		element, rest, more := strings.Cut(strings.TrimLeft(text, "/"), "/")
		text = rest
		switch element {
		case "":
			return target{path: folder, kind: unix.S_IFDIR}
		case ".":
			continue
		case "..":
			if folder != root {
				// The path that results does not show that this folder must exist.
				c.record.add(target{path: folder, kind: unix.S_IFDIR}, Stat)
				folder = path.Dir(folder)
			}
			continue
		}

		here := target{path: strings.TrimSuffix(folder, "/") + "/" + element, rest: strings.Trim(rest, "/")}
		var err error
		if here.kind, err = c.kindOf(here.path); err != nil {
			return c.stopped(folder, here, err)
		}
		switch {
		case here.kind == unix.S_IFDIR && more:
			folder = here.path
			continue
		case here.kind != unix.S_IFLNK || !more && !follow:
			return here
		}

		c.record.add(here, Stat|Read)
		if links++; links > linkLimit {
			return target{}
		}
		link, err := c.linkText(here.path)
		if err != nil {
			return c.stopped(folder, here, err)
		}
		if within(here.path, "/proc") && strings.HasSuffix(link, unlinkedMark) {
			found := c.followProc(here.path)
			if !more {
				return found
			}
			link = found.path
		}
		if text = link; more {
			text += "/" + rest
		}
		if strings.HasPrefix(link, "/") {
			folder = root
		}
	}
}

// stopped explains a lookup that could not see here, inside folder.
func (c *call) stopped(folder string, here target, err error) target {
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		here.kind = 0
		return here
	case errors.Is(err, unix.EACCES) && !within(folder, "/proc"):
		// The observer has at least the command's rights.
		return target{path: folder, kind: unix.S_IFDIR, rest: path.Base(here.path)}
	case errors.Is(err, unix.ENAMETOOLONG) && len(path.Base(here.path)) > unix.NAME_MAX:
	case c.layout.zoneOf(folder).kind == zoneSystem && !within(folder, "/proc/self"):
		c.left = leftAnywhere
	default:
		c.giveUp(fmt.Sprintf("a path in %.200s could not be followed (%v)", folder, err))
	}
	return target{}
}

const unlinkedMark = " (deleted)"

// followProc returns the path, and not the kind, of the open file that a link
// in /proc stands for.
func (c *call) followProc(entry string) target {
	link, err := c.linkText(entry)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		c.giveUp(fmt.Sprintf("one of its open files could not be identified (%v)", err))
	}
	if !strings.HasPrefix(link, "/") {
		return target{}
	}
	if former, marked := strings.CutSuffix(link, unlinkedMark); marked {
		if _, err := c.kindOf(link); err != nil {
			return target{path: former, kind: unix.S_IFREG, unlinked: entry}
		}
	}
	return target{path: link}
}

// locate says where the observer finds what the calling thread finds at path.
// They differ only in who "self" is.
func (c *call) locate(path string) (folder int, name string) {
	if strings.HasPrefix(path, "/proc/") {
		who, entry, _ := strings.Cut(path[len("/proc/"):], "/")
		if who == "self" || who == "thread-self" {
			// The thread's number is not the machine's, and its files are the process's.
			if inTask, ok := strings.CutPrefix(entry, "task/"); ok {
				_, entry, _ = strings.Cut(inTask, "/")
			}
			return c.host.proc, c.inProc(entry)
		}
	}
	return unix.AT_FDCWD, path
}

func (c *call) kindOf(path string) (uint32, error) {
	if c.folders.has(path) {
		return unix.S_IFDIR, nil
	}
	var stat unix.Stat_t
	folder, name := c.locate(path)
	if err := unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return 0, err
	}
	kind := stat.Mode & unix.S_IFMT
	if kind == unix.S_IFDIR && stat.Mode&unix.S_IXUSR == 0 {
		// The observer may pass a folder that stops the command.
		c.record.add(target{path: path, kind: kind}, Stat)
	} else if kind == unix.S_IFDIR {
		c.folders.add(path)
	}
	return kind, nil
}

func (c *call) linkText(path string) (string, error) {
	folder, name := c.locate(path)
	n, err := unix.Readlinkat(folder, name, c.buffer[:])
	if err != nil {
		return "", err
	}
	return string(c.buffer[:n]), nil
}
