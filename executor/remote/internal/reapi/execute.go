package reapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
)

const (
	// queuePatience is how many times its patience a client waits for a worker.
	queuePatience = 6
	// cancelLimit is how long an interrupted run waits to tell the cluster.
	cancelLimit = time.Second
)

var (
	// ErrExecution marks the failure of one action on a cluster that still answers.
	ErrExecution = errors.New("it could not run an action")
	// ErrNoWorker is the ErrExecution of an action that was waited for in vain.
	ErrNoWorker = errors.New("no worker")
)

// Exit is how an action's command ended.
type Exit struct {
	Code  int64
	Files Files
	// Printed is the start of its standard output and error, as far as they can be had.
	Printed string
}

func (c *Client) exit(ctx context.Context, result *repb.ActionResult) Exit {
	text := func(raw []byte, stored *repb.Digest) string {
		if d, ok := parseDigest(stored); ok && len(raw) == 0 {
			blobs, _ := c.Download(ctx, []Digest{d})
			raw = blobs[d]
		}
		return string(raw)
	}
	printed := text(result.GetStdoutRaw(), result.GetStdoutDigest()) + text(result.GetStderrRaw(), result.GetStderrDigest())
	return Exit{Code: int64(result.GetExitCode()), Files: outputFiles(result), Printed: c.printable(printed)}
}

// operation follows one action through the executor.
type operation struct {
	// name is empty until the server has accepted the action.
	name string
	// response is nil until the action has ended.
	response *repb.ExecuteResponse
	// queue runs while the action is known to wait for a worker.
	queue   *time.Timer
	waiting bool
}

// Execute uploads an action and its inputs, and waits for its end. It resumes
// a broken stream, and starts again if the cluster lost the action or an input.
func (c *Client) Execute(ctx context.Context, action Action, inputs []Blob) (Exit, error) {
	name, command := action.Encode()
	inputs = append(inputs, name, command)
	if err := c.Upload(ctx, inputs); err != nil {
		return Exit{}, err
	}
	wait := queuePatience * c.patience
	ctx, expire := context.WithTimeoutCause(ctx, action.Timeout+wait, fmt.Errorf("%w: %w finished it in time", ErrExecution, ErrNoWorker))
	defer expire()
	ctx, cancel := context.WithCancelCause(ctx)
	var pulse sync.WaitGroup
	pulse.Go(func() { cancel(c.takePulse(ctx)) })
	op := &operation{queue: time.AfterFunc(wait, func() { cancel(fmt.Errorf("%w: %w took it in %s", ErrExecution, ErrNoWorker, wait)) })}
	op.queue.Stop()
	defer func() {
		op.queue.Stop()
		cancel(nil)
		pulse.Wait()
		c.abandon(ctx, op)
	}()

	for attempt := 1; ; attempt++ {
		start := time.Now()
		err := c.call(ctx, func(ctx context.Context) error { return c.follow(ctx, name.Digest, op) })
		if op.response != nil {
			if err = c.statusError(op.response.GetStatus()); err == nil {
				return c.exit(ctx, op.response.GetResult()), nil
			}
		}
		// Version 2.0 says NotFound for a missing input, as all do for a lost operation.
		lost := hasCode(err, codes.NotFound, codes.FailedPrecondition)
		again := lost || transient(err)
		if op.response != nil || lost || hasCode(err, codes.InvalidArgument, codes.PermissionDenied) {
			op.name, op.response, err = "", nil, fmt.Errorf("%w: %w", ErrExecution, err)
		} else if op.name != "" && time.Since(start) > c.patience {
			// A proxy may cut every quiet stream, any number of times.
			attempt, again = 1, ctx.Err() == nil
		}
		if !again || attempt == attempts {
			return Exit{}, err
		}
		if err = c.backOff(ctx, attempt, err); err == nil && op.name == "" {
			c.forget(inputs)
			err = c.Upload(ctx, inputs)
		}
		if err != nil {
			return Exit{}, err
		}
	}
}

// follow starts or resumes an operation. It fails unless that ends with a response.
func (c *Client) follow(ctx context.Context, action Digest, op *operation) (err error) {
	var stream grpc.ServerStreamingClient[longrunningpb.Operation]
	if execution := repb.NewExecutionClient(c.executor); op.name == "" {
		stream, err = execution.Execute(ctx, &repb.ExecuteRequest{InstanceName: c.instance, SkipCacheLookup: true, ActionDigest: action.message()})
	} else {
		stream, err = execution.WaitExecution(ctx, &repb.WaitExecutionRequest{Name: op.name})
	}
	for err == nil && op.response == nil {
		var update *longrunningpb.Operation
		if update, err = stream.Recv(); err == nil {
			err = op.apply(update, queuePatience*c.patience)
		}
	}
	if errors.Is(err, io.EOF) {
		return &statusError{code: codes.Unavailable, message: "the stream ended before the action"}
	}
	return err
}

func (op *operation) apply(update *longrunningpb.Operation, queueLimit time.Duration) error {
	op.name = cmp.Or(update.GetName(), op.name)
	var progress repb.ExecuteOperationMetadata
	waiting := update.GetMetadata().UnmarshalTo(&progress) == nil && progress.GetStage() == repb.ExecutionStage_QUEUED
	if !waiting {
		op.queue.Stop()
	} else if !op.waiting {
		op.queue.Reset(queueLimit)
	}
	if op.waiting = waiting; !update.GetDone() {
		return nil
	}
	// The protocol forbids an operation's own error, and some servers set it.
	response := &repb.ExecuteResponse{Status: update.GetError()}
	if update.GetResponse() != nil && update.GetResponse().UnmarshalTo(response) != nil {
		return &statusError{code: codes.Internal, message: "the action's response is malformed"}
	}
	op.response = response
	return nil
}

// takePulse returns once the executor stops answering, or ctx ends. An action
// may be silent for long, and servers hang up on clients that ping too often.
func (c *Client) takePulse(ctx context.Context) error {
	for sleep(ctx, c.patience) == nil {
		if _, err := c.capabilities(ctx, c.executor); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// abandon frees the worker of an action that nobody waits for, if the server
// can do that.
func (c *Client) abandon(ctx context.Context, op *operation) {
	if op.name == "" || op.response != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelLimit)
	defer cancel()
	_, _ = unary(ctx, c, c.executor, longrunningpb.NewOperationsClient(c.executor).CancelOperation, &longrunningpb.CancelOperationRequest{Name: op.name})
}
