package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/workspace"
)

func (a *app) dbCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "db", Short: "Look after the databases that --keep-failed kept", Args: cobra.NoArgs, RunE: showHelp,
		Example: "  assay test --keep-failed\n  assay db list\n  assay db shell",
	}
	cmd.AddCommand(
		a.withDatabases(&cobra.Command{Use: "list", Short: "List the kept databases, newest first", Args: cobra.NoArgs}, a.listDatabases),
		a.withDatabases(&cobra.Command{
			Use: "shell [ID or TEST] [-- psql arguments]", Short: "Open psql on a kept database, by default the newest", Args: cobra.MaximumNArgs(1),
			Example: "  assay db shell\n  assay db shell TestSave -- -c 'table orders'",
		}, a.openShell),
		a.withDatabases(&cobra.Command{Use: "clean", Short: "Remove the kept databases and unused templates", Args: cobra.NoArgs}, a.cleanDatabases),
	)
	return cmd
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// databases are the kept databases, with the session whose tests they belong to.
type databases struct {
	*postgres.Provider
	session *pipeline.Session
}

func (a *app) withDatabases(cmd *cobra.Command, body func(*cobra.Command, databases, []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withSession(cmd, workspace.Auto, func(s *pipeline.Session) error {
			provider, err := s.Databases(cmd.Context())
			if err != nil {
				return err
			}
			return errors.Join(body(cmd, databases{provider, s}, args), provider.Close())
		})
	}
	return cmd
}

type keptDatabase struct {
	ID     string    `json:"id"`
	Test   string    `json:"test"`
	Time   time.Time `json:"time"`
	Server string    `json:"server,omitempty"`
}

func (a *app) listDatabases(_ *cobra.Command, provider databases, _ []string) error {
	kept, err := provider.Kept()
	if err != nil {
		return err
	}
	data := struct {
		Databases []keptDatabase `json:"databases"`
	}{[]keptDatabase{}}
	rows := [][]string{{"no database is kept: see --keep-failed"}}
	for i, k := range kept {
		data.Databases = append(data.Databases, keptDatabase{k.ID, k.Name, k.Time, k.Server})
		rows = append(rows[:i], []string{k.ID, k.Time.Local().Format(time.DateTime), k.Name, k.Server})
	}
	conclude(a, data, nil, func(text *report.Text) { text.Table(rows) })
	return nil
}

func (a *app) openShell(cmd *cobra.Command, provider databases, args []string) error {
	which, err := provider.find(cmd.Context(), append(args, "")[0])
	if err != nil {
		return err
	}
	err = provider.Shell(cmd.Context(), which, func(psql *exec.Cmd) error {
		if warning := provider.Unrestored(); warning != nil {
			report.NewText(a.stderr, a.view).Diagnostic(event.Diagnose(warning))
		}
		psql.Args = append(psql.Args, a.testArgs...)
		psql.Stdin, psql.Stdout, psql.Stderr = os.Stdin, a.stdout, a.stderr
		return psql.Run()
	})
	if _, ok := errors.AsType[*exec.ExitError](err); ok {
		a.exit = exitFailed // psql has said why.
		return nil
	}
	return err
}

// find turns a test, named as for `assay show`, into the name that its database is kept
// under. It returns any other text as it is.
func (d databases) find(ctx context.Context, which string) (string, error) {
	kept, err := d.Kept()
	if err != nil || which == "" || slices.ContainsFunc(kept, func(k postgres.Kept) bool { return k.ID == which || k.Name == which }) {
		return which, err
	}
	// The test may be gone by now, or its package broken, so the name alone counts too.
	entries, _, _ := d.session.List(ctx, pipeline.Request{Targets: []string{which}})
	var names []string
	for _, k := range kept {
		// Tests that shared a process have one database, under their package's or their file's id.
		isOwner := func(e pipeline.Entry) bool { return e.ID == k.Name || strings.HasPrefix(e.ID, k.Name+":") }
		if (strings.HasSuffix(k.Name, ":"+which) || slices.ContainsFunc(entries, isOwner)) && !slices.Contains(names, k.Name) {
			names = append(names, k.Name)
		}
	}
	if len(names) > 1 {
		return "", event.Errorf(event.UsageInvalid, "%s names several tests with a kept database: %s", which, event.Some(names)).
			WithHelp("give one of them, or an id from `assay db list`")
	}
	return append(names, which)[0], nil
}

func (a *app) cleanDatabases(cmd *cobra.Command, provider databases, _ []string) error {
	removed, err := provider.Clean(cmd.Context())
	if err != nil {
		return err
	}
	data := struct {
		Removed int `json:"removed"`
	}{removed}
	conclude(a, data, nil, func(text *report.Text) {
		text.Table([][]string{{"removed " + report.Plural(removed, "kept database")}})
	})
	return nil
}
