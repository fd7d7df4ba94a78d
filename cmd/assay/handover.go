package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/assay-build/assay/internal/console"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/lock"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/matching"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// Benchmarks, fuzzing and profiles cannot be cached, and their output is read by other tools. So the go
// command does those runs itself, and starts each test binary through assay, which gives it its surroundings.
const (
	runnerName = "run-test-binary"
	// runnerVariable holds the runner's settings, as JSON.
	runnerVariable = "ASSAY_RUNNER"
)

type runnerSettings struct {
	Isolation   workspace.Isolation
	Env, Shared []string
	Write       bool
}

// onlyOwnRuns are the flags that the go command has no way to obey.
var onlyOwnRuns = strings.Fields("watch interactive junit failed affected shard timings name kind suite tool retries keep-failed profile")

// handOver leaves a run to `go test`.
func (a *app) handOver(cmd *cobra.Command, s *pipeline.Session, f *testFlags) error {
	if i := slices.IndexFunc(onlyOwnRuns, cmd.Flags().Changed); i >= 0 {
		return event.Errorf(event.UsageInvalid, "--%s cannot be used with -%s, which leaves the run to go test", onlyOwnRuns[i], f.handed[0].Name).WithHelp("run them one after the other")
	}
	h := handover{workspace: s.Workspace, values: map[string]string{}, moves: map[string]string{}}
	args, err := h.arguments(f)
	if err != nil {
		return err
	}
	// The go command passes a -run that matches nothing.
	if h.namesTest {
		if _, _, err := s.List(cmd.Context(), f.Request); err != nil {
			return err
		}
	}
	settings, _ := json.Marshal(h.settings) // Strings always encode.
	run := exec.CommandContext(cmd.Context(), "go", args...)
	run.Dir, run.Stdout, run.Stderr = s.Workspace.Dir, a.stdout, a.stderr
	run.Env = append(run.Environ(), runnerVariable+"="+string(settings))
	// The go command leaves it to the test binary to act on an interrupt, so the whole group must get it.
	run.SysProcAttr, run.WaitDelay = gocmd.OwnGroup(), 15*time.Second
	run.Cancel = func() error {
		stop, _ := errors.AsType[sandbox.Stop](context.Cause(cmd.Context()))
		return syscall.Kill(-run.Process.Pid, cmp.Or(stop.Signal, syscall.SIGINT))
	}
	var printed strings.Builder
	if a.json {
		run.Stdout, run.Stderr = &printed, &printed
	}
	if err := run.Run(); run.ProcessState == nil {
		return event.Errorf(event.ToolchainBroken, "cannot start the go command: %v", err).WithHelp("install Go from https://go.dev/dl")
	}
	var told []event.Diagnostic
	if a.exit = run.ProcessState.ExitCode(); a.exit < 0 || a.exit > 0 && cmd.Context().Err() != nil {
		a.exit = exitInterrupted
	}
	for from, to := range h.moves {
		if data, err := os.ReadFile(from); err == nil {
			if err := os.WriteFile(to, data, 0o666); err != nil {
				told = append(told, event.Errorf(event.ReportUnwritable, "cannot write the profile: %v", err))
			}
		}
	}
	if h.values["c"] != "true" && h.values["n"] != "true" && h.values["list"] == "" {
		d := event.Warnf(event.HandedOver, "-%s left this run to go test: each package had one process and one database, and nothing was cached", f.handed[0].Name)
		d.Severity = event.Info
		told = append(told, d)
	}
	conclude(a, struct {
		Output string `json:"output"`
	}{printed.String()}, told, nil)
	return nil
}

// handover is the go command's line in the making.
type handover struct {
	workspace *workspace.Workspace
	values    map[string]string
	settings  runnerSettings
	namesTest bool
	// moves holds, for each profile that is written in the scratch folder, where the user wants it.
	moves map[string]string
}

func (h *handover) arguments(f *testFlags) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	flags := slices.Concat(f.Flags, f.handed)
	for _, flag := range flags {
		h.values[flag.Name] = flag.Value
	}
	// A failing input goes to the package's testdata.
	h.settings = runnerSettings{Isolation: f.isolation, Env: f.Env, Write: f.Write || h.values["fuzz"] != ""}
	runner, outputs := gocmd.Quote(self)+" "+runnerName, gocmd.Absolute(h.workspace.Dir, h.values["outputdir"])
	// Without a count, the go command could answer from its own cache.
	args, forTests := []string{"test", "-count=1"}, f.Args
	for _, flag := range flags {
		switch {
		case flag.Name == "exec":
			runner, h.settings.Isolation = gocmd.Quote(self)+" "+runnerName+" "+flag.Value, workspace.Off
			continue
		case flag.Name == "gocoverdir":
			forTests, h.settings.Shared = append(slices.Clip(forTests), "-test.gocoverdir="+flag.Value), append(h.settings.Shared, flag.Value)
			continue
		case flag.Name == "artifacts" && flag.Value == "true":
			err = h.share(filepath.Join(outputs, gocmd.ArtifactsFolder))
		case slices.Contains(gocmd.ProfileFlags, flag.Name) && flag.Value != "":
			kept := filepath.Join(h.workspace.Scratch, flag.Name, "profile")
			h.moves[kept], flag.Value, err = gocmd.Absolute(outputs, flag.Value), kept, h.share(filepath.Dir(kept))
		}
		if args = append(args, "-"+flag.Name+"="+flag.Value); err != nil {
			return nil, event.Errorf(event.ReportUnwritable, "cannot make the folder for -%s: %v", flag.Name, err)
		}
	}
	for flag, given := range map[string]bool{"-v": f.Verbose, "-json": f.goJSON, "-p=" + strconv.Itoa(f.Jobs): f.Jobs > 0} {
		if given {
			args = append(args, flag)
		}
	}
	packages, err := h.packages(f.Targets)
	return slices.Concat(args, []string{"-exec", runner}, packages, []string{"-args"}, forTests), err
}

