package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/workspace"
)

// app is one invocation: what every command shares.
type app struct {
	stdout, stderr io.Writer
	start          time.Time
	// dir and json are the flags -C and --json.
	dir  string
	json bool
	// testArgs came after -- or -args.
	testArgs []string
	command  string
	// profile is the flag --profile.
	profile string
	// view says how to print paths. It knows the workspace once that is open.
	view report.Options
	exit int
}

func newApp(stdout, stderr io.Writer) *app {
	return &app{stdout: stdout, stderr: stderr, start: time.Now()}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "assay",
		Short: "Run only the tests that a change reaches, each in a sandbox",
		Long: "assay runs a repository's tests, each in its own sandbox, and caches every result\n" +
			"by the functions and files that the test really used.",
		Example: "  assay test\n  assay test --watch\n  assay why TestTotal\n  assay doctor",
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", "", "run as if in `DIR`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON envelope and nothing else")
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.AddCommand(a.testCommand(), a.listCommand(), a.checkCommand(), a.buildCommand(), a.detectCommand(), a.whyCommand(), a.showCommand(), a.doctorCommand(), a.auditCommand(), a.cacheCommand(), a.dbCommand(), a.lspCommand())
	root.AddCommand(a.initCommand(), a.mcpCommand(), a.execCommand(), a.debugCommand(), a.flakesCommand(), a.runnerCommand())
	a.addCompletions(root)
	return root
}

// execute returns the exit code.
func (a *app) execute(ctx context.Context, args []string) int {
	root := a.root()
	args, a.testArgs = normaliseTyped(root, args)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return a.exit
	}
	d := pipeline.Diagnose(err)
	if a.command == "" && d.Code == event.Internal {
		// The command line was refused, maybe before --json was reached.
		d, a.json = usageError(cmd, err), slices.Contains(args, "--json")
	}
	a.command = commandName(cmd)
	conclude(a, struct{}{}, []event.Diagnostic{d}, nil)
	return a.exit
}

func commandName(cmd *cobra.Command) string { return strings.TrimPrefix(cmd.CommandPath(), "assay ") }

// withSession runs a command's body in the workspace.
func (a *app) withSession(cmd *cobra.Command, isolation workspace.Isolation, body func(*pipeline.Session) error) error {
	a.command = commandName(cmd)
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if err != nil {
		return event.Errorf(event.UsageInvalid, "cannot find the current folder: %v", err)
	}
	s, err := pipeline.Open(cmp.Or(a.dir, here), isolation)
	if err != nil {
		return err
	}
	a.view.Root, a.view.Dir, a.view.RunDir = s.Workspace.Root, here, s.Workspace.Dir
	if a.dir != "" {
		a.view.RerunPrefix = []string{"assay", "-C", a.dir, "test"}
	}
	err = body(s)
	if failure := s.Close(); failure != nil {
		report.NewText(a.stderr, a.view).Diagnostic(event.Warnf(event.Internal, "%v", failure))
	}
	return err
}

// withRequest is withSession for a command that selects tests.
func (a *app) withRequest(cmd *cobra.Command, f *requestFlags, body func(*pipeline.Session, pipeline.Request) error) error {
	return a.withSession(cmd, f.isolation, func(s *pipeline.Session) error {
		for _, file := range f.timings {
			if err := f.Shard.AddTimings(workspace.Path(s.Workspace.Dir, file)); err != nil {
				return err
			}
		}
		return body(s, f.Request)
	})
}

// conclude prints a command's answer and sets the exit code. show prints data
// as text. Diagnostics that it does not print go to standard error.
func conclude[T any](a *app, data T, diagnostics []event.Diagnostic, show func(*report.Text)) {
	a.exit = max(a.exit, exitCode(diagnostics))
	if a.json {
		err := report.WriteJSON(a.stdout, report.Envelope[T]{
			Command: a.command, OK: a.exit == 0, DurationMS: time.Since(a.start).Milliseconds(),
			Data: data, Diagnostics: a.view.LocalizeDiagnostics(diagnostics),
		})
		if err != nil {
			a.exit = max(a.exit, exitBroken)
		}
		return
	}
	if show != nil {
		show(report.NewText(a.stdout, a.view))
	}
	problems := report.NewText(a.stderr, a.view)
	for _, d := range diagnostics {
		problems.Diagnostic(d)
	}
}

// The exit codes besides 0.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitBroken      = 3
	exitInterrupted = 130
)

func exitCode(diagnostics []event.Diagnostic) int {
	exit := 0
	for _, d := range event.Errors(diagnostics) {
		switch d.Code {
		case event.Interrupted:
			exit = exitInterrupted
		case event.ToolchainBroken, event.ToolMissing, event.SandboxBroken, event.RemoteFailed, event.ReportUnwritable, event.WatchBroken, event.StoreUnavailable, event.LockHeld, event.MachineLimit, event.Internal:
			exit = max(exit, exitBroken)
		case event.UsageInvalid, event.ConfigInvalid, event.NoModule, event.NoTool:
			exit = max(exit, exitUsage)
		default:
			if strings.HasPrefix(string(d.Code), "postgres.") && d.Code != event.MigrationFailed {
				exit = max(exit, exitBroken)
			}
			exit = max(exit, exitFailed)
		}
	}
	return exit
}
