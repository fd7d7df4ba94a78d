// Package tui is the screen of `assay test --interactive`. The model turns keys
// into requests and events into rows; the driver hands the requests to the
// pipeline and to watch. Nothing here decides what has changed or must run.
package tui

import (
	"context"
	"errors"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/watch"
)

// Options says what the screen lists and how it starts.
type Options struct {
	// Request is the selection, and the flags of every run.
	Request pipeline.Request
	// Report says how to spell paths and rerun commands.
	Report report.Options
	// Watch starts with watch on. Changes to the Ignored paths are not saves.
	Watch   bool
	Ignored []string
}

// Run shows the screen on the process's terminal until the user quits or ctx
// ends. When it returns, no run is active and the terminal is as it was.
func Run(ctx context.Context, s *pipeline.Session, o Options) error {
	work, stop := context.WithCancel(ctx)
	d := &driver{Options: o, ctx: work, session: s, mail: &mailbox{filled: make(chan struct{}, 1)}}
	m := newModel(o, d.controls(), palette{colour: os.Getenv("NO_COLOR") == ""})
	// The terminal's own 16 colours suit any theme, and need no query to detect.
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithoutSignalHandler(), tea.WithColorProfile(colorprofile.ANSI)).Run()
	if ctx.Err() != nil {
		err = nil
	}
	stop()
	return errors.Join(m.fatal, err, d.close())
}

// controls is what the model can ask for. Only receive and withOutput block.
type controls struct {
	// list, run and stop each end the listing or run that was asked for before.
	list, stop func()
	run        func(pipeline.Request)
	watch      func(on bool)
	receive    func() batch
	withOutput func(event.Test) event.Test
}

// slot does one job at a time. Its methods are for one goroutine.
type slot struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// replace cancels the current job, and starts another once that has returned.
func (s *slot) replace(ctx context.Context, job func(context.Context)) {
	s.stop()
	before, done := s.done, make(chan struct{})
	ctx, s.cancel = context.WithCancel(ctx)
	s.done = done
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		if ctx.Err() == nil {
			job(ctx)
		}
	}()
}

func (s *slot) stop() {
	if s.cancel != nil {
		s.cancel()
	}
}

// driver carries the model's requests out.
type driver struct {
	Options
	ctx     context.Context //nolint:containedctx // A driver lasts for one call.
	session *pipeline.Session
	// sibling is watch's session. With its own, watch need not restart, and so
	// rerun every failure, around each run that the user asks for.
	sibling *pipeline.Session
	slots   [lanes]slot
	mail    *mailbox
}

func (d *driver) controls() controls {
	return controls{
		list: func() { d.slots[asked].replace(d.ctx, d.list) },
		stop: d.slots[asked].stop,
		run: func(request pipeline.Request) {
			d.slots[asked].replace(d.ctx, func(ctx context.Context) { d.run(ctx, request) })
		},
		watch: func(on bool) {
			if d.slots[watched].stop(); on {
				d.slots[watched].replace(d.ctx, d.watch)
			}
		},
		receive:    func() batch { return d.mail.take(d.ctx.Done()) },
		withOutput: func(test event.Test) event.Test { return history.WithOutput(d.session.Workspace, test) },
	}
}

func (d *driver) list(ctx context.Context) {
	request := d.Request
	request.Verbose, request.Cases = false, true // Output is read when a report is opened.
	entries, diagnostics, err := d.session.List(ctx, request)
	if ctx.Err() == nil {
		d.mail.post(listed{entries, diagnostics, err})
	}
}

// run lists afterwards, to show the tests that were added or removed meanwhile.
func (d *driver) run(ctx context.Context, request pipeline.Request) {
	start := time.Now()
	d.mail.post(began{})
	summary := d.session.Test(ctx, request, func(e event.Event) { d.mail.post(stepped{asked, e}) })
	if ctx.Err() != nil {
		d.mail.post(abandoned{asked})
		return
	}
	d.mail.post(answered{asked, summary, time.Since(start)})
	d.list(ctx)
}

func (d *driver) watch(ctx context.Context) {
	var err error
	if d.sibling == nil {
		d.sibling, err = d.session.Sibling()
	}
	if err == nil {
		err = watch.Run(ctx, d.sibling, d.Request, append(d.session.Workspace.OwnFolders(), d.Ignored...), watch.Listener{
			Event:     func(e event.Event) { d.mail.post(stepped{watched, e}) },
			Cancelled: func() { d.mail.post(abandoned{watched}) },
			Answer:    func(summary event.Summary, elapsed time.Duration) { d.mail.post(answered{watched, summary, elapsed}) },
		})
	}
	if err != nil && ctx.Err() == nil {
		d.mail.post(unwatched{err})
	}
}

// close waits for the jobs, whose context must have ended.
func (d *driver) close() error {
	for _, s := range d.slots {
		if s.done != nil {
			<-s.done
		}
	}
	if d.sibling == nil {
		return nil
	}
	return d.sibling.Close()
}
