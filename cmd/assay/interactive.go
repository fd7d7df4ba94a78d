package main

import (
	"context"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
)

func (a *app) interactive(_ context.Context, _ *pipeline.Session, _ pipeline.Request, _ bool) error {
	return event.Errorf(event.UsageInvalid, "--interactive needs a terminal").WithHelp("for scripts, use --json")
}
