package pipeline

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// Doctor says what the machine, the workspace and its cluster offer, and how to mend what they lack.
func (s *Session) Doctor(ctx context.Context, remote []config.Override) (checks []event.Check) {
	for _, planner := range s.toolchains.Planners {
		if description, err := planner.Describe(ctx, s.Workspace.Dir); err != nil {
			checks = append(checks, Diagnose(err).Check(planner.Tool))
		} else {
			checks = append(checks, event.Fine(planner.Tool, "%s", description))
		}
	}
	dir, _ := workspace.StoreDir() // The store's own check reports an error.
	checks = append(checks, s.checkSandbox(), s.checkPostgres(ctx), s.checkStore(), s.checkWorkspace())
	return slices.Concat(checks, machine.Checks(machine.Scratch(), dir), s.checkCluster(ctx, remote))
}

func (s *Session) checkCluster(ctx context.Context, overrides []config.Override) []event.Check {
	file, _ := config.Load(s.Workspace.Root) // The workspace's check reports an error.
	c, err := s.openCluster(ctx, file.Remote, overrides, func(...event.Diagnostic) {})
	if err != nil {
		return []event.Check{Diagnose(err).Check("remote")}
	} else if c == nil {
		return nil
	}
	defer c.Close()
	return c.Doctor(ctx)
}

func (s *Session) checkSandbox() event.Check {
	box, err := s.Workspace.Sandbox()
	if err != nil {
		return Diagnose(err).Check("sandbox")
	}
	switch box.Level() {
	case sandbox.Namespaces:
		return event.Fine("sandbox", "namespaces: tests are isolated, and their reads are observed")
	case sandbox.Observed:
		return event.Warnf(event.SandboxWeaker, "observed: reads are seen, but tests share this machine's files and ports").WithHelp(box.Reason()).Check("sandbox")
	}
	return event.Warnf(event.SandboxWeaker, "none: reads are not seen, so results are keyed by whole packages and files").WithHelp(box.Reason()).Check("sandbox")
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
		return d.Check("postgres")
	}
	server, _, _ := strings.Cut(identity, ", template")
	return event.Fine("postgres", "%s", server)
}

func (s *Session) checkStore() event.Check {
	err := s.Workspace.StoreError
	if err == nil {
		err = s.Workspace.Store.Update(func(*store.Tx) {})
	}
	if err != nil {
		return workspace.StoreWarning(err).Check("cache")
	}
	return event.Fine("cache", "%s (format %d)", s.Workspace.Store.Dir(), store.Format)
}

func (s *Session) checkWorkspace() event.Check {
	settings, err := config.Load(s.Workspace.Root)
	if err != nil {
		d := Diagnose(err)
		d.Message = fmt.Sprintf("%s:%d: %s", filepath.Join(s.Workspace.Root, d.File), d.Line, d.Message)
		return d.Check("workspace")
	}
	return event.Fine("workspace", "%s, with %d rules in %s", s.Workspace.Root, len(settings.Test.Rules), config.Name)
}
