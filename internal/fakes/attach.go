package fakes

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/sandbox"
)

// address is the world's in a process's own network. It leaves the ports of localhost to the process.
var address = netip.AddrFrom4([4]byte{127, 65, 83, 1})

var proxyVariables = []string{"HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"}

// Replaces reports whether the user's value of a variable would only lead a process away from its fakes.
func Replaces(variable string) bool {
	return slices.Contains(slices.Concat(trustVariables, proxyVariables, []string{"SSL_CERT_DIR", "NO_PROXY", "no_proxy"}), variable)
}

// Attach lets a command that will run at level reach the world, and returns the port
// for mail. With a network of its own the hosts resolve to the world. Without one they
// are reached through a proxy, unless the command is allowed the real network.
func (w *World) Attach(command *sandbox.Command, level sandbox.Level) (mailPort int, err error) {
	hosts := w.Hosts()
	if command.Network {
		hosts, w.unserved = nil, "a test with network = true reaches the real hosts, and has no fakes: remove that from its rule in "+config.Name
	}
	if hosts != nil {
		authority, err := w.Authority()
		if err != nil {
			return 0, err
		}
		authority.attach(command)
	}
	if level == sandbox.Namespaces && !command.Network {
		w.attachInside(command, hosts)
		return w.Mail.Port, nil
	}

	control, err := w.listen(command, "control", w.serveControl)
	if err != nil {
		return 0, err
	}
	setVariables(command, true, control.String(), "ASSAY_CONTROL")
	if len(w.Fakes) > 0 && hosts != nil {
		proxy, err := w.listen(command, "proxy", w.serveWeb)
		if err != nil {
			return 0, err
		}
		setVariables(command, true, "http://"+proxy.String(), proxyVariables...)
		setVariables(command, true, "localhost,127.0.0.1,::1", "NO_PROXY", "no_proxy")
		setVariables(command, true, "1", "NODE_USE_ENV_PROXY")
	}
	if w.Mail.Port == 0 {
		return 0, nil
	}
	mail, err := w.listen(command, "mail", w.serveMail)
	return int(mail.Port()), err
}

func (w *World) attachInside(command *sandbox.Command, hosts []string) {
	setVariables(command, true, netip.AddrPortFrom(address, config.ControlPort).String(), "ASSAY_CONTROL")
	endpoints := []sandbox.Endpoint{{Address: address, Names: hosts, Ports: []int{config.ControlPort}, Serve: w.serveControl}}
	if len(w.Fakes) > 0 {
		endpoints = append(endpoints, sandbox.Endpoint{Address: address, Ports: w.Ports(), Serve: w.serveWeb})
	}
	if w.Mail.Port != 0 {
		endpoints = append(endpoints, sandbox.Endpoint{Ports: []int{w.Mail.Port}, Serve: w.serveMail})
	}
	if w.Mail.Host != "" {
		endpoints = append(endpoints, sandbox.Endpoint{Address: address, Ports: []int{w.Mail.Port}, Serve: w.serveMail})
	}
	command.Endpoints = slices.Concat(command.Endpoints, endpoints)
}

// listen serves a free port of the host, which is the same for every command.
func (w *World) listen(command *sandbox.Command, role string, serve func(net.Conn)) (netip.AddrPort, error) {
	if w.listeners[role] == nil {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return netip.AddrPort{}, err
		} else if w.listeners == nil {
			w.listeners = map[string]net.Listener{}
		}
		w.listeners[role] = listener
		go accept(listener, serve)
	}
	port := w.listeners[role].Addr().(*net.TCPAddr).Port
	command.Reachable = append(slices.Clip(command.Reachable), "127.0.0.1:"+strconv.Itoa(port))
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port)), nil
}

func accept(listener net.Listener, serve func(net.Conn)) {
	for {
		if conn, err := listener.Accept(); errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // Descriptors have run out.
		} else {
			go serve(conn)
		}
	}
}

// setVariables gives some names one value. Unless it is to replace, it keeps what the command has.
func setVariables(command *sandbox.Command, replace bool, value string, names ...string) {
	command.Env = slices.Clone(command.Env)
	for _, name := range names {
		if i := slices.IndexFunc(command.Env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") }); i < 0 {
			command.Env = append(command.Env, name+"="+value)
		} else if replace {
			command.Env[i] = name + "=" + value
		}
	}
}

// queue is a listener for connections that have already been accepted. It ends with its world.
type queue struct {
	conns chan net.Conn
	done  <-chan struct{}
}

// handOver gives a connection to the server behind a queue, which it starts if need be.
func (w *World) handOver(conn net.Conn, to **queue, serve func(net.Listener) error) {
	w.mu.Lock()
	if *to == nil {
		*to = &queue{make(chan net.Conn), w.ctx.Done()}
		go func() { _ = serve(*to) }() // It ends with the queue.
	}
	w.mu.Unlock()
	select {
	case (*to).conns <- conn:
	case <-w.ctx.Done():
	}
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.done:
		return nil, net.ErrClosed
	}
}

func (q *queue) Close() error { return nil }

func (q *queue) Addr() net.Addr { return &net.TCPAddr{IP: address.AsSlice()} }
