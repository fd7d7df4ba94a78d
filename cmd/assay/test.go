package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/report/timeline"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
)

// testFlags are the flags of `assay test`.
type testFlags struct {
	requestFlags
	junit                      string
	watch, interactive, goJSON bool
	// handed holds the flags that leave the run to `go test`.
	handed []toolchain.Flag
}

func (a *app) testCommand() *cobra.Command {
	var f testFlags
	cmd := &cobra.Command{
		Use:   "test [target...] [-- test arguments]",
		Short: "Run the selected tests, reusing every result that still holds",
		Long: "Run the selected tests, reusing every result that still holds.\n\n" +
			"A target is a folder, a package pattern, a file, file:line or a test id. With none,\n" +
			"every test at and below the current folder is selected. The flags of `go test` work\n" +
			"as typed, with one dash or two.",
		Example: "  assay test\n  assay test ./cart/... -race\n  assay test cart/cart_test.go:12\n  assay test --failed\n  assay test --write -- -update",
		RunE: func(cmd *cobra.Command, targets []string) error {
			if _, err := f.request(targets, a.testArgs); err != nil {
				return err
			}
			f.takeUserFlags(a.json)
			if f.watch && f.Write {
				return event.Errorf(event.UsageInvalid, "--watch cannot be used with --write: each write would start another run")
			}
			if f.interactive && f.junit != "" {
				return event.Errorf(event.UsageInvalid, "--junit cannot be used with --interactive")
			}
			if a.profile != "" && (f.watch || f.interactive) {
				return event.Errorf(event.UsageInvalid, "--profile follows one run, and cannot be used with --watch or --interactive")
			}
			if f.goJSON && (f.watch || f.interactive || a.json) {
				return event.Errorf(event.UsageInvalid, "-json, the stream of `go test`, cannot be used with --json, --watch or --interactive")
			}
			a.view.RerunFlags, a.view.Verbose, f.LiveIfAlone = f.rerunFlags(), f.Verbose, f.Verbose && !a.json
			return a.withRequest(cmd, &f.requestFlags, func(s *pipeline.Session, request pipeline.Request) error {
				switch ctx := cmd.Context(); {
				case f.handed != nil:
					return a.handOver(cmd, s, &f)
				case f.interactive:
					return a.interactive(ctx, s, request, f.watch)
				case f.watch:
					return a.watch(ctx, s, request, f.junit)
				case f.goJSON:
					a.stream(ctx, s, request, f.junit)
				default:
					a.present(s, f.junit, func(emit func(event.Event)) event.Summary { return a.test(ctx, s, request, emit) })
				}
				return nil
			})
		},
	}
	flags := cmd.Flags()
	f.bind(flags)
	f.bindRun(flags, &a.profile)
	bindRemote(flags, &f.Remote)
	f.bindGo(flags, false)
	f.bindHanded(flags)
	return cmd
}

// bindRun adds the flags that say how tests run and are reported.
func (f *testFlags) bindRun(flags *pflag.FlagSet, profile *string) {
	flags.BoolVar(&f.watch, "watch", false, "after each save, rerun the tests that it reaches")
	flags.BoolVar(&f.interactive, "interactive", false, "choose and run tests on a keyboard-driven screen")
	flags.Func("no-tests", "what an empty selection does: `fail` (the default) or pass", func(text string) error {
		if f.PassEmpty = text == "pass"; !f.PassEmpty && text != "fail" {
			return errors.New("want fail or pass")
		}
		return nil
	})
	flags.BoolVar(&f.NoCache, "no-cache", false, "run everything; results are still stored")
	flags.BoolVar(&f.PlainBuild, "plain-build", false, "leave compiling, vetting and linking to the go command")
	flags.Func("seed", "run in the order that `N` gives, and pass it as ASSAY_SEED", func(text string) (err error) {
		f.Seed = new(int64)
		*f.Seed, err = strconv.ParseInt(text, 10, 64)
		return err
	})
	flags.BoolVar(&f.Write, "write", false, "let tests write to the workspace; never cached")
	flags.BoolVar(&f.KeepFailed, "keep-failed", false, "keep the database of each test that fails: see \"assay db\"")
	flags.IntVarP(&f.Jobs, "jobs", "j", 0, "run `N` tests at once (default: one for each core)")
	flags.IntVar(&f.Retries, "retries", 0, "run a failed test up to `N` more times; one that then passes is flaky")
	flags.BoolFunc("fail-fast", "start no test after the first failure", func(value string) error {
		f.Flags = append(f.Flags, toolchain.Flag{Name: "failfast", Value: value})
		return nil
	})
	flags.BoolVar(&f.goJSON, goJSONFlag, false, "print the event stream of go test; also spelt -json, with one dash")
	flags.StringVar(profile, "profile", "", "write a trace of the run's stages, builds and tests to `FILE`, for Perfetto")
	flags.StringVar(&f.junit, "junit", "", "write a JUnit report to `FILE`")
	flags.BoolVarP(&f.Verbose, "verbose", "v", false, "print every test and its output")
}