func (h *handover) share(dir string) error {
	h.settings.Shared = append(h.settings.Shared, dir)
	return os.MkdirAll(dir, 0o777)
}

// packages spells targets for the go command, with a -run for those that name tests.
func (h *handover) packages(targets []string) (words []string, _ error) {
	if len(targets) == 0 {
		// These flags make a file of one package.
		if slices.ContainsFunc(append([]string{"fuzz", "c", "o"}, gocmd.ProfileFlags...), func(name string) bool { return h.values[name] != "" }) {
			return []string{"."}, nil
		}
		return []string{"./..."}, nil
	}
	var runs, framework []string
	for _, text := range targets {
		t, ok := matching.Parse(h.workspace.Root, h.workspace.Dir, text)
		switch {
		case ok && t.Line > 0:
			return nil, event.Errorf(event.UsageInvalid, "go test cannot take the target %s", text).WithHelp("name the test by its id, such as ./cart:TestTotal")
		case ok && t.Test != "" && (len(targets) > 1 || !token.IsIdentifier(t.Test)):
			return nil, event.Errorf(event.UsageInvalid, "go test cannot take the target %s: it has one -run for all packages, and no matrix", text).WithHelp("name packages, or just one test")
		case ok && t.Test != "":
			h.namesTest = true
			if text = gocmd.Dotted(h.workspace.Dir, t.Dir); t.Below {
				text += "/..."
			}
			runs, framework = append(runs, runPatterns(t)...), append(framework, t.Part.Args...)
		case !strings.HasPrefix(text, ".") && workspace.IsFolder(gocmd.Absolute(h.workspace.Dir, text)):
			text = gocmd.Dotted(h.workspace.Dir, gocmd.Absolute(h.workspace.Dir, text)) + "/..."
		}
		words = append(words, text)
	}
	if runs != nil {
		words = append(append(words, "-run="+strings.Join(runs, "|")), framework...)
	}
	return words, nil
}

func runPatterns(t toolchain.Target) (patterns []string) {
	for _, test := range append([]string{t.Test}, t.OtherTests...) {
		if t.Part.Subtests == nil {
			patterns = append(patterns, event.RunPattern(test))
		}
		for _, subtest := range t.Part.Subtests {
			patterns = append(patterns, toolchain.SubtestPattern(test, subtest))
		}
	}
	return patterns
}

// runnerCommand is what the go command starts each test binary with.
func (a *app) runnerCommand() *cobra.Command {
	return &cobra.Command{Use: runnerName, Hidden: true, RunE: func(cmd *cobra.Command, _ []string) error {
		var settings runnerSettings
		if err := json.Unmarshal([]byte(os.Getenv(runnerVariable)), &settings); err != nil || len(a.testArgs) == 0 {
			return event.Errorf(event.UsageInvalid, "%s is only for go test to start", runnerName).WithHelp("see `assay exec --help`")
		}
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		// A go command that is killed leaves its children running.
		parent := os.Getppid()
		defer lock.Every(200*time.Millisecond, func() {
			if os.Getppid() != parent {
				stop()
			}
		})()
		cmd.SetContext(ctx)
		// The binary lies in the go command's folder for that package, which also takes its coverage.
		command := console.Attended{Args: a.testArgs, Shared: append(settings.Shared, filepath.Dir(a.testArgs[0])), Open: func() (console.Streams, error) {
			return console.Streams{Input: os.Stdin, Log: a.stdout}, nil
		}}
		return a.attend(cmd, settings.Isolation, pipeline.Request{Env: append(settings.Env, "GOCOVERDIR"), Write: settings.Write}, command)
	}}
}

// bindHanded adds the flags that leave a run to `go test`. Those that few people need stay out of the help.
func (f *testFlags) bindHanded(flags *pflag.FlagSet) {
	for _, spec := range gocmd.HandedFlags {
		bindSpec(flags, spec, &f.handed, spec.Usage == "")
	}
}

// takeUserFlags obeys the flags in GOFLAGS that only this command can. The command line wins.
func (f *testFlags) takeUserFlags(wantsEnvelope bool) {
	taken := gocmd.TakeFromUserFlags(append([]string{"json"}, gocmd.TakeOver...)...)
	for _, name := range gocmd.TakeOver {
		if value := taken[name]; value != "" {
			f.handed = slices.Insert(f.handed, 0, toolchain.Flag{Name: name, Value: value})
		}
	}
	if on, _ := strconv.ParseBool(taken["json"]); on && !wantsEnvelope && !f.watch && !f.interactive {
		f.goJSON = true
	}
}
