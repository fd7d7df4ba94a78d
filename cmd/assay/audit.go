package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
)

func (a *app) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit [target...]", Short: "Rerun cached results, and report any that no longer reproduce",
		Example: "  assay audit\n  assay audit --sample 10%",
	}
	share := 1.0
	cmd.Flags().Func("sample", "rerun only `N%` of them, chosen at random", func(text string) error {
		percent, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
		if share = percent / 100; err != nil || !(share > 0 && share <= 1) {
			return errors.New("want a percentage above 0 and up to 100, such as 10%")
		}
		return nil
	})
	a.inspector(cmd, func(s *pipeline.Session, request pipeline.Request) error {
		a.present(s, "", func(emit func(event.Event)) event.Summary { return s.Audit(cmd.Context(), request, share, emit) })
		return nil
	})
	cmd.Long = cmd.Short + ".\n\nSuch a result is evicted. The report tells a flaky test from one whose key lacks an input."
	return cmd
}
