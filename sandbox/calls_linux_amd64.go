package sandbox

import (
	"golang.org/x/sys/unix"
)

const (
	nativeArch    = unix.AUDIT_ARCH_X86_64
	nativeMachine = unix.EM_X86_64
)

// addArchitecture adds the calls that newer architectures dropped in favour of
// their *at forms.
func (t *handlerTable) addArchitecture() {
	t[unix.SYS_NEWFSTATAT] = func(c *call) { c.stat(c.at(0).with(c.int(3))) }
	t[unix.SYS_RENAMEAT] = func(c *call) { c.rename(c.at(0), c.at(2), 0) }

	t[unix.SYS_OPEN] = func(c *call) { c.open(c.path(0), c.int(1)) }
	t[unix.SYS_CREAT] = func(c *call) { c.open(c.path(0), unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC) }
	t[unix.SYS_USELIB] = func(c *call) { c.open(c.path(0), unix.O_RDONLY) }
	t[unix.SYS_GETDENTS] = func(c *call) { c.list(c.descriptor(0)) }
	t[unix.SYS_READLINK] = func(c *call) { c.readLink(c.path(0)) }
	t.set(func(c *call) { c.stat(c.path(0)) }, unix.SYS_STAT, unix.SYS_ACCESS)
	t[unix.SYS_LSTAT] = func(c *call) { c.stat(c.path(0).itself()) }

	t.set(func(c *call) { c.create(c.path(0)) }, unix.SYS_MKDIR, unix.SYS_MKNOD)
	t[unix.SYS_SYMLINK] = func(c *call) { c.create(c.path(1)) }
	t[unix.SYS_UNLINK] = func(c *call) { c.remove(c.path(0), false) }
	t[unix.SYS_RMDIR] = func(c *call) { c.remove(c.path(0), true) }
	t[unix.SYS_RENAME] = func(c *call) { c.rename(c.path(0), c.path(1), 0) }
	t[unix.SYS_LINK] = func(c *call) { c.link(c.path(0).itself(), c.path(1)) }
	t.set(func(c *call) { c.change(c.path(0)) }, unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_UTIME, unix.SYS_UTIMES)
	t[unix.SYS_LCHOWN] = func(c *call) { c.change(c.path(0).itself()) }
	t[unix.SYS_FUTIMESAT] = func(c *call) { c.change(c.at(0).orDescriptor()) }
}
