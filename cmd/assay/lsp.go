package main

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/lsp"
	"github.com/assay-build/assay/internal/toolchain/golang"
)

func (a *app) lspCommand() *cobra.Command {
	var f requestFlags
	cmd := &cobra.Command{
		Use: "lsp", Short: "Serve run lenses and failures to an editor, on stdio", Args: cobra.NoArgs,
		Long: "Serve run lenses and failures to an editor, with the Language Server Protocol on stdio.\n\n" +
			"The flags, and those of `go test`, apply to every run that the editor starts.",
		Example: "  assay lsp\n  assay lsp -tags integration --env AWS_REGION",
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.command = commandName(cmd)
			if a.json {
				return event.Errorf(event.UsageInvalid, "assay lsp cannot be used with --json: its output is the protocol")
			}
			request, err := f.request(nil, a.testArgs)
			if err == nil {
				err = golang.CheckFlags(request.Flags)
			}
			if err != nil {
				return err
			}
			if !lsp.Serve(cmd.Context(), os.Stdin, a.stdout, lsp.Options{Request: request, Isolation: f.isolation, Version: version(), Log: a.stderr}) {
				a.exit = exitFailed
			}
			return nil
		},
	}
	// A lens selects its own tests, so the flags that select are left out.
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.bind(all)
	cmd.Flags().AddFlag(all.Lookup("env"))
	cmd.Flags().AddFlag(all.Lookup("sandbox"))
	f.bindGo(cmd.Flags(), true)
	cmd.Flags().Bool("stdio", true, "accepted because some editors always pass it")
	return cmd
}
