// Package wire is the server that one test sees. It answers the start of
// PostgreSQL's protocol itself, has the real connection made, and then passes
// bytes both ways while it notes statements and errors.
package wire

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// Login is what a client asked for.
type Login struct {
	User, Database string
	// Created says that this endpoint saw the database being created.
	Created bool

	parameters  map[string]string
	minor       uint16
	askPassword func() (string, error)
}

// Password asks the client for its password. Call it at most once, and before
// Configure: the protocol's version is settled first, at 3.0.
func (l *Login) Password() (string, error) {
	l.minor = 0
	return l.askPassword()
}

// Configure returns a copy of config that starts the session as the client
// asked, but for the user and the database.
func (l *Login) Configure(config *pgconn.Config) *pgconn.Config {
	config = config.Copy()
	options := config.RuntimeParams["options"]
	maps.Copy(config.RuntimeParams, l.parameters)
	if own, ok := l.parameters["options"]; ok && options != "" {
		config.RuntimeParams["options"] = options + " " + own // The last one counts.
	}
	config.MinProtocolVersion, config.MaxProtocolVersion = "3.0", "3.0"
	if l.minor >= 2 {
		config.MaxProtocolVersion = "3.2"
	}
	return config
}

// Dialer makes the real connection for a login. Its context ends when the
// client gives up, or else with the session. A *pgconn.PgError
// reaches the client as it is.
type Dialer func(context.Context, Login) (*pgconn.PgConn, error)

// Endpoint serves the connections of one test.
type Endpoint struct {
	// Allows, if set before Serve, is asked about each piece of SQL. If it says no,
	// the session ends before the server has the whole message.
	Allows func(sql string) bool

	dial     Dialer
	ctx      context.Context
	stop     context.CancelFunc
	sessions sync.WaitGroup
	journal  journal
	gate     atomic.Pointer[Gate]

	mu sync.Mutex
	// backends is keyed by what a cancel request carries.
	backends map[string]*pgconn.PgConn
	open     map[*conversation]openSession
}

// New returns an endpoint that calls dial for each login.
func New(dial Dialer) *Endpoint {
	e := &Endpoint{dial: dial, backends: map[string]*pgconn.PgConn{}, open: map[*conversation]openSession{}}
	e.ctx, e.stop = context.WithCancel(context.Background())
	return e
}

// Serve handles one connection, and closes it.
func (e *Endpoint) Serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	if !e.admitsLogin() || !e.enter() {
		return
	}
	defer e.sessions.Done()
	defer context.AfterFunc(e.ctx, func() { _ = conn.Close() })()

	client, request, err := readRequest(conn)
	defer func() { _ = client.Close() }()
	switch {
	case errors.As(err, new(*pgconn.PgError)):
		e.refuse(client, err)
	case err != nil:
	case request.cancel != "":
		e.cancel(request.cancel)
	default:
		e.session(client, request)
	}
}

func (e *Endpoint) enter() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		return false
	}
	e.sessions.Add(1)
	return true
}

// Close ends every connection and says what happened on them.
func (e *Endpoint) Close() Log {
	e.mu.Lock()
	e.stop()
	e.mu.Unlock()
	e.sessions.Wait()
	return e.journal.log()
}

func (e *Endpoint) session(client net.Conn, request request) {
	ctx, leave := context.WithCancel(e.ctx)
	defer leave()
	silence := watch(client, leave)
	login := request.login
	login.Created = e.journal.created(login.Database)
	login.askPassword = func() (string, error) {
		silence()
		request.negotiate(client, 0)
		password, err := askPassword(client)
		if err != nil {
			leave()
		}
		return password, err
	}
	backend, err := e.dial(ctx, login)
	early := silence()
	if err != nil {
		e.refuse(client, err)
		return
	}
	defer func() { _ = backend.Conn().Close() }()
	defer context.AfterFunc(e.ctx, func() { _ = backend.Conn().Close() })()
	if err := backend.SyncConn(ctx); err != nil {
		e.journal.note(func(l *Log) { l.HungUp = true })
		return
	}
	server, err := backend.Hijack()
	if err != nil {
		return
	}
	key := cancelKey(server)
	e.mu.Lock()
	e.backends[key] = backend
	e.mu.Unlock()
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.backends, key)
	}()
	if request.greet(client, server) == nil {
		e.relay(client, server.Conn, early)
	}
}

// watch calls left if the client hangs up while it waits. The function that it
// returns ends the watch, and gives what the client sent meanwhile.
func watch(client net.Conn, left func()) func() []byte {
	read := make(chan []byte)
	go func() {
		first := make([]byte, 1)
		n, err := client.Read(first)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			left()
		}
		read <- first[:n]
	}()
	return sync.OnceValue(func() []byte {
		_ = client.SetReadDeadline(time.Unix(1, 0))
		defer func() { _ = client.SetReadDeadline(time.Time{}) }()
		return <-read
	})
}

// relay returns when the server hangs up. A client that has left is passed on
// as a half close, so that what it sent last is still carried out.
func (e *Endpoint) relay(client, server net.Conn, early []byte) {
	c := newConversation(&e.journal)
	c.allows, c.gate = e.Allows, &e.gate
	defer e.track(c, client)()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if len(early) > 0 {
			c.requests.feed(early)
			_, _ = server.Write(early)
		}
		if pass(server, client, &c.requests) {
			c.left.Store(true)
		}
		if half, ok := server.(interface{ CloseWrite() error }); !ok || half.CloseWrite() != nil {
			_ = server.Close()
		}
	}()
	if pass(client, server, &c.replies) && !c.left.Load() && e.ctx.Err() == nil {
		e.journal.note(func(l *Log) { l.HungUp, l.Vanished = true, l.Vanished || !c.dismissed.Load() })
	}
	_, _ = client.Close(), server.Close()
	<-sent
}

// pass notes bytes before it sends them, so that nothing can act on a message
// that the journal has yet to see. It reports whether the source ended first,
// or was stopped.
func pass(to io.Writer, from io.Reader, messages *framer) bool {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if messages.feed(buffer[:n]); messages.stopped {
			return true
		}
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return false
			}
		}
		if err != nil {
			return true
		}
	}
}

func (e *Endpoint) cancel(key string) {
	e.mu.Lock()
	backend := e.backends[key]
	e.mu.Unlock()
	if backend != nil {
		// The protocol has no answer to a cancel request, good or bad.
		_ = backend.CancelRequest(e.ctx)
	}
}

func (e *Endpoint) refuse(client net.Conn, err error) {
	r, ok := errors.AsType[*pgconn.PgError](err)
	if ok {
		e.journal.addError(r)
	} else {
		r = Refusal("08004", "assay: "+err.Error())
	}
	_ = send(client, &pgproto3.ErrorResponse{
		Severity: r.Severity, SeverityUnlocalized: r.SeverityUnlocalized, Code: r.Code,
		Message: r.Message, Detail: r.Detail, Hint: r.Hint, File: r.File, Line: r.Line, Routine: r.Routine,
	})
}

// Refusal is the error with which a server turns a connection down.
func Refusal(code, message string) *pgconn.PgError {
	return &pgconn.PgError{Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: code, Message: message}
}
