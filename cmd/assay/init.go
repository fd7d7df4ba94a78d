package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/projects"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/starter"
	"github.com/assay-build/assay/internal/workspace"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Write a short assay.toml from what is detected", Args: cobra.NoArgs,
		Long:    "Write a short, commented assay.toml at the workspace's root, from the projects and\nmigrations there. It never replaces a file.",
		Example: "  assay init\n  assay -C ~/src/shop init",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withSession(cmd, workspace.Off, func(s *pipeline.Session) error {
				if err := starter.Vacant(s.Workspace.Root); err != nil {
					return err
				}
				// A workspace with no known tool can still declare actions.
				detected, err := projects.Detect(s.Workspace, projects.Request{Targets: []string{s.Workspace.Root}})
				if err != nil && pipeline.Diagnose(err).Code != event.NoTool {
					return err
				}
				migrations, err := starter.Write(s.Workspace.Root, detected.Projects)
				if err != nil {
					return err
				}
				data := struct {
					File string `json:"file"`
					// Migrations is as the file has it.
					Migrations string `json:"migrations,omitempty"`
				}{a.view.LocalizePaths([]string{filepath.Join(s.Workspace.Root, config.Name)})[0], migrations}
				rows := [][]string{{"wrote", data.File}}
				if migrations != "" {
					rows = append(rows, []string{"migrations", migrations})
				}
				conclude(a, data, nil, func(text *report.Text) { text.Table(rows) })
				return nil
			})
		},
	}
}
