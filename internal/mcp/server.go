// Package mcp serves assay to coding agents with the Model Context Protocol. Each
// tool answers with the envelope of its command's --json, failures first and cut to
// a size that a model can read. Calls share only the store, and may overlap.
package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/workspace"
)

// Options apply to every call.
type Options struct {
	// Dir is the absolute folder that arguments and answers spell paths from.
	Dir string
	// Request is what each call's arguments add to, and RerunFlags spells it.
	Request    pipeline.Request
	RerunFlags []string
	Isolation  workspace.Isolation
	Version    string
	// Refused tells a call that could not be carried out from one that found failures.
	Refused func([]event.Diagnostic) bool
}

// Serve returns when in or ctx ends, and every call has cleaned up.
func Serve(ctx context.Context, in io.ReadCloser, out io.WriteCloser, options Options) error {
	s := &server{Options: options, ended: ctx, sdk: sdk.NewServer(&sdk.Implementation{Name: "assay", Version: options.Version}, &sdk.ServerOptions{
		Instructions: "assay checks, builds and tests this repository, and caches each result by what it really read. " +
			"After an edit, call test with no arguments: only the tests that the edit reaches are executed.",
	})}
	s.addTools()
	return s.sdk.Run(ctx, &sdk.IOTransport{Reader: in, Writer: out})
}

type server struct {
	Options
	sdk   *sdk.Server
	ended context.Context //nolint:containedctx // The SDK waits for calls at the end, and does not cancel them.
}

// call is one use of a tool, in a session of its own.
type call struct {
	session *pipeline.Session
	request pipeline.Request
	view    report.Options
	origin  *sdk.CallToolRequest
}

// answer is a command's whole result. Paths in data are as the client spells them.
type answer[T any] struct {
	data        T
	diagnostics []event.Diagnostic
	// failed is for a failure that no diagnostic tells of.
	failed bool
}

// add registers a tool. run does the work, and fit cuts its data to size.
func add[In interface{ folder() string }, T any](s *server, tool *sdk.Tool, run func(context.Context, *call, In) (answer[T], error), fit func(*page, *T)) {
	sdk.AddTool(s.sdk, tool, func(ctx context.Context, origin *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.ended, cancel)()
		start := time.Now()
		reject := func(err error) (*sdk.CallToolResult, any, error) {
			diagnostics := fill([]event.Diagnostic{pipeline.Diagnose(err)}, func(*page) {})
			return result(report.Envelope[struct{}]{Command: tool.Name, DurationMS: time.Since(start).Milliseconds(), Diagnostics: diagnostics}, s.Refused(diagnostics))
		}
		c, err := s.open(in.folder(), origin)
		if err != nil {
			return reject(err)
		}
		a, err := run(ctx, c, in)
		if failure := c.session.Close(); failure != nil {
			a.diagnostics = append(a.diagnostics, event.Warnf(event.Internal, "%v", failure))
		}
		if err != nil {
			return reject(err)
		}
		// The verdict is the whole result's, whatever is left out.
		ok, refused := !a.failed && !slices.ContainsFunc(a.diagnostics, event.Diagnostic.IsError), s.Refused(a.diagnostics)
		diagnostics := fill(c.view.LocalizeDiagnostics(a.diagnostics), func(p *page) { fit(p, &a.data) })
		return result(report.Envelope[T]{
			Command: tool.Name, OK: ok, DurationMS: time.Since(start).Milliseconds(), Data: a.data, Diagnostics: diagnostics,
		}, refused)
	})
}

func (s *server) open(folder string, origin *sdk.CallToolRequest) (*call, error) {
	session, err := pipeline.Open(workspace.Path(s.Dir, cmp.Or(folder, ".")), s.Isolation)
	if err != nil {
		return nil, err
	}
	c := &call{session: session, request: s.Request, origin: origin}
	c.view = report.Options{Root: session.Workspace.Root, Dir: s.Dir, RunDir: session.Workspace.Dir, RerunFlags: s.RerunFlags}
	if folder != "" {
		c.view.RerunPrefix = []string{"assay", "-C", folder, "test"}
	}
	return c, nil
}

// result has the form of the SDK's handlers. It gives the envelope as text too,
// for clients that read nothing else.
func result[T any](envelope report.Envelope[T], refused bool) (*sdk.CallToolResult, any, error) {
	var line bytes.Buffer
	if err := report.WriteJSON(&line, envelope); err != nil {
		return nil, nil, err
	}
	text := bytes.TrimSpace(line.Bytes())
	return &sdk.CallToolResult{
		Content: []sdk.Content{&sdk.TextContent{Text: string(text)}}, StructuredContent: json.RawMessage(text), IsError: refused,
	}, nil, nil
}

// progress tells a client that asked for it how many tests have finished.
func (c *call) progress(ctx context.Context) func(event.Event) {
	const pause = 250 * time.Millisecond
	var last time.Time
	note := sdk.ProgressNotificationParams{ProgressToken: c.origin.Params.GetProgressToken()}
	return func(e event.Event) {
		switch e := e.(type) {
		case event.Planned:
			note.Total = float64(e.Total)
		case event.Counted:
			note.Total += float64(e.More)
		case event.Finished:
			if note.Progress++; note.ProgressToken != nil && time.Since(last) >= pause {
				last = time.Now()
				_ = c.origin.Session.NotifyProgress(ctx, new(note)) // A client that has gone cancels the call.
			}
		}
	}
}