// test is one run, profiled if that was asked for.
func (a *app) test(ctx context.Context, s *pipeline.Session, request pipeline.Request, emit func(event.Event)) event.Summary {
	if a.profile == "" {
		return s.Test(ctx, request, emit)
	}
	profile := timeline.New(a.start)
	request.Profiled = true
	summary := s.Test(ctx, request, func(e event.Event) {
		profile.Event(e)
		emit(e)
	})
	if err := os.WriteFile(gocmd.Absolute(s.Workspace.Dir, a.profile), profile.Bytes(), 0o666); err != nil {
		summary.Diagnostics = append(summary.Diagnostics, event.Errorf(event.ReportUnwritable, "cannot write the profile: %v", err).WithHelp("give --profile a file in a folder that you can write to"))
	}
	return summary
}

// stream reports a run as `go test -json` does. What that cannot hold goes to
// standard error.
func (a *app) stream(ctx context.Context, s *pipeline.Session, request pipeline.Request, junit string) {
	stream := report.NewStream(a.stdout, a.view)
	request.Verbose, request.Live = true, true
	summary := a.judge(s, a.test(ctx, s, request, stream.Event), junit)
	stream.Summary(summary)
	for _, d := range summary.Diagnostics {
		if d.Severity != event.Error {
			report.NewText(a.stderr, a.view).Diagnostic(d)
		}
	}
	if summary.ProcessPerTest {
		fmt.Fprintln(a.stderr, report.RanApart)
	}
}

// present reports one run, as text or as JSON.
func (a *app) present(s *pipeline.Session, junit string, run func(emit func(event.Event)) event.Summary) {
	var text *report.Text
	emit := func(event.Event) {}
	if !a.json {
		text = report.NewText(a.stdout, a.view)
		text.Start()
		emit = text.Event
	}
	summary := a.judge(s, run(emit), junit)
	switch {
	case a.json:
		a.printJSON(summary)
		return
	case summary.Counts.Total == 0 && a.exit != 0:
		text.Stop() // There is nothing to sum up.
	default:
		text.Summary(summary, time.Since(a.start))
	}
	if workspace := os.Getenv("GITHUB_WORKSPACE"); os.Getenv("GITHUB_ACTIONS") == "true" {
		prefix, _ := filepath.Rel(workspace, s.Workspace.Root) // Without one, paths start at the root.
		report.Annotate(a.stdout, summary, prefix)
	}
}

// judge writes a run's report files and sets the exit code.
func (a *app) judge(s *pipeline.Session, summary event.Summary, junit string) event.Summary {
	if junit != "" {
		if err := writeJUnit(gocmd.Absolute(s.Workspace.Dir, junit), summary); err != nil {
			summary.Diagnostics = append(summary.Diagnostics, event.Errorf(event.ReportUnwritable, "cannot write the JUnit report: %v", err))
		}
	}
	if err := a.writeStepSummary(summary); err != nil {
		summary.Diagnostics = append(summary.Diagnostics, event.Warnf(event.ReportUnwritable, "cannot write the step summary: %v", err))
	}
	if a.exit = exitCode(summary.Diagnostics); summary.Counts.Failed+summary.Counts.NotRun > 0 {
		a.exit = max(a.exit, exitFailed)
	}
	return summary
}

func (a *app) printJSON(summary event.Summary) {
	summary.Tests = a.view.Localize(summary.Tests, summary.Seed)
	if summary.Watch != nil {
		summary.Watch = &event.Watch{Event: summary.Watch.Event, Changed: a.view.LocalizePaths(summary.Watch.Changed)}
	}
	conclude(a, summary, summary.Diagnostics, nil)
}

// writeStepSummary adds the report to the page of a job on GitHub Actions.
func (a *app) writeStepSummary(summary event.Summary) error {
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(a.view.StepSummary(summary, time.Since(a.start)))
	return errors.Join(err, file.Close())
}

func writeJUnit(path string, summary event.Summary) error {
	var text bytes.Buffer
	if err := report.WriteJUnit(&text, summary); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o666)
}
