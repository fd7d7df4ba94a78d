package sandbox

import "golang.org/x/sys/unix"

const (
	nativeArch    = unix.AUDIT_ARCH_AARCH64
	nativeMachine = unix.EM_AARCH64
)

func (t *handlerTable) addArchitecture() {
	t[unix.SYS_NEWFSTATAT] = func(c *call) { c.stat(c.at(0).with(c.int(3))) }
	t[unix.SYS_RENAMEAT] = func(c *call) { c.rename(c.at(0), c.at(2), 0) }
}
