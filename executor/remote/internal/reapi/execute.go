package reapi

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/assay-build/assay/executor/remote/internal/rpc"
	"github.com/assay-build/assay/executor/remote/internal/wire"
)

const (
	// queued is that value of ExecutionStage.
	queued = 2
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

	result wire.Message
}

// Printed returns the standard output and error of a command, as far as they
// can be had.
func (c *Client) Printed(ctx context.Context, exit Exit) string {
	var text []byte
	for _, raw := range []int{5, 7} {
		data := exit.result.Get(raw)
		if d, ok := decodeDigest(exit.result.Get(raw + 1)); ok && len(data) == 0 {
			blobs, _ := c.Download(ctx, []Digest{d})
			data = blobs[d]
		}
		text = append(text, data...)
	}
	return c.Printable(string(text))
}

// operation follows one action through the executor.
type operation struct {
	// name is empty until the server has accepted the action.
	name string
	// response is the ExecuteResponse, once there is one.
	response wire.Message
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
		err := c.follow(ctx, name.Digest, op)
		if op.response != nil {
			if err = c.executor.Status(op.response.Get(3)); err == nil {
				result := op.response.Get(1)
				return Exit{Code: result.Int(4), Files: decodeFiles(result), result: result}, nil
			}
		}
		// Version 2.0 says NotFound for a missing input, as all do for a lost operation.
		code := rpc.CodeOf(err)
		lost := code == rpc.NotFound || code == rpc.FailedPrecondition
		again := lost || transient(err)
		if op.response != nil || lost || code == rpc.InvalidArgument || code == rpc.PermissionDenied {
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
func (c *Client) follow(ctx context.Context, action Digest, op *operation) error {
	method, request := "Execution/WaitExecution", wire.Message{}.AddText(1, op.name)
	if op.name == "" {
		method, request = "Execution/Execute", c.request().AddBool(3, true).Add(6, action.encode())
	}
	err := c.executor.Watch(ctx, service+method, request, func(m wire.Message) error {
		if name := m.Text(1); name != "" {
			op.name = name
		}
		waiting := m.Get(2).Get(2).Int(1) == queued
		if !waiting {
			op.queue.Stop()
		} else if !op.waiting {
			op.queue.Reset(queuePatience * c.patience)
		}
		if op.waiting = waiting; m.Int(3) == 0 {
			return nil
		}
		// The protocol forbids an operation's own error, and some servers set it.
		if op.response = m.Get(5).Get(2); op.response == nil {
			op.response = wire.Message{}.Add(3, m.Get(4))
		}
		return errDone
	})
	if err == nil {
		err = &rpc.Error{Code: rpc.Unavailable, Message: "the stream ended before the action"}
	}
	return err
}

var errDone = errors.New("the operation is done")

// takePulse returns once the executor stops answering, or ctx ends. An action
// may be silent for long, and servers hang up on clients that ping too often.
func (c *Client) takePulse(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(c.patience):
		}
		if _, err := c.capabilities(ctx, c.executor); err != nil {
			return err
		}
	}
}

// abandon frees the worker of an action that nobody waits for, if the server
// can do that.
func (c *Client) abandon(ctx context.Context, op *operation) {
	if op.name == "" || op.response != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelLimit)
	defer cancel()
	_, _ = c.executor.Call(ctx, "/google.longrunning.Operations/CancelOperation", wire.Message{}.AddText(1, op.name))
}
