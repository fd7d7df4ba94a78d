package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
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
		if i := firstUsageError(summary.Diagnostics); first && i >= 0 {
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

func firstUsageError(diagnostics []event.Diagnostic) int {
	for i, d := range diagnostics {
		if d.Code == event.UsageInvalid || d.Code == event.NoModule {
			return i
		}
	}
	return -1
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
			paths = append(paths, absolute(dir, name))
		}
	}
	return paths
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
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
