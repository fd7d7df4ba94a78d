package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/projects"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/starter"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

func (a *app) initCommand() *cobra.Command {
	var ci string
	cmd := &cobra.Command{
		Use: "init", Short: "Write a short assay.toml from what is detected, and a workflow for CI", Args: cobra.NoArgs,
		Long:    "Write a short, commented assay.toml at the workspace's root, from the projects and\nmigrations there. With --ci, write a workflow too. It never replaces a file.",
		Example: "  assay init\n  assay init --ci github\n  assay -C ~/src/shop init",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("ci") && ci != "github" {
				return event.Errorf(event.UsageInvalid, "assay writes no workflow for %q", ci).WithHelp("use --ci github; docs/ci.md has the steps for any other system")
			}
			return a.withSession(cmd, workspace.Off, func(s *pipeline.Session) error {
				done, err := initialize(cmd.Context(), s.Workspace, ci != "")
				if err == nil {
					a.showInitialized(done)
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&ci, "ci", "", "also write a workflow for `SYSTEM`, which is github")
	return cmd
}

// initialized names the files that init wrote, and what it set.
type initialized struct {
	File     string `json:"file,omitempty"`
	Workflow string `json:"workflow,omitempty"`
	starter.Choices
}

// initialize checks all that it can before it writes. With a workflow to write, an assay.toml may be there already.
func initialize(ctx context.Context, w *workspace.Workspace, withWorkflow bool) (done initialized, _ error) {
	file := filepath.Join(w.Root, config.Name)
	taken := starter.Vacant(file)
	if withWorkflow {
		done.Workflow = starter.WorkflowPath(w.Root)
		if err := starter.Vacant(done.Workflow); err != nil {
			return done, err
		}
	} else if taken != nil {
		return done, taken
	}
	// A workspace with no known tool can still declare actions.
	detected, err := projects.Detect(w, projects.Request{Targets: []string{w.Root}})
	if err != nil && pipeline.Diagnose(err).Code != event.NoTool {
		return done, err
	}
	if taken == nil {
		done.File = file
		done.Choices, err = starter.Write(w.Root, detected.Projects, func(migrations string) error { return tryMigrations(ctx, w, migrations) })
		if err != nil {
			return done, err
		}
	}
	if !withWorkflow {
		return done, nil
	}
	settings, err := config.Load(w.Root)
	if err != nil {
		return done, err
	}
	return done, starter.WriteWorkflow(w.Root, detected.Projects, settings, version())
}

// tryMigrations builds the template that the first run will use. With no migrations, it only looks for PostgreSQL.
func tryMigrations(ctx context.Context, w *workspace.Workspace, migrations string) error {
	pool := servers.Open(ctx, w, config.Config{Postgres: config.Postgres{Migrations: migrations}}, sandbox.None, 1, nil)
	err := pool.Missing()
	if err == nil && migrations != "" {
		err = pool.Postgres.Prepare(ctx)
	}
	return errors.Join(err, pool.Close())
}

func (a *app) showInitialized(done initialized) {
	var rows [][]string
	for _, file := range []*string{&done.File, &done.Workflow} {
		if *file != "" {
			*file = a.view.LocalizePaths([]string{*file})[0]
			rows = append(rows, []string{"wrote", *file})
		}
	}
	for _, row := range [][]string{
		{"migrations", done.Migrations}, {"address in", strings.Join(done.Variables, " ")}, {"emptied", strings.Join(done.Emptied, " ")},
		{"ports", strings.Trim(fmt.Sprint(done.Ports), "[]")}, {"left out", done.LeftOut},
	} {
		if row[1] != "" {
			rows = append(rows, row)
		}
	}
	conclude(a, done, nil, func(text *report.Text) { text.Table(rows) })
}
