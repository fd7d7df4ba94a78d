package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/lsp"
	"github.com/assay-build/assay/internal/mcp"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/internal/workspace"
)

// server gives cmd the flags that apply to every run of a protocol's server, and a body.
// The client selects its own tests, so the flags that select are left out.
func (a *app) server(cmd *cobra.Command, serve func(*requestFlags) error) *cobra.Command {
	f := &requestFlags{isolation: workspace.Auto}
	f.bindSandbox(cmd.Flags())
	f.bindGo(cmd.Flags(), true)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if a.command = commandName(cmd); a.json {
			return event.Errorf(event.UsageInvalid, "assay %s cannot be used with --json: its output is the protocol", a.command)
		}
		request, err := f.request(nil, a.testArgs)
		if err == nil {
			err = golang.CheckFlags(request.Flags)
		}
		if err != nil {
			return err
		}
		return serve(f)
	}
	return cmd
}

func (a *app) lspCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "lsp", Short: "Serve run lenses and failures to an editor, on stdio", Args: cobra.NoArgs,
		Long: "Serve run lenses and failures to an editor, with the Language Server Protocol on stdio.\n\n" +
			"The flags, and those of `go test`, apply to every run that the editor starts.",
		Example: "  assay lsp\n  assay lsp -tags integration --env AWS_REGION",
	}
	cmd.Flags().Bool("stdio", true, "accepted because some editors always pass it")
	return a.server(cmd, func(f *requestFlags) error {
		if !lsp.Serve(cmd.Context(), os.Stdin, a.stdout, lsp.Options{Request: f.Request, Isolation: f.isolation, Version: version(), Log: a.stderr}) {
			a.exit = exitFailed
		}
		return nil
	})
}

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve test, check, build, detect and why to a coding agent, on stdio", Args: cobra.NoArgs,
		Long: "Serve test, check, build, detect and why to a coding agent, with the Model Context Protocol on stdio.\n\n" +
			"The flags, and those of `go test`, apply to every call.",
		Example: "  assay mcp\n  assay -C ~/src/shop mcp -tags integration --env AWS_REGION",
	}
	return a.server(cmd, func(f *requestFlags) error {
		options := mcp.Options{
			Request: f.Request, RerunFlags: f.rerunFlags(), Isolation: f.isolation, Version: version(),
			Refused: func(diagnostics []event.Diagnostic) bool { return exitCode(diagnostics) > exitFailed },
		}
		// A wrong -C is told now. Each call opens a session of its own.
		err := a.withSession(cmd, workspace.Off, func(s *pipeline.Session) error {
			options.Dir = s.Workspace.Dir
			return nil
		})
		if err != nil {
			return err
		}
		return mcp.Serve(cmd.Context(), os.Stdin, os.Stdout, options)
	})
}
