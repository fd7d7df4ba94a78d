package sandbox

import (
	"encoding/binary"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// dialLimit bounds the dials listed for each combination of Own and Blocked.
const dialLimit = 16

// userDatabases are the sockets through which the C library looks up users.
// They count as part of the machine, like /etc/passwd.
var userDatabases = []string{"/run/nscd", "/var/run/nscd", "/run/nslcd", "/run/systemd/userdb", "/var/lib/sss/pipes"}

// network is what a tree has done with sockets so far.
type network struct {
	// isolated says that the tree has a network of its own.
	isolated bool
	// given holds the endpoints and reachable addresses, as they are written in a Dial.
	given map[string]bool
	// names holds the Unix sockets that the tree bound.
	names map[string]bool
	ports ports

	dials    []Dial
	listened bool
}

func newNetwork(j *job) *network {
	n := &network{isolated: j.Isolated && !j.Network, given: map[string]bool{}, names: map[string]bool{}}
	n.ports = ports{sockets: map[string]bool{}, bound: map[uint16][]netip.Addr{}}
	for _, e := range j.Endpoints {
		for _, port := range e.Ports {
			for _, host := range e.addresses() {
				n.given[netip.AddrPortFrom(host, uint16(port)).String()] = true
			}
		}
		for _, socket := range e.Sockets {
			n.given[socket] = true
		}
	}
	for _, socket := range j.ReachableSockets {
		n.given[socket] = true
		if resolved, err := filepath.EvalSymlinks(socket); err == nil {
			n.given[resolved] = true
		}
	}
	if !n.isolated {
		for _, address := range j.ReachableAddresses {
			n.given[address.String()] = true
		}
	}
	return n
}

func (n *network) list(d Dial) {
	alike := 0
	for _, listed := range n.dials {
		if listed == d {
			return
		}
		if listed.Own == d.Own && listed.Blocked == d.Blocked {
			alike++
		}
	}
	if alike < dialLimit {
		n.dials = append(n.dials, d)
	}
}

// address is a socket address of a family that leads to servers. At most one
// field is set.
type address struct {
	internet netip.AddrPort
	path     string
	// abstract starts with "@".
	abstract string
}

func (c *call) address(pointer, size uint64) (a address) {
	data, ok := c.read(pointer, int(min(uint32(size), unix.SizeofSockaddrAny)))
	if !ok || len(data) <= 2 {
		return a
	}
	switch family := binary.NativeEndian.Uint16(data); {
	case family == unix.AF_UNIX && data[2] == 0:
		a.abstract = "@" + string(data[3:])
	case family == unix.AF_UNIX:
		a.path = unix.ByteSliceToString(data[2:])
	case family == unix.AF_INET && len(data) >= 8:
		a.internet = netip.AddrPortFrom(netip.AddrFrom4([4]byte(data[4:])), binary.BigEndian.Uint16(data[2:]))
	case family == unix.AF_INET6 && len(data) >= 24:
		a.internet = netip.AddrPortFrom(netip.AddrFrom16([16]byte(data[8:])).Unmap(), binary.BigEndian.Uint16(data[2:]))
	}
	return a
}

func (c *call) bind() {
	a := c.address(c.args[1], c.args[2])
	if a.path == "" {
		c.claimSocket()
		return
	}
	t := c.resolve(name{base: unix.AT_FDCWD, text: a.path, keepLink: true})
	if t.exists() {
		c.use(t, Stat)
		return
	}
	c.write(t)
	if t.reached() {
		c.network.names[t.path] = true
	}
}

func (c *call) listen() {
	c.network.listened = true
	c.claimSocket()
	if !c.learnPort() {
		c.network.ports.unlearned = true
	}
}

// send looks at the addresses in an array of the kernel's struct mmsghdr, which
// starts with a struct msghdr.
func (c *call) send(count int) {
	const messageSize, messageLimit = 64, 1024
	for i := range min(uint64(uint32(count)), messageLimit) {
		header, ok := c.read(c.args[1]+i*messageSize, 12)
		if !ok {
			return
		}
		c.dial(binary.NativeEndian.Uint64(header), uint64(binary.NativeEndian.Uint32(header[8:])))
	}
}

func (c *call) dial(pointer, size uint64) {
	switch a := c.address(pointer, size); {
	case a.internet.IsValid():
		c.dialInternet(a.internet)
	case a.abstract != "" && !c.network.given[a.abstract]:
		c.judge(a.abstract, c.ownsAbstract(a.abstract), c.network.isolated)
	case a.path != "":
		c.dialPath(a.path)
	}
}

// judge lists a dial, and refuses it if it is neither the tree's own nor
// allowed. One that is contained cannot get out, so the kernel may answer it.
func (c *call) judge(address string, own, contained bool) {
	d := Dial{Address: address, Own: own, Blocked: !own && (contained || !c.job.Network)}
	c.network.list(d)
	if d.Blocked && !contained {
		c.refusal = unix.ECONNREFUSED
	}
}

func (c *call) dialInternet(to netip.AddrPort) {
	// Sending gives a datagram socket a port, to which an answer may be sent.
	c.claimSocket()
	host := to.Addr()
	if host.IsUnspecified() {
		// The kernel takes it to mean this machine.
		if host = loopbacks[1]; to.Addr().Is4() {
			host = loopbacks[0]
		}
		to = netip.AddrPortFrom(host, to.Port())
	}
	if c.network.given[to.String()] || host.IsLoopback() && to.Port() == 0 {
		return
	}
	own := c.ownsPort(to)
	if !own && !c.job.Network && slices.Contains(loopbacks[:], host) && c.isDetour(to) {
		if !c.network.isolated {
			c.refusal = unix.ECONNREFUSED
		}
		return
	}
	c.judge(to.String(), own, c.network.isolated)
}

// isDetour recognises dials that are a side effect of the name "localhost":
// Go's resolver ranks its addresses by connecting to port 53, and a client
// tries both loopback addresses to find a server that is at one.
func (c *call) isDetour(to netip.AddrPort) bool {
	const domainPort = 53
	for _, host := range loopbacks {
		if other := netip.AddrPortFrom(host, to.Port()); c.network.given[other.String()] || c.network.ports.has(other) {
			return true
		}
	}
	return to.Port() == domainPort
}

func (c *call) dialPath(text string) {
	t := c.resolve(name{base: unix.AT_FDCWD, text: text})
	wanted := path.Join(t.path, t.rest)
	if t.path == "" || c.network.given[wanted] ||
		slices.ContainsFunc(userDatabases, func(folder string) bool { return within(wanted, folder) }) {
		return
	}
	private := c.layout.zoneOf(wanted).kind.private()
	c.note(t, Stat)
	switch {
	case t.is(unix.S_IFSOCK):
		c.judge(wanted, private || c.network.names[wanted], false)
	case c.network.names[wanted]:
		c.judge(wanted, true, false)
	case private && c.job.Isolated && c.host.has(wanted):
		c.judge(wanted, false, true)
	case !private && c.job.Network && !strings.HasPrefix(wanted, "/dev/"):
		c.judge(wanted, false, false)
	}
}
