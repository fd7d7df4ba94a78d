package sandbox

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var loopbacks = [2]netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

func (e Endpoint) addresses() []netip.Addr {
	if e.Address.IsValid() {
		return []netip.Addr{e.Address}
	}
	return loopbacks[:]
}

func lacksIPv6(err error) bool {
	return errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EADDRNOTAVAIL)
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// listener is one socket of an endpoint. The caller hears nothing of it until
// something connects.
type listener struct {
	endpoint note
	socket   int
}

// openEndpoints listens in the calling thread's namespaces.
func openEndpoints(endpoints []Endpoint, l *layout, opened *descriptors) (listeners []listener, err error) {
	for i, e := range endpoints {
		listen := func(family int, address unix.Sockaddr) error {
			socket, err := opened.keep(unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0))
			if err == nil {
				err = unix.Bind(socket, address)
			}
			if err == nil {
				err = unix.Listen(socket, unix.SOMAXCONN)
			}
			if err == nil {
				listeners = append(listeners, listener{note(i), socket})
			}
			return err
		}
		for _, port := range e.Ports {
			for _, host := range e.addresses() {
				var err error
				if host.Is4() {
					err = listen(unix.AF_INET, &unix.SockaddrInet4{Port: port, Addr: host.As4()})
				} else if err = listen(unix.AF_INET6, &unix.SockaddrInet6{Port: port, Addr: host.As16()}); lacksIPv6(err) {
					continue
				}
				if err != nil {
					return nil, fmt.Errorf("cannot open an endpoint at port %d: %w", port, err)
				}
			}
		}
		for _, path := range e.Sockets {
			if !l.zoneOf(path).kind.private() {
				return nil, fmt.Errorf("cannot open an endpoint at %s: it is not in a private folder", path)
			}
			err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), listen(unix.AF_UNIX, &unix.SockaddrUnix{Name: path}))
			if err == nil {
				err = os.Chmod(path, 0o777)
			}
			if err != nil {
				return nil, fmt.Errorf("cannot open an endpoint at %s: %w", path, err)
			}
		}
	}
	return listeners, nil
}

// handOver passes the waiting connections to the caller.
func (l listener) handOver() error {
	for {
		connection, _, err := unix.Accept4(l.socket, unix.SOCK_CLOEXEC)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return nil
		case errors.Is(err, unix.ECONNABORTED), errors.Is(err, unix.EINTR):
			continue
		case err == nil:
			err = errors.Join(sendNote(notesDescriptor, l.endpoint, connection), unix.Close(connection))
		}
		if err != nil {
			return fmt.Errorf("cannot pass on a connection to an endpoint: %w", err)
		}
	}
}
