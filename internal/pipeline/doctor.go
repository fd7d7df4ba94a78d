package pipeline

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/sandbox"
)

// Doctor says what the machine and the workspace offer, and how to mend what
// they lack.
func (s *Session) Doctor(ctx context.Context) []event.Check {
	dir, _ := StoreDir() // The store's own check reports an error.
	checks := []event.Check{s.checkGo(ctx), s.checkSandbox(), s.checkPostgres(ctx), s.checkStore(), s.checkWorkspace()}
	return append(checks, machine.Checks(machine.Scratch(), dir)...)
}

func fine(name, format string, args ...any) event.Check {
	return event.Check{Name: name, Severity: event.Info, Message: fmt.Sprintf(format, args...)}
}

func lacking(name string, d event.Diagnostic) event.Check {
	d = explain(d)
	return event.Check{Name: name, Severity: d.Severity, Message: d.Message, Help: d.Help}
}

func (s *Session) checkGo(ctx context.Context) event.Check {
	description, err := s.toolchain.Describe(ctx, s.Dir)
	if err != nil {
		return lacking("go", Diagnose(err))
	}
	return fine("go", "%s", description)
}

func (s *Session) checkSandbox() event.Check {
	box, err := s.sandbox()
	if err != nil {
		return lacking("sandbox", Diagnose(err))
	}
	switch box.Level() {
	case sandbox.Namespaces:
		return fine("sandbox", "namespaces: tests are isolated, and their reads are observed")
	case sandbox.Observed:
		return lacking("sandbox", event.Warnf(event.SandboxWeaker, "observed: reads are seen, but tests share this machine's files and ports").WithHelp(box.Reason()))
	}
	return lacking("sandbox", event.Warnf(event.SandboxWeaker, "none: reads are not seen, so results are keyed by whole packages and files").WithHelp(box.Reason()))
}

func (s *Session) checkPostgres(ctx context.Context) event.Check {
	provider, err := s.Databases(ctx)
	identity := ""
	if err == nil {
		if err = provider.Available(); err == nil {
			identity, err = provider.Identity(ctx)
		}
		err = errors.Join(err, provider.Close())
	}
	if err != nil {
		d := Diagnose(err)
		d.Severity = event.Warning // Only tests that connect need it.
		return lacking("postgres", d)
	}
	server, _, _ := strings.Cut(identity, ", template")
	return fine("postgres", "%s", server)
}

func (s *Session) checkStore() event.Check {
	err := s.storeError
	if err == nil {
		err = s.store.Update(func(*store.Tx) {})
	}
	if err != nil {
		return lacking("cache", storeWarning(err))
	}
	return fine("cache", "%s (format %d)", s.store.Dir(), store.Format)
}

func (s *Session) checkWorkspace() event.Check {
	settings, err := config.Load(s.Root)
	if err != nil {
		d := Diagnose(err)
		d.Message = fmt.Sprintf("%s:%d: %s", filepath.Join(s.Root, d.File), d.Line, d.Message)
		return lacking("workspace", d)
	}
	return fine("workspace", "%s, with %d rules in %s", s.Root, len(settings.Test.Rules), config.Name)
}
