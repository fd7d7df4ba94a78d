// Package lsp is `assay lsp`: a language server that puts a run lens above each
// test and shows failures as diagnostics. It shows what the store has recorded,
// whichever process recorded it, and leaves every run to the pipeline. While
// idle it holds no lock, no scratch folder and no process.
package lsp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"sync"
	"sync/atomic"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/workspace"
)

// Options holds the flags of every run, and what the server says of itself.
type Options struct {
	Request   pipeline.Request
	Isolation workspace.Isolation
	Version   string
	// Log takes what cannot be told to the client.
	Log io.Writer
}

type phase int

const (
	starting phase = iota
	serving
	shutDown
)

type server struct {
	Options
	log *log.Logger
	// abrupt says that the client asked to exit before it asked to shut down.
	abrupt atomic.Bool
	// changed wakes the publisher.
	changed chan struct{}
	// active counts the runs that have something to clean up.
	active sync.WaitGroup

	mu    sync.Mutex
	phase phase
	state
	runs map[jsonrpc2.ID]*run
	// refreshes says that the client can be asked to fetch lenses again, and
	// staleLenses that it should be.
	refreshes, staleLenses bool
}

// Serve answers one client until it says exit, in closes or ctx ends. It reports
// false for an exit that no shutdown preceded. When it returns, no run is active.
func Serve(ctx context.Context, in io.Reader, out io.Writer, o Options) (orderly bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &server{
		Options: o, log: log.New(o.Log, "assay lsp: ", 0), changed: make(chan struct{}, 1),
		state: newState(), runs: map[jsonrpc2.ID]*run{},
	}
	conn := jsonrpc2.NewConn(ctx, jsonrpc2.NewBufferedStream(stream{in, out}, jsonrpc2.VSCodeObjectCodec{}), s, jsonrpc2.SetLogger(s.log))
	go s.publish(ctx, conn)
	go followStore(ctx, s.reloadAll)
	<-conn.DisconnectNotify()
	s.stopRuns()
	return !s.abrupt.Load()
}

// stream leaves closing to the process's end: a read of stdin cannot be interrupted.
type stream struct {
	io.Reader
	io.Writer
}

func (stream) Close() error { return nil }

// Handle takes messages in order. Only a run is answered later.
func (s *server) Handle(ctx context.Context, conn *jsonrpc2.Conn, req *jsonrpc2.Request) {
	c := call{ctx, conn, req, s.log}
	s.mu.Lock()
	phase := s.phase
	s.mu.Unlock()
	switch {
	case req.Method == "exit":
		s.abrupt.Store(phase != shutDown)
		_ = conn.Close() // It fails only if it is closed already.
	case req.Method == "initialize" && phase == starting:
		with(c, func(p initializeParams) { s.initialize(c, p) })
	case phase == starting:
		c.refuse(codeNotInitialized, "the server has not been initialized")
	case phase == shutDown || req.Method == "initialize":
		c.refuse(jsonrpc2.CodeInvalidRequest, req.Method+" is not valid now")
	default:
		s.dispatch(c)
	}
}

func (s *server) dispatch(c call) {
	switch c.Method {
	case "initialized":
		s.rescan()
	case "shutdown":
		s.stopRuns()
		reply(c, json.RawMessage("null"))
	case "textDocument/didOpen":
		with(c, s.didOpen)
	case "textDocument/didChange":
		with(c, s.didChange)
	case "textDocument/didSave":
		with(c, s.didSave)
	case "textDocument/didClose":
		with(c, s.didClose)
	case "workspace/didChangeWorkspaceFolders":
		with(c, s.didChangeFolders)
	case "textDocument/codeLens":
		with(c, func(p documentParams) { reply(c, s.lenses(p.TextDocument.URI)) })
	case "textDocument/codeAction":
		with(c, func(p documentParams) { reply(c, s.actions(p.TextDocument.URI, p.Range.Start.Line+1)) })
	case "workspace/executeCommand":
		with(c, func(p command) { s.execute(c, p) })
	case "$/cancelRequest":
		with(c, func(p struct{ ID jsonrpc2.ID }) { s.cancelRun(p.ID) })
	default:
		c.refuse(jsonrpc2.CodeMethodNotFound, c.Method+" is not supported")
	}
}

func (s *server) initialize(c call, p initializeParams) {
	if len(p.WorkspaceFolders) == 0 {
		p.WorkspaceFolders = []folder{{p.RootURI}}
	}
	s.mu.Lock()
	s.phase, s.refreshes = serving, p.Capabilities.Workspace.CodeLens.RefreshSupport
	for _, f := range p.WorkspaceFolders {
		s.addFolder(f.URI)
	}
	s.mu.Unlock()
	reply(c, struct {
		Capabilities json.RawMessage   `json:"capabilities"`
		ServerInfo   map[string]string `json:"serverInfo"`
	}{json.RawMessage(capabilities), map[string]string{"name": "assay", "version": s.Version}})
}

// call is a request or a notification. Answers that cannot be written are
// dropped: the client has gone, which the reader finds out.
type call struct {
	ctx  context.Context //nolint:containedctx // It is the connection's.
	conn *jsonrpc2.Conn
	*jsonrpc2.Request
	log *log.Logger
}

// with decodes a call's parameters for its handler.
func with[P any](c call, handle func(P)) {
	var params P
	if c.Params != nil {
		if err := json.Unmarshal(*c.Params, &params); err != nil {
			message := fmt.Sprintf("invalid parameters for %s: %v", c.Method, err)
			c.log.Print(message)
			c.refuse(jsonrpc2.CodeInvalidParams, message)
			return
		}
	}
	handle(params)
}

func reply[R any](c call, result R) {
	if !c.Notif {
		_ = c.conn.Reply(c.ctx, c.ID, result)
	}
}

func (c call) refuse(code int64, message string) {
	if !c.Notif {
		_ = c.conn.ReplyWithError(c.ctx, c.ID, &jsonrpc2.Error{Code: code, Message: message})
	}
}

func (c call) show(level severity, message string) {
	_ = c.conn.Notify(c.ctx, "window/showMessage", messageParams{level, "assay: " + printable(message)})
}
