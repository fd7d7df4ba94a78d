package sandbox

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// users says which user namespace a helper lives in.
type users uint8

const (
	ownUsers     users = iota // the caller's
	allUsers                  // a new one, in which every id is itself
	oneUser                   // a new one, with only the caller's ids
	rootAsNobody              // a new one, in which the caller and its files appear as nobody's
)

// helperCapabilities let a helper mount, copy files up and observe.
var helperCapabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SYS_PTRACE, unix.CAP_SETPCAP,
	unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_CHOWN, unix.CAP_FOWNER, unix.CAP_FSETID,
	unix.CAP_MKNOD, unix.CAP_SETFCAP, unix.CAP_KILL,
}

// rootCapabilities are what root keeps at level Namespaces: power over files,
// users and its own processes, and none over mounts, the clock or the kernel.
const rootCapabilities uint64 = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH |
	1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID | 1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID |
	1<<unix.CAP_SETPCAP | 1<<unix.CAP_NET_BIND_SERVICE | 1<<unix.CAP_NET_RAW | 1<<unix.CAP_IPC_LOCK |
	1<<unix.CAP_IPC_OWNER | 1<<unix.CAP_SYS_CHROOT | 1<<unix.CAP_SYS_PTRACE | 1<<unix.CAP_SYS_NICE |
	1<<unix.CAP_SYS_RESOURCE | 1<<unix.CAP_MKNOD | 1<<unix.CAP_LEASE | 1<<unix.CAP_AUDIT_WRITE | 1<<unix.CAP_SETFCAP

// attributes starts a helper in its own session, out of reach of the
// terminal's signals.
func (u users) attributes() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	one := func(inside, outside int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: inside, HostID: outside, Size: 1}}
	}
	uid, gid := os.Geteuid(), os.Getegid()
	switch u {
	case ownUsers:
		return attributes
	case allUsers:
		attributes.UidMappings, attributes.GidMappings = identity("/proc/self/uid_map"), identity("/proc/self/gid_map")
		attributes.GidMappingsEnableSetgroups = true
	case oneUser:
		attributes.UidMappings, attributes.GidMappings = one(uid, uid), one(gid, gid)
	case rootAsNobody:
		attributes.UidMappings, attributes.GidMappings = one(nobody, uid), one(nobody, gid)
	}
	attributes.Cloneflags = unix.CLONE_NEWUSER
	attributes.AmbientCaps = helperCapabilities
	return attributes
}

// identity maps each id that exists in the caller's namespace to itself.
func identity(file string) []syscall.SysProcIDMap {
	text, _ := os.ReadFile(file)
	ranges := []syscall.SysProcIDMap{}
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ranges
}

func effectiveCapabilities() uint64 {
	var data [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &data[0]) != nil {
		return 0
	}
	return uint64(data[1].Effective)<<32 | uint64(data[0].Effective)
}

func capable(capability uint) bool { return effectiveCapabilities()&(1<<capability) != 0 }
