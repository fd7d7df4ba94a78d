// Package tui is the screen of `assay test --interactive`. The model turns keys
// into requests and events into rows; the driver hands the requests to the
// pipeline and to watch. Nothing here decides what has changed or must run.
package tui

import (
	"context"
	"errors"
	"os"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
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
	d := newDriver(work, s, o)
	m := newModel(o, d.controls(), palette{colour: os.Getenv("NO_COLOR") == ""})
	// The terminal's own 16 colours suit any theme, and need no query to detect.
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithoutSignalHandler(), tea.WithColorProfile(colorprofile.ANSI)).Run()
	if ctx.Err() != nil {
		err = nil
	}
	stop()
	return errors.Join(m.fatal, err, d.close())
}
