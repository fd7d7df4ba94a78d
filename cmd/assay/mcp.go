package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/mcp"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/internal/workspace"
)

func (a *app) mcpCommand() *cobra.Command {
	var f requestFlags
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve test, check, build, detect and why to a coding agent, on stdio", Args: cobra.NoArgs,
		Long: "Serve test, check, build, detect and why to a coding agent, with the Model Context Protocol on stdio.\n\n" +
			"The flags, and those of `go test`, apply to every call.",
		Example: "  assay mcp\n  assay -C ~/src/shop mcp -tags integration --env AWS_REGION",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.json {
				return event.Errorf(event.UsageInvalid, "assay mcp cannot be used with --json: its output is the protocol")
			}
			request, err := f.request(nil, a.testArgs)
			if err == nil {
				err = golang.CheckFlags(request.Flags)
			}
			options := mcp.Options{
				Request: request, RerunFlags: f.rerunFlags(), Isolation: f.isolation, Version: version(),
				Refused: func(diagnostics []event.Diagnostic) bool { return exitCode(diagnostics) > exitFailed },
			}
			if err == nil {
				// A wrong -C is told now. Each call opens a session of its own.
				err = a.withSession(cmd, workspace.Off, func(s *pipeline.Session) error {
					options.Dir = s.Workspace.Dir
					return nil
				})
			}
			if err != nil {
				return err
			}
			return mcp.Serve(cmd.Context(), os.Stdin, os.Stdout, options)
		},
	}
	// A call selects its own tests, so the flags that select are left out.
	f.isolation = workspace.Auto
	f.bindSandbox(cmd.Flags())
	f.bindGo(cmd.Flags(), true)
	return cmd
}
