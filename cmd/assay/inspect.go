package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/workspace"
)

// testList is the data of list, show and why.
type testList[T event.Test | event.Explanation | event.Flake] struct {
	Tests []T `json:"tests"`
}

// inspector gives cmd the flags that select and key tests, and a body.
func (a *app) inspector(cmd *cobra.Command, body func(*pipeline.Session, pipeline.Request) error) *cobra.Command {
	var f testFlags
	f.bind(cmd.Flags())
	if cmd.Name() == "why" {
		// So that a test command can be asked about as it was typed.
		run := pflag.NewFlagSet("", pflag.ContinueOnError)
		f.bindRun(run, new(string))
		run.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
		cmd.Flags().AddFlagSet(run)
	}
	if cmd.Name() == "why" || cmd.Name() == "list" {
		bindRemote(cmd.Flags(), &f.Remote)
	}
	f.bindGo(cmd.Flags(), true)
	cmd.Long = cmd.Short + ".\n\nIt takes the targets and the `go test` flags that `assay test` takes, and builds and runs nothing."
	cmd.RunE = func(cmd *cobra.Command, targets []string) error {
		if _, err := f.request(targets, a.testArgs); err != nil {
			return err
		}
		a.view.RerunFlags = f.rerunFlags()
		return a.withRequest(cmd, &f.requestFlags, body)
	}
	return cmd
}

// lister is inspector for a command that lists the selected tests. show prints them as text.
func (a *app) lister(cmd *cobra.Command, withOutput bool, show func(*report.Text, []pipeline.Entry)) *cobra.Command {
	return a.inspector(cmd, func(s *pipeline.Session, request pipeline.Request) error {
		request.Verbose = withOutput
		entries, diagnostics, err := s.List(cmd.Context(), request)
		if err != nil {
			return err
		}
		list := testList[event.Test]{Tests: []event.Test{}}
		for _, entry := range entries {
			list.Tests = append(list.Tests, a.view.Localize([]event.Test{entry.Test}, entry.Seed)...)
		}
		conclude(a, list, diagnostics, func(text *report.Text) { show(text, entries) })
		return nil
	})
}

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list [target...]", Short: "List the selected tests, each with its last result",
		Example: "  assay list\n  assay list ./cart --failed",
	}
	return a.lister(cmd, false, func(text *report.Text, entries []pipeline.Entry) {
		tests := make([]event.Test, len(entries))
		for i, entry := range entries {
			tests[i] = entry.Test
		}
		text.List(tests)
	})
}

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show TEST", Short: "Print a test's last full report and output", Args: cobra.MinimumNArgs(1),
		Example: "  assay show ./cart:TestTotal\n  assay show cart/cart_test.go:12",
	}
	return a.lister(cmd, true, func(text *report.Text, entries []pipeline.Entry) {
		for _, entry := range entries {
			text.Show(entry.Test, entry.Seed)
		}
	})
}

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "why TEST", Short: "Say why a test ran, and why it will run or is cached", Args: cobra.MinimumNArgs(1),
		Example: "  assay why ./cart:TestTotal\n  assay why TestTotal -race",
	}
	return a.inspector(cmd, func(s *pipeline.Session, request pipeline.Request) error {
		explanations, diagnostics, err := s.Why(cmd.Context(), request)
		if err != nil {
			return err
		}
		conclude(a, testList[event.Explanation]{append([]event.Explanation{}, explanations...)}, diagnostics, func(text *report.Text) {
			for _, e := range explanations {
				text.Why(e)
			}
		})
		return nil
	})
}

func (a *app) flakesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "flakes [target...]", Short: "List the tests that have both passed and failed on the same inputs",
		Example: "  assay flakes\n  assay flakes ./store --json",
	}
	return a.inspector(cmd, func(s *pipeline.Session, request pipeline.Request) error {
		flakes, diagnostics, err := s.Flakes(cmd.Context(), request)
		if err != nil {
			return err
		}
		rows := [][]string{{"no test is known to be flaky"}}
		for i, f := range flakes {
			note := "cached again"
			if f.PassesOwed > 0 {
				note = fmt.Sprintf("cached again after %d more passes", f.PassesOwed)
			}
			if f.Quarantined {
				note = "quarantined, " + note
			}
			rows = append(rows[:i], []string{f.ID, fmt.Sprintf("%d failed, %d passed", f.Failures, f.Passes), note})
		}
		conclude(a, testList[event.Flake]{flakes}, diagnostics, func(text *report.Text) { text.Table(rows) })
		return nil
	})
}

func (a *app) doctorCommand() *cobra.Command {
	var request pipeline.Request
	cmd := &cobra.Command{
		Use: "doctor", Short: "Say what this machine offers, and how to mend what is missing", Args: cobra.NoArgs,
		Example: "  assay doctor\n  assay doctor --json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withSession(cmd, workspace.Auto, func(s *pipeline.Session) error {
				checks := s.Doctor(cmd.Context(), request.Remote)
				if slices.ContainsFunc(checks, func(c event.Check) bool { return c.Severity == event.Error }) {
					a.exit = exitBroken
				}
				data := struct {
					Checks []event.Check `json:"checks"`
				}{checks}
				conclude(a, data, nil, func(text *report.Text) { text.Doctor(checks) })
				return nil
			})
		},
	}
	bindRemote(cmd.Flags(), &request.Remote)
	return cmd
}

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
