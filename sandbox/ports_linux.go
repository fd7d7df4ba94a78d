package sandbox

import (
	"encoding/binary"
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ports knows which Internet addresses a tree has bound. A bind's arguments do
// not tell: it may ask for any free port, or fail because a server has that one.
type ports struct {
	// sockets holds the inodes of the tree's sockets.
	sockets map[string]bool
	// bound holds the addresses that those were seen to have, by port.
	bound map[uint16][]netip.Addr
	// unlearned says that the tree listened at an address that bound lacks.
	unlearned bool
}

func (p ports) add(a netip.AddrPort) {
	if host := a.Addr().Unmap(); a.Port() != 0 && !slices.Contains(p.bound[a.Port()], host) {
		p.bound[a.Port()] = append(p.bound[a.Port()], host)
	}
}

func (p ports) has(a netip.AddrPort) bool {
	return slices.ContainsFunc(p.bound[a.Port()], func(host netip.Addr) bool {
		return host == a.Addr() || host.IsUnspecified() && (host.Is6() || a.Addr().Is4()) && isLocal(a.Addr())
	})
}

func isLocal(host netip.Addr) bool {
	if host.IsLoopback() {
		return true
	}
	addresses, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addresses, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(host.AsSlice())
	})
}

// claimSocket notes that the socket in the first argument is the tree's.
func (c *call) claimSocket() {
	link, _ := c.linkText("/proc/self/fd/" + strconv.Itoa(c.int(0)))
	if inode, ok := strings.CutPrefix(link, "socket:["); ok {
		c.network.ports.sockets[strings.TrimSuffix(inode, "]")] = true
	}
}

// learnPort asks the socket in the first argument for its address. That is
// quicker than the kernel's tables and outlasts the socket, but containers
// often forbid it.
func (c *call) learnPort() (learned bool) {
	_, status, _ := strings.Cut(c.host.readProc(c.inProc("status")), "\nTgid:\t")
	leader, _, _ := strings.Cut(status, "\n")
	pid, err := strconv.Atoi(leader)
	if err != nil {
		return false
	}
	var opened descriptors
	defer opened.close()
	process, err := opened.keep(unix.PidfdOpen(pid, 0))
	if err != nil {
		return false
	}
	socket, err := opened.keep(unix.PidfdGetfd(process, c.int(0), 0))
	if err != nil {
		return false
	}
	bound, _ := unix.Getsockname(socket)
	switch a := bound.(type) {
	case *unix.SockaddrInet4:
		c.network.ports.add(netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port)))
		return a.Port != 0
	case *unix.SockaddrInet6:
		c.network.ports.add(netip.AddrPortFrom(netip.AddrFrom16(a.Addr), uint16(a.Port)))
		return a.Port != 0
	case *unix.SockaddrUnix:
		if len(a.Name) > 1 && a.Name[0] == '@' {
			c.network.names[a.Name] = true
		}
		return true
	}
	return false
}

func (c *call) ownsAbstract(name string) bool {
	if c.network.names[name] {
		return true
	}
	// The table prints each zero byte as "@", and ends a line with inode and name.
	printed := " " + strings.ReplaceAll(name, "\x00", "@") + "\n"
	for line := range strings.Lines(c.host.readProc(c.inProc("net/unix"))) {
		if before, ok := strings.CutSuffix(line, printed); ok && c.network.ports.sockets[before[strings.LastIndexByte(before, ' ')+1:]] {
			c.network.names[name] = true
		}
	}
	return c.network.names[name]
}

func (c *call) ownsPort(to netip.AddrPort) bool {
	p := c.network.ports
	if p.has(to) {
		return true
	}
	if !isLocal(to.Addr()) {
		return false
	}
	tables := []string{"udp", "udp6"}
	if p.unlearned {
		// Reading one of these takes milliseconds.
		tables = append(tables, "tcp", "tcp6")
	}
	for _, table := range tables {
		for line := range strings.Lines(c.host.readProc(c.inProc("net/" + table))) {
			const local, state, inode, listening = 1, 3, 9, "0A"
			fields := strings.Fields(line)
			if len(fields) > inode && p.sockets[fields[inode]] && (table[0] == 'u' || fields[state] == listening) {
				p.add(parseTableAddress(fields[local]))
			}
		}
		if p.has(to) {
			return true
		}
	}
	return false
}

// parseTableAddress reads an address as /proc/net prints it: 32-bit words in
// the machine's byte order, and a port, in hexadecimal.
func parseTableAddress(text string) netip.AddrPort {
	words, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(words)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	host, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(host, uint16(port))
}
