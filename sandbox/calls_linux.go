package sandbox

import (
	"path"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// lastKnownCall is the newest system call that this table was checked against.
// A later one might read files, so using it leaves the command unobserved.
const lastKnownCall = unix.SYS_RSEQ_SLICE_YIELD

// handler records one system call before the kernel carries it out.
type handler func(c *call)

type handlerTable [lastKnownCall + 1]handler

var handlers = sync.OnceValue(func() *handlerTable {
	t := new(handlerTable)
	t.addFiles()
	t.addArchitecture()

	t.set(func(c *call) { c.left |= leftInNetwork }, unix.SYS_SOCKET, unix.SYS_SOCKETPAIR,
		unix.SYS_SHMGET, unix.SYS_SEMGET, unix.SYS_MSGGET, unix.SYS_MQ_OPEN)
	t[unix.SYS_BIND] = (*call).bind
	t[unix.SYS_LISTEN] = (*call).listen
	t[unix.SYS_CONNECT] = func(c *call) { c.dial(c.args[1], c.args[2]) }
	t[unix.SYS_SENDTO] = func(c *call) { c.dial(c.args[4], c.args[5]) }
	t[unix.SYS_SENDMSG] = func(c *call) { c.send(1) }
	t[unix.SYS_SENDMMSG] = func(c *call) { c.send(c.int(2)) }

	t[unix.SYS_IO_URING_SETUP] = (*call).setUpRing
	t.blind("it opened files without naming them", unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_FANOTIFY_INIT)
	t.blind("it changed its root folder", unix.SYS_CHROOT, unix.SYS_PIVOT_ROOT)
	t.blind("it entered another namespace", unix.SYS_SETNS)
	t.blind("it used mounts", unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR,
		unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR)
	t.blind("it handed a file to the kernel", unix.SYS_ACCT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_QUOTACTL)
	return t
})

func (t *handlerTable) set(h handler, numbers ...int) {
	for _, number := range numbers {
		t[number] = h
	}
}

func (t *handlerTable) blind(why string, numbers ...int) {
	t.set(func(c *call) { c.giveUp(why) }, numbers...)
}

// setUpRing refuses io_uring to the programs built on libuv, which asks for a ring
// whenever it starts and does the same work without one. What any other program
// does through a ring cannot be seen.
func (c *call) setUpRing() {
	n, err := unix.Readlinkat(c.host.proc, c.inProc("exe"), c.buffer[:])
	if err == nil && slices.Contains([]string{"node", "nodejs", "cmake", "ctest"}, path.Base(string(c.buffer[:n]))) {
		c.refusal = unix.ENOSYS
	} else {
		c.giveUp("it used io_uring")
	}
}

func (t *handlerTable) addFiles() {
	t[unix.SYS_OPENAT] = func(c *call) { c.open(c.at(0), c.int(2)) }
	t[unix.SYS_OPENAT2] = (*call).openat2
	t[unix.SYS_GETDENTS64] = func(c *call) { c.list(c.descriptor(0)) }
	t[unix.SYS_READLINKAT] = func(c *call) { c.readLink(c.at(0).orDescriptor()) }
	t[unix.SYS_EXECVE] = func(c *call) { c.exec(c.path(0), c.args[1]) }
	t[unix.SYS_EXECVEAT] = func(c *call) { c.exec(c.at(0).with(c.int(4)), c.args[2]) }

	t.set(func(c *call) { c.stat(c.path(0)) }, unix.SYS_CHDIR, unix.SYS_STATFS, unix.SYS_GETXATTR, unix.SYS_LISTXATTR)
	t.set(func(c *call) { c.stat(c.path(0).itself()) }, unix.SYS_LGETXATTR, unix.SYS_LLISTXATTR)
	t.set(func(c *call) { c.stat(c.at(0).with(c.int(2))) }, unix.SYS_STATX, unix.SYS_GETXATTRAT, unix.SYS_LISTXATTRAT)
	t[unix.SYS_FACCESSAT] = func(c *call) { c.stat(c.at(0)) }
	t[unix.SYS_FACCESSAT2] = func(c *call) { c.stat(c.at(0).with(c.int(3))) }
	t[unix.SYS_FILE_GETATTR] = func(c *call) { c.stat(c.at(0).with(c.int(4))) }
	t[unix.SYS_NAME_TO_HANDLE_AT] = func(c *call) { c.stat(c.at(0).followingIf(c.int(4)&unix.AT_SYMLINK_FOLLOW != 0)) }
	t[unix.SYS_INOTIFY_ADD_WATCH] = func(c *call) { c.stat(c.path(1).followingIf(c.int(2)&unix.IN_DONT_FOLLOW == 0)) }

	t.set(func(c *call) { c.create(c.at(0)) }, unix.SYS_MKDIRAT, unix.SYS_MKNODAT)
	t[unix.SYS_SYMLINKAT] = func(c *call) { c.create(c.at(1)) }
	t[unix.SYS_UNLINKAT] = func(c *call) { c.remove(c.at(0), c.int(2)&unix.AT_REMOVEDIR != 0) }
	t[unix.SYS_RENAMEAT2] = func(c *call) { c.rename(c.at(0), c.at(2), c.int(4)) }
	t[unix.SYS_LINKAT] = func(c *call) {
		c.link(c.at(0).with(c.int(4)).followingIf(c.int(4)&unix.AT_SYMLINK_FOLLOW != 0), c.at(2))
	}

	t.set(func(c *call) { c.change(c.path(0)) }, unix.SYS_TRUNCATE, unix.SYS_SETXATTR, unix.SYS_REMOVEXATTR)
	t.set(func(c *call) { c.change(c.path(0).itself()) }, unix.SYS_LSETXATTR, unix.SYS_LREMOVEXATTR)
	t.set(func(c *call) { c.change(c.descriptor(0)) }, unix.SYS_FCHMOD, unix.SYS_FCHOWN, unix.SYS_FSETXATTR, unix.SYS_FREMOVEXATTR)
	t.set(func(c *call) { c.change(c.at(0).with(c.int(2))) }, unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT)
	t.set(func(c *call) { c.change(c.at(0).with(c.int(4))) }, unix.SYS_FCHOWNAT, unix.SYS_FILE_SETATTR)
	t[unix.SYS_FCHMODAT] = func(c *call) { c.change(c.at(0)) }
	t[unix.SYS_FCHMODAT2] = func(c *call) { c.change(c.at(0).with(c.int(3))) }
	t[unix.SYS_UTIMENSAT] = func(c *call) { c.change(c.at(0).with(c.int(3)).orDescriptor()) }
}
