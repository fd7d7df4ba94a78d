package main

import (
	"context"
	"os"

	"golang.org/x/term"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/tui"
)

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
