package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/upkeep"
	"github.com/assay-build/assay/internal/workspace"
)

func (a *app) cacheCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cache", Short: "Look after the store", Args: cobra.NoArgs, RunE: showHelp,
		Example: "  assay cache stats\n  ASSAY_CACHE_MAX_SIZE=500M assay cache gc",
	}
	cmd.AddCommand(
		a.upkeep("stats", "Say what the store holds", upkeep.Measure),
		a.upkeep("gc", "Drop what was least recently used, down to ASSAY_CACHE_MAX_SIZE", upkeep.Collect),
		a.upkeep("verify", "Check every record and blob, and drop what is damaged", upkeep.Verify),
		a.upkeep("clean", "Drop every result and kept binary", upkeep.Clean),
	)
	return cmd
}

func (a *app) upkeep(name, short string, job upkeep.Job) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return a.withSession(cmd, workspace.Off, func(s *pipeline.Session) error {
			usage, err := s.Upkeep(job)
			if err != nil {
				return err
			}
			notices := s.Workspace.TakeDamage()
			usage.Damaged += len(notices)
			rows := [][]string{
				{"store", fmt.Sprintf("%s (format %d)", usage.Dir, usage.Format)},
				{"holds", fmt.Sprintf("%s, %s, %s", report.Plural(usage.Actions, "action"), report.Plural(usage.Blobs, "blob"), report.Plural(usage.Programs, "kept program"))},
				{"size", megabytes(usage.Bytes) + " of " + megabytes(usage.MaxBytes)},
			}
			if job != upkeep.Measure {
				rows = append(rows, []string{"freed", megabytes(usage.Freed)})
			}
			if job == upkeep.Verify || usage.Damaged > 0 {
				rows = append(rows, []string{"damaged", fmt.Sprint(usage.Damaged)})
			}
			conclude(a, usage, notices, func(text *report.Text) { text.Table(rows) })
			return nil
		})
	}}
}

func megabytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
