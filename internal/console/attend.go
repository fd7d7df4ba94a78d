package console

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/sandbox"
)

// Attended is a command that a user runs in the surroundings of a test. Nothing of it is observed or cached.
type Attended struct {
	// Args is the command. With Debugger, the request's tests are built for debugging, and that gives it.
	Args     []string
	Debugger func(debuggee []string) []string
	// Shared folders are really writable.
	Shared []string
	// Open gives its standard files, once all else is ready.
	Open func() (Streams, error)
}

// Streams are the standard files of an attended command.
type Streams struct {
	Input, Output, Errors *os.File
	// Terminal says that they are a new terminal.
	Terminal bool
	// Log, if not nil, gets the output and the errors in their place, without the secrets.
	Log io.Writer
}

// Attend runs the command with the variables, sandbox, database and services that the request's tests
// would get. If ctx ends, the command is interrupted, and has a few seconds to end.
func Attend(ctx context.Context, s *pipeline.Session, request pipeline.Request, a Attended, tell func(...event.Diagnostic)) (_ sandbox.Outcome, err error) {
	place, err := s.Place(ctx, request, tell)
	if err != nil {
		return sandbox.Outcome{}, err
	}
	defer func() { err = errors.Join(err, place.Servers.Close()) }()
	if place.Pool.WantsDatabase() && place.Pool.Missing() != nil {
		return sandbox.Outcome{}, place.Pool.Missing()
	}
	command := toolchain.Command{Args: a.Args, Dir: s.Workspace.Dir, Shared: a.Shared, Readable: trace.GitFolders(s.Workspace.Root)}
	extra := map[string]string{"ASSAY_SEED": strconv.FormatInt(*cmp.Or(request.Seed, new(int64)), 10)}
	if place.Group != nil {
		command.Dir, extra["ASSAY_TEST_ID"] = cmp.Or(place.Group.Info().Dir, command.Dir), place.Group.Info().ID+":"+place.Tests[0]
	}
	if a.Debugger != nil {
		dir, err := os.MkdirTemp(s.Workspace.Scratch, "debuggee")
		if err == nil {
			command.Args, err = place.Group.Debuggee(ctx, dir, toolchain.Launch{Tests: place.Tests, Args: request.Args})
		}
		if err != nil {
			return sandbox.Outcome{}, err
		}
		command.Args, command.Shared = a.Debugger(command.Args), append(slices.Clip(a.Shared), dir)
	}
	if _, err := command.Program(place.Env); err != nil {
		return sandbox.Outcome{}, err
	}
	e, err := s.Workspace.Executor(place.Rules.Sandbox)
	if err != nil {
		return sandbox.Outcome{}, err
	}
	streams, err := a.Open()
	if err != nil {
		return sandbox.Outcome{}, err
	}
	if streams.Log != nil {
		end, err := streams.redact(place.Env.Secrets)
		if err != nil {
			return sandbox.Outcome{}, err
		}
		defer end()
	} else if streams.Terminal {
		extra["TERM"] = os.Getenv("TERM")
	}
	e.Terminal, e.Streams = streams.Terminal, func() (_, _, _ *os.File) { return streams.Input, streams.Output, streams.Errors }
	action := command.Action(place.Tools, place.Env, extra)
	action.Network, action.WriteWorkspace = place.Rules.Network || !place.Rules.Sandbox, request.Write
	running, interrupt := context.WithCancelCause(context.WithoutCancel(ctx))
	defer interrupt(nil)
	defer context.AfterFunc(ctx, func() {
		stop, _ := errors.AsType[sandbox.Stop](context.Cause(ctx))
		interrupt(sandbox.Stop{Signal: cmp.Or(stop.Signal, syscall.SIGINT)})
	})()
	outcome, used, err := place.Pool.Run(running, e, command.Args[0], place.Pool.Process(action, place.Rules, place.Tools, place.Env), false)
	if errors.Is(err, context.Canceled) && !outcome.Started.IsZero() {
		err = nil // The outcome says how it took the signal.
	}
	return outcome.Outcome, cmp.Or(err, used.Database.Migration)
}

// redact sends the output and the errors through a pipe to the log. end returns once all has arrived.
func (s *Streams) redact(secrets *secret.Set) (end func(), err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.Output, s.Errors = writer, writer
	log, copied := secrets.Lines(false, func(line string) { _, _ = io.WriteString(s.Log, line) }), make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(log, reader) // A process that escaped can hold the pipe, and the deadline ends that.
		log.End()
	}()
	return func() {
		_, _ = writer.Close(), reader.SetReadDeadline(time.Now().Add(5*time.Second))
		<-copied
		_ = reader.Close()
	}, nil
}
