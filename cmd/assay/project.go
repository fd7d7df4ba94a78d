package main

import (
	"github.com/spf13/cobra"

	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/projects"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/workspace"
)

// toolCommand gives cmd the flags of a command that runs tools, and a body.
func (a *app) toolCommand(cmd *cobra.Command, f *requestFlags, body func(*pipeline.Session, pipeline.Request)) *cobra.Command {
	flags := cmd.Flags()
	flags.SortFlags, f.isolation = false, workspace.Auto
	flags.StringVar(&f.Tool, "tool", "", "use only the tool `T`, whatever is detected")
	flags.BoolVar(&f.NoCache, "no-cache", false, "run everything; results are still stored")
	flags.IntVarP(&f.Jobs, "jobs", "j", 0, "run `N` commands at once (default: one for each core)")
	f.bindSandbox(flags)
	cmd.RunE = func(cmd *cobra.Command, targets []string) error {
		request, err := f.request(targets, nil)
		if err != nil {
			return err
		}
		return a.withSession(cmd, f.isolation, func(s *pipeline.Session) error {
			body(s, request)
			return nil
		})
	}
	return cmd
}

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check [path]", Short: "Run the linters and type checkers, as one list of findings", Args: cobra.MaximumNArgs(1),
		Example: "  assay check\n  assay check web/src --tool tsc",
	}
	return a.toolCommand(cmd, &requestFlags{}, func(s *pipeline.Session, request pipeline.Request) {
		checked, diagnostics := s.Check(cmd.Context(), request)
		if a.json || len(checked.Tools) == 0 {
			conclude(a, checked, diagnostics, nil)
			return
		}
		a.exit = exitCode(diagnostics)
		report.NewText(a.stdout, a.view).Checked(checked, diagnostics)
	})
}

func (a *app) buildCommand() *cobra.Command {
	var f requestFlags
	cmd := &cobra.Command{
		Use: "build [name...]", Short: "Build the actions in assay.toml, or else the project with its own tool",
		Example: "  assay build\n  assay build fixture --check-determinism\n  assay build --tool cargo",
	}
	a.toolCommand(cmd, &f, func(s *pipeline.Session, request pipeline.Request) {
		built, diagnostics := s.Build(cmd.Context(), request)
		built.Artifacts = a.view.LocalizePaths(built.Artifacts)
		conclude(a, built, diagnostics, func(text *report.Text) { text.Built(built) })
	})
	cmd.Flags().BoolVar(&f.CheckDeterminism, "check-determinism", false, "build each action twice, and show what differs")
	bindRemote(cmd.Flags(), &f.Remote)
	return cmd
}

func (a *app) detectCommand() *cobra.Command {
	var request projects.Request
	cmd := &cobra.Command{
		Use: "detect [path]", Short: "Name each project's test runner, build tool and checkers", Args: cobra.MaximumNArgs(1),
		Example: "  assay detect\n  assay detect web --json",
		RunE: func(cmd *cobra.Command, paths []string) error {
			return a.withSession(cmd, workspace.Off, func(s *pipeline.Session) error {
				request.Targets = paths
				detected, err := projects.Detect(s.Workspace, request)
				if err == nil {
					detected = a.view.LocalizeDetected(detected)
					conclude(a, detected, nil, func(text *report.Text) { text.Detected(detected) })
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&request.Tool, "tool", "", "look only for the tool `T`, which then needs no evidence")
	return cmd
}
