package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func greet(connection net.Conn) {
	_, _ = io.WriteString(connection, "hello")
	_ = connection.Close()
}

func serveGreetings(l net.Listener) {
	for {
		connection, err := l.Accept()
		if err != nil {
			return
		}
		greet(connection)
	}
}

// hostServer listens outside the sandbox until the test ends.
func hostServer(t testing.TB, network, address string) string {
	l := must(net.Listen(network, address))
	t.Cleanup(func() { _ = l.Close() })
	go serveGreetings(l)
	return l.Addr().String()
}

func greeting(network, address string) string {
	connection, err := net.Dial(network, address)
	if err != nil {
		return "refused"
	}
	defer func() { _ = connection.Close() }()
	return string(must(io.ReadAll(connection)))
}

func init() {
	acts["dial"] = func(args []string) error {
		for ; len(args) > 0; args = args[2:] {
			fmt.Println(greeting(args[0], args[1]))
		}
		return nil
	}
	acts["bind and dial"] = func(args []string) error {
		_, _ = net.Listen(args[0], args[1])
		return acts["dial"](args)
	}
	acts["dial and leave"] = func(args []string) error {
		_, err := net.Dial(args[0], args[1])
		return err
	}
	acts["own"] = func(args []string) error {
		l := must(net.Listen(args[0], os.ExpandEnv(args[1])))
		go serveGreetings(l)
		address := l.Addr().String()
		if tcp, ok := l.Addr().(*net.TCPAddr); ok {
			address = fmt.Sprint("localhost:", tcp.Port)
		}
		return acts["dial"]([]string{args[0], address})
	}
	acts["own datagrams"] = func([]string) error {
		server := must(net.ListenPacket("udp4", "127.0.0.1:0"))
		client := must(net.Dial("udp4", server.LocalAddr().String()))
		must(client.Write([]byte("ping")))
		_, from, err := server.ReadFrom(make([]byte, 4))
		must(server.WriteTo([]byte("pong"), from))
		must(client.Read(make([]byte, 4)))
		return err
	}
	acts["send"] = func(args []string) error {
		to := netip.MustParseAddrPort(args[1])
		socket := must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
		address := &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
		if args[0] == "sendto" {
			_ = unix.Sendto(socket, []byte("x"), 0, address)
		} else {
			_ = unix.Sendmsg(socket, []byte("x"), nil, address, 0)
		}
		return nil
	}
}

func (f *fixture) dialed(o Outcome, want ...Dial) {
	f.Helper()
	if !slices.Equal(o.Dials, want) {
		f.Errorf("dials: %+v, want %+v", o.Dials, want)
	}
}

func TestHostServers(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		hidden := hiddenDir(f)
		for _, server := range [][2]string{
			{"tcp4", "127.0.0.1:0"}, {"unix", f.top + "/s"}, {"unix", "@" + hidden}, {"unix", hidden + "/s"},
		} {
			address := hostServer(f, server[0], server[1])
			c := f.act("dial", server[0], address)
			f.dialed(f.prints(c, "refused"), Dial{Address: address, Blocked: true})

			if c.Network = true; address != hidden+"/s" {
				f.dialed(f.prints(c, "hello"), Dial{Address: address})
			}
			c.Network, c.Reachable = f.box.Level() == Namespaces, []string{address}
			f.dialed(f.prints(c, "hello"))
		}
	})
}

func TestFailedBindDoesNotClaimAServer(t *testing.T) {
	f := newFixture(t, Observed)
	for _, server := range [][2]string{{"tcp4", "127.0.0.1:0"}, {"unix", f.top + "/s"}, {"unix", "@" + f.top}} {
		address := hostServer(t, server[0], server[1])
		f.dialed(f.prints(f.act("bind and dial", server[0], address), "refused"), Dial{Address: address, Blocked: true})
	}
}

func TestDatagramsAreJudged(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		server := must(net.ListenPacket("udp4", "127.0.0.1:0"))
		defer func() { _ = server.Close() }()
		for _, call := range []string{"sendto", "sendmsg"} {
			outcome, _ := f.run(f.act("send", call, server.LocalAddr().String()))
			f.dialed(outcome, Dial{Address: server.LocalAddr().String(), Blocked: true})
		}
	})
}

func TestOwnServers(t *testing.T) {
	atLevels(t, observingLevels, func(f *fixture) {
		for _, args := range [][]string{
			{"own", "tcp", "127.0.0.1:0"}, {"own", "unix", "$TMPDIR/s"}, {"own", "unix", "s"}, {"own", "unix", "@" + f.top},
			{"own datagrams"},
		} {
			outcome, out := f.run(f.act(args...))
			stream := args[0] == "own"
			if stream && out != "hello" || outcome.Listened != stream || len(outcome.Dials) == 0 ||
				slices.ContainsFunc(outcome.Dials, func(d Dial) bool { return !d.Own || d.Blocked }) {
				f.Errorf("%v: printed %q, listened %v, dials %+v", args, out, outcome.Listened, outcome.Dials)
			}
		}
	})
}

var database = Endpoint{Ports: []int{5432}, Sockets: []string{"/tmp/.s.PGSQL.5432", "/run/postgresql/.s.PGSQL.5432"}, Serve: greet}

func TestEndpoints(t *testing.T) {
	f := newFixture(t, Namespaces)
	var served atomic.Int32
	endpoints := []Endpoint{
		database,
		{Ports: []int{80}, Serve: func(c net.Conn) { served.Add(1); _ = c.Close() }},
	}
	c := f.act("dial", "tcp", "localhost:5432", "unix", "/tmp/.s.PGSQL.5432", "unix", "/run/postgresql/.s.PGSQL.5432")
	c.Endpoints = endpoints
	f.dialed(f.prints(c, "hello\nhello\nhello"))

	c = f.act("dial and leave", "tcp", "127.0.0.1:80")
	c.Endpoints = endpoints
	f.run(c)
	eventually(t, "the connection is served", func() bool { return served.Load() == 1 })

	c.Endpoints = []Endpoint{{Sockets: []string{f.path("s")}, Serve: greet}}
	if _, err := f.box.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), "private") {
		t.Errorf("a socket in the workspace: %v", err)
	}
	c.Endpoints, c.Network = endpoints, true
	_, withNetwork := f.box.Run(t.Context(), c)
	_, belowNamespaces := newFixture(t, None).box.Run(t.Context(), c)
	if withNetwork == nil || belowNamespaces == nil {
		t.Errorf("endpoints that cannot be opened: %v", errors.Join(withNetwork, belowNamespaces))
	}
}

func TestEndpointNames(t *testing.T) {
	f := newFixture(t, Namespaces)
	for _, standIns := range []bool{true, false} {
		// The second name must not find the first one's mounts.
		for _, name := range []string{"a.test", "b.test"} {
			c := f.act("dial", "tcp", name+":443")
			c.StandIns, c.Endpoints = standIns, []Endpoint{{Address: netip.MustParseAddr("127.1.2.3"), Names: []string{name}, Ports: []int{443}, Serve: greet}}
			f.dialed(f.prints(c, "hello"))
		}
	}
}

// BenchmarkRunWithEndpoint is BenchmarkRun with a database that nobody connects to.
func BenchmarkRunWithEndpoint(b *testing.B) {
	f := newFixture(b, Namespaces)
	c := f.command(must(exec.LookPath("true")))
	c.Endpoints = []Endpoint{database}
	for b.Loop() {
		f.run(c)
	}
}
