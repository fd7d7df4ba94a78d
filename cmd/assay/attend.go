package main

import (
	"cmp"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/assay-build/assay/internal/console"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/report"
	"github.com/assay-build/assay/internal/workspace"
)

// attendant gives cmd the flags that shape a test's surroundings, and a body. It takes the
// flags of a run too, so that a rerun line works with one word changed.
func (a *app) attendant(cmd *cobra.Command, body func(workspace.Isolation, pipeline.Request) error) *cobra.Command {
	f := testFlags{requestFlags: requestFlags{isolation: workspace.Auto}}
	f.bindSandbox(cmd.Flags())
	run := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.bindRun(run, new(string))
	run.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "write" })
	run.Lookup("write").Usage = "let the command write to the workspace"
	cmd.Flags().AddFlagSet(run)
	f.bindGo(cmd.Flags(), true)
	cmd.RunE = func(cmd *cobra.Command, targets []string) error {
		if a.command = commandName(cmd); a.json {
			return event.Errorf(event.UsageInvalid, "assay %s cannot be used with --json: its output is the command's", a.command)
		}
		request, err := f.request(targets, a.testArgs)
		if err != nil {
			return err
		}
		return body(f.isolation, request)
	}
	return cmd
}

func (a *app) execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "exec [TEST] -- COMMAND", Short: "Run a command with a test's environment, a fresh database and the services", Args: cobra.MaximumNArgs(1),
		Long: "Run a command on the terminal with a test's environment, sandbox, fresh database and services.\n\n" +
			"The rules are those of TEST, or else of the current folder. Without --write, what the command\nwrites to the workspace is discarded.",
		Example: "  assay exec -- psql\n  assay exec -- go run ./cmd/server\n  assay exec ./store:TestSave -- bash",
	}
	return a.attendant(cmd, func(isolation workspace.Isolation, request pipeline.Request) error {
		if len(request.Args) == 0 {
			return event.Errorf(event.UsageInvalid, "assay exec needs a command").WithHelp("put it after two dashes: assay exec -- psql")
		}
		command := console.Attended{Args: request.Args}
		request.Args = nil
		return a.attend(cmd, isolation, request, command)
	})
}

func (a *app) debugCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "debug TEST [-- test arguments]", Short: "Run Delve on one test, with its environment, a fresh database and the services", Args: cobra.MinimumNArgs(1),
		Example: "  assay debug ./store:TestSave\n  assay debug store/store_test.go:40\n  assay debug TestSave --listen 127.0.0.1:2345",
	}
	address := cmd.Flags().String("listen", "", "wait at `ADDRESS` for an editor to connect, in place of Delve's prompt")
	return a.attendant(cmd, func(isolation workspace.Isolation, request pipeline.Request) error {
		delve, err := findDelve(cmd.Context())
		if err != nil {
			return err
		}
		// An editor's Delve, and one that reads a script, are given no terminal.
		options, command := []string{delve, "exec", "--allow-non-terminal-interactive"}, console.Attended{}
		if *address != "" {
			dir, err := os.MkdirTemp("", "assay-debug")
			if err != nil {
				return err
			}
			defer func() { _ = os.RemoveAll(dir) }()
			listener, err := net.Listen("tcp", *address)
			if err != nil {
				return event.Errorf(event.UsageInvalid, "cannot listen at %s: %v", *address, err).WithHelp("give a free port, as in --listen 127.0.0.1:2345")
			}
			defer func() { _ = listener.Close() }()
			// The test has a network of its own, so the editor comes in through a socket file.
			socket := filepath.Join(dir, "delve")
			go console.Forward(listener, socket, func() { _, _ = io.WriteString(a.stdout, "listening at "+listener.Addr().String()+"\n") })
			options, command.Shared = append(options, "--headless", "--listen=unix:"+socket), []string{dir}
		}
		command.Debugger = func(debuggee []string) []string {
			return slices.Concat(options, debuggee[:1], []string{"--"}, debuggee[1:])
		}
		return a.attend(cmd, isolation, request, command)
	})
}

// findDelve also looks where `go install` puts it.
func findDelve(ctx context.Context) (string, error) {
	if path, err := exec.LookPath("dlv"); err == nil {
		return path, nil
	}
	out, _ := exec.CommandContext(ctx, "go", "env", "GOBIN", "GOPATH").Output() // Then it is not found.
	bin, paths, _ := strings.Cut(strings.TrimSuffix(string(out), "\n"), "\n")
	first, _, _ := strings.Cut(paths, string(os.PathListSeparator))
	path, err := exec.LookPath(filepath.Join(cmp.Or(bin, filepath.Join(first, "bin")), "dlv"))
	if err != nil {
		return "", event.Errorf(event.ToolMissing, "Delve is not installed").WithHelp("run `go install github.com/go-delve/delve/cmd/dlv@latest`")
	}
	return path, nil
}

// attend runs a command in a test's surroundings, by default on the user's terminal, and takes its exit code.
func (a *app) attend(cmd *cobra.Command, isolation workspace.Isolation, request pipeline.Request, command console.Attended) error {
	return a.withSession(cmd, isolation, func(s *pipeline.Session) error {
		var terminal *console.Terminal
		if command.Open == nil {
			command.Open = func() (streams console.Streams, err error) {
				if terminal, err = console.Open(); terminal != nil {
					return console.Streams{Input: terminal.File, Output: terminal.File, Errors: terminal.File, Terminal: true}, nil
				}
				return console.Streams{Input: os.Stdin, Output: os.Stdout, Errors: os.Stderr}, err
			}
		}
		var told []event.Diagnostic
		outcome, err := console.Attend(cmd.Context(), s, request, command, func(more ...event.Diagnostic) { told = append(told, more...) })
		terminal.Close()
		for _, d := range told {
			report.NewText(a.stderr, a.view).Diagnostic(d)
		}
		if a.exit = outcome.ExitCode; outcome.Signal != "" {
			a.exit = 128 + int(unix.SignalNum(outcome.Signal)) // as a shell has it
		}
		return err
	})
}
