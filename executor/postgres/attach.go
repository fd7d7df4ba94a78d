package postgres

import (
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/server"
	"github.com/assay-build/assay/sandbox"
)

const (
	host         = "127.0.0.1"
	standardPort = 5432
	// password is for clients that insist on one. It opens nothing.
	password = "postgres"
)

// Attach makes the database reachable from a command that will run at level,
// and whose Args, Env and Network are already set. A command with a network of
// its own gets endpoints there, on port 5432 and at the usual Unix sockets. Any
// other gets a free port of the host, which is served until End.
//
// It sets DATABASE_URL, TEST_DATABASE_URL, PGHOST, PGPORT, PGUSER, PGPASSWORD,
// PGDATABASE and PGSSLMODE where Env does not, and replaces {database_url},
// {database_host} and {database_port} in Env and Args. The port varies, so form
// a cache key from the command as it was before. No slice is changed in place.
func (l *Lease) Attach(command *sandbox.Command, level sandbox.Level) error {
	options := l.provider.options
	port := standardPort
	if level == sandbox.Namespaces && !command.Network {
		command.Endpoints = append(slices.Clip(command.Endpoints), l.inside(options.Ports))
	} else {
		address, err := l.listen()
		if err != nil {
			return problem.Coded(err)
		}
		port = address.Port
		command.Reachable = append(slices.Clip(command.Reachable), address.String())
	}

	number := strconv.Itoa(port)
	// Some suites append parameters with an ampersand, so there is a query.
	address := (&url.URL{
		Scheme: "postgres", User: url.UserPassword(server.Superuser, password),
		Host: net.JoinHostPort(host, number), Path: "/" + options.Database, RawQuery: "sslmode=disable",
	}).String()
	command.Args, command.Env = slices.Clone(command.Args), slices.Clone(command.Env)
	for _, texts := range [][]string{command.Args, command.Env} {
		for i, text := range texts {
			if strings.Contains(text, "{database_") {
				texts[i] = strings.NewReplacer("{database_url}", address, "{database_host}", host, "{database_port}", number).Replace(text)
			}
		}
	}
	for _, variable := range []string{
		"DATABASE_URL=" + address, "TEST_DATABASE_URL=" + address, "PGHOST=" + host, "PGPORT=" + number,
		"PGUSER=" + server.Superuser, "PGPASSWORD=" + password, "PGDATABASE=" + options.Database, "PGSSLMODE=disable",
	} {
		name := variable[:strings.IndexByte(variable, '=')+1]
		if !slices.ContainsFunc(command.Env, func(set string) bool { return strings.HasPrefix(set, name) }) {
			command.Env = append(command.Env, variable)
		}
	}
	return nil
}

func (l *Lease) inside(extraPorts []int) sandbox.Endpoint {
	ports := append([]int{standardPort}, extraPorts...)
	slices.Sort(ports)
	endpoint := sandbox.Endpoint{Ports: slices.Compact(ports), Serve: l.endpoint.Serve}
	for _, port := range endpoint.Ports {
		socket := "/.s.PGSQL." + strconv.Itoa(port)
		endpoint.Sockets = append(endpoint.Sockets, "/tmp"+socket, "/run/postgresql"+socket)
	}
	return endpoint
}

func (l *Lease) listen() (*net.TCPAddr, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return nil, errors.New("the lease has ended")
	}
	if l.listener == nil {
		listener, err := net.Listen("tcp4", host+":0")
		if err != nil {
			return nil, err
		}
		l.listener = listener
		go l.accept(listener)
	}
	return l.listener.Addr().(*net.TCPAddr), nil
}

func (l *Lease) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Descriptors have run out. The client waits in the backlog.
			time.Sleep(10 * time.Millisecond)
		default:
			go l.endpoint.Serve(conn)
		}
	}
}
