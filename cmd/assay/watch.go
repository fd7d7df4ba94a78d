package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/tui"
	"github.com/assay-build/assay/internal/watch"
)

// watch ends with ctrl-c, or when nothing reads its output.
func (a *app) watch(ctx context.Context, s *pipeline.Session, request pipeline.Request, junit string) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		awaitHangUp(os.Stdout)
		stop()
	}()
	text := report.NewText(a.stdout, a.view)
	listener := watch.Listener{Event: text.Event, Cancelled: text.Abandon}
	if a.json {
		listener.Event = func(event.Event) {}
	}
	var fatal error
	first := true
	listener.Answer = func(summary event.Summary, elapsed time.Duration) {
		misused := func(d event.Diagnostic) bool { return d.Code == event.UsageInvalid || d.Code == event.NoModule }
		if i := slices.IndexFunc(summary.Diagnostics, misused); first && i >= 0 {
			text.Abandon()
			fatal = summary.Diagnostics[i] // No save can mend the command line.
			stop()
			return
		}
		first, a.start, a.exit = false, time.Now().Add(-elapsed), 0
		if summary = a.judge(s, summary, junit); a.json {
			a.printJSON(summary)
		} else {
			text.Answer(summary, elapsed)
		}
	}
	err := watch.Run(watching, s, request, outputs(s.Workspace.Dir, request, junit), listener)
	if a.exit = 0; ctx.Err() != nil {
		a.exit = exitInterrupted
	}
	return errors.Join(err, fatal)
}

// outputs lists the files that the watch itself writes.
func outputs(dir string, request pipeline.Request, junit string) []string {
	names := []string{junit}
	for _, flag := range request.Flags {
		if flag.Name == "coverprofile" {
			names = append(names, flag.Value)
		}
	}
	for _, link := range []string{"/proc/self/fd/1", "/proc/self/fd/2"} {
		target, _ := os.Readlink(link) // Where there is no /proc, repeated answers are dropped instead.
		names = append(names, target)
	}
	var paths []string
	for _, name := range names {
		if name != "" {
			paths = append(paths, gocmd.Absolute(dir, name))
		}
	}
	return paths
}

// awaitHangUp returns once the other end of a pipe or terminal is closed. For
// any other file it never does.
func awaitHangUp(file *os.File) {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(file.Fd())}}, -1)
		if n > 0 {
			return
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			select {}
		}
	}
}

// interactive ends with ctrl-c, and so with the exit code that watch has.
func (a *app) interactive(ctx context.Context, s *pipeline.Session, request pipeline.Request, watch bool) error {
	const help = "for scripts, use --json without --interactive"
	if a.json {
		return event.Errorf(event.UsageInvalid, "--interactive cannot be used with --json").WithHelp(help)
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) || os.Getenv("TERM") == "dumb" {
		return event.Errorf(event.UsageInvalid, "--interactive needs a terminal").WithHelp(help)
	}
	err := tui.Run(ctx, s, tui.Options{Request: request, Report: a.view, Watch: watch, Ignored: outputs(s.Workspace.Dir, request, "")})
	if err == nil {
		a.exit = exitInterrupted
	}
	return err
}
