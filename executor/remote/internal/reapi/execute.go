package reapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Action is a command with its inputs.
type Action struct {
	Args []string
	// Input is the root of a Merkle tree.
	Input    Digest
	Outputs  []string
	Platform map[string]string
	Timeout  time.Duration
	// Salt sets the action apart from those that are otherwise the same.
	Salt       []byte
	DoNotCache bool
}

// Encode returns the Action and Command messages in canonical form. Outputs
// and platform are given both where version 2.0 reads them and where later ones do.
func (a Action) Encode() (action, command Blob) {
	var platform *repb.Platform
	if len(a.Platform) > 0 {
		platform = &repb.Platform{}
	}
	for _, name := range slices.Sorted(maps.Keys(a.Platform)) {
		platform.Properties = append(platform.Properties, &repb.Platform_Property{
			Name: strings.ToValidUTF8(name, "?"), Value: strings.ToValidUTF8(a.Platform[name], "?"),
		})
	}
	outputs := slices.Sorted(slices.Values(a.Outputs))
	command = NewBlob(marshal(&repb.Command{Arguments: a.Args, OutputPaths: outputs, OutputFiles: outputs, Platform: platform}))
	message := &repb.Action{
		CommandDigest: command.Digest.message(), InputRootDigest: a.Input.message(), DoNotCache: a.DoNotCache, Salt: a.Salt, Platform: platform,
	}
	if a.Timeout != 0 {
		message.Timeout = durationpb.New(a.Timeout)
	}
	return NewBlob(marshal(message)), command
}

// Files gives the blob of each output of an action, by its path.
type Files map[string]Digest

func outputFiles(result *repb.ActionResult) Files {
	files := Files{}
	for _, file := range result.GetOutputFiles() {
		if d, ok := parseDigest(file.GetDigest()); ok {
			files[file.GetPath()] = d
		}
	}
	return files
}

// Result returns an action's outputs from the action cache, or nil if it is not there.
func (c *Client) Result(ctx context.Context, action Digest) (Files, error) {
	result, err := unary(ctx, c, c.cache, repb.NewActionCacheClient(c.cache).GetActionResult,
		&repb.GetActionResultRequest{InstanceName: c.instance, DigestFunction: digestFunction, ActionDigest: action.message()})
	if hasCode(err, codes.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return outputFiles(result), nil
}

// SetResult updates the action cache. The action, its command and the files
// must have been uploaded.
func (c *Client) SetResult(ctx context.Context, action Digest, files Files) error {
	// Some servers refuse a result that is empty, so it names a worker.
	result := &repb.ActionResult{ExecutionMetadata: &repb.ExecutedActionMetadata{Worker: "assay"}}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		result.OutputFiles = append(result.OutputFiles, &repb.OutputFile{Path: path, Digest: files[path].message()})
	}
	_, err := unary(ctx, c, c.cache, repb.NewActionCacheClient(c.cache).UpdateActionResult,
		&repb.UpdateActionResultRequest{InstanceName: c.instance, DigestFunction: digestFunction, ActionDigest: action.message(), ActionResult: result})
	return err
}

// Tree is a folder of an action's inputs. The zero Tree is empty.
type Tree struct {
	files   map[string]treeFile
	folders map[string]*Tree
}

type treeFile struct {
	blob       Blob
	executable bool
}

// Add puts a file at a slash-separated path.
func (t *Tree) Add(path string, blob Blob, executable bool) {
	if t.files == nil {
		t.files, t.folders = map[string]treeFile{}, map[string]*Tree{}
	}
	name, rest, nested := strings.Cut(path, "/")
	if !nested {
		t.files[name] = treeFile{blob, executable}
		return
	}
	if t.folders[name] == nil {
		t.folders[name] = &Tree{}
	}
	t.folders[name].Add(rest, blob, executable)
}

// Encode returns the root of the Merkle tree, and every blob in it.
func (t *Tree) Encode() (root Digest, blobs []Blob) {
	directory := &repb.Directory{}
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		file := t.files[name]
		directory.Files = append(directory.Files, &repb.FileNode{Name: name, Digest: file.blob.Digest.message(), IsExecutable: file.executable})
		blobs = append(blobs, file.blob)
	}
	for _, name := range slices.Sorted(maps.Keys(t.folders)) {
		digest, below := t.folders[name].Encode()
		directory.Directories = append(directory.Directories, &repb.DirectoryNode{Name: name, Digest: digest.message()})
		blobs = append(blobs, below...)
	}
	own := NewBlob(marshal(directory))
	return own.Digest, append(blobs, own)
}

const (
	// queuePatience is how many times its patience a client waits for a worker.
	queuePatience = 6
	// cancelLimit is how long an interrupted run waits to tell the cluster.
	cancelLimit = time.Second
	// usualTimeout is the longest that NativeLink takes by default.
	usualTimeout = 20 * time.Minute
)

var (
	// ErrExecution marks the failure of one action on a cluster that still answers.
	ErrExecution = errors.New("it could not run an action")
	// ErrNoWorker is the ErrExecution of an action that was waited for in vain.
	ErrNoWorker = errors.New("no worker")
	// ErrBusy says that the cluster answers, and has no room for an action.
	ErrBusy = errors.New("it is busy")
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
	// stage is the latest repb.ExecutionStage_Value that the server gave.
	stage atomic.Int32
}

// enter notes an operation's stage, and counts those that are on workers.
func (c *Client) enter(op *operation, stage repb.ExecutionStage_Value) {
	if repb.ExecutionStage_Value(op.stage.Swap(int32(stage))) == repb.ExecutionStage_EXECUTING {
		c.executing.Add(-1)
	}
	if stage == repb.ExecutionStage_EXECUTING {
		c.executing.Add(1)
	}
}

// Execute uploads an action and its inputs, and waits for its end. No server announces
// its longest timeout, so after a refusal this asks for less, and at last for the server's own.
func (c *Client) Execute(ctx context.Context, action Action, inputs []Blob) (Exit, error) {
	wanted := action.Timeout
	for {
		if limit := c.timeoutLimit.Load(); limit != nil {
			action.Timeout = min(wanted, *limit)
		}
		exit, err := c.execute(ctx, action, inputs, wanted)
		if action.Timeout == 0 || !hasCode(err, codes.InvalidArgument) || !strings.Contains(strings.ToLower(err.Error()), "timeout") {
			return exit, err
		}
		if action.Timeout > usualTimeout {
			c.timeoutLimit.CompareAndSwap(nil, new(usualTimeout))
		} else {
			c.timeoutLimit.Store(new(time.Duration))
		}
	}
}

// Recall returns the outputs that the action cache has from an Execute of an action, with any
// of the timeouts that it asks for. It gives nil if there are none.
func (c *Client) Recall(ctx context.Context, action Action) (Files, error) {
	for _, action.Timeout = range slices.Compact([]time.Duration{action.Timeout, min(action.Timeout, usualTimeout), 0}) {
		name, _ := action.Encode()
		if files, err := c.Result(ctx, name.Digest); err != nil || files != nil {
			return files, err
		}
	}
	return nil, nil
}

// execute resumes a broken stream, and starts again if the cluster lost the action or an input.
func (c *Client) execute(ctx context.Context, action Action, inputs []Blob, timeout time.Duration) (Exit, error) {
	name, command := action.Encode()
	inputs = append(slices.Clip(inputs), name, command)
	if err := c.Upload(ctx, inputs); err != nil {
		return Exit{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	op := &operation{}
	watching.Go(func() { cancel(c.watch(ctx, op, timeout)) })
	defer func() {
		cancel(nil)
		watching.Wait()
		c.enter(op, repb.ExecutionStage_COMPLETED)
		c.abandon(ctx, op)
	}()

	for attempt := 1; ; attempt++ {
		start := time.Now()
		err := c.call(ctx, c.executor, func(ctx context.Context) error { return c.follow(ctx, name.Digest, op) })
		if op.response != nil {
			// A worker that may not write the action cache says so, after it has run the action.
			if err = c.statusError(op.response.GetStatus()); err == nil || !action.DoNotCache && IsRefusal(err) && len(op.response.GetResult().GetOutputFiles()) > 0 {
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
		if again && attempt < attempts {
			err = c.backOff(ctx, attempt, err)
		}
		if hasCode(err, codes.ResourceExhausted) {
			return Exit{}, fmt.Errorf("%w: %w", ErrBusy, err)
		} else if err == nil && op.name == "" {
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
		stream, err = execution.Execute(ctx, &repb.ExecuteRequest{InstanceName: c.instance, DigestFunction: digestFunction, SkipCacheLookup: true, ActionDigest: action.message()})
	} else {
		stream, err = execution.WaitExecution(ctx, &repb.WaitExecutionRequest{Name: op.name})
	}
	for err == nil && op.response == nil {
		var update *longrunningpb.Operation
		if update, err = stream.Recv(); err == nil {
			err = c.apply(op, update)
		}
	}
	if errors.Is(err, io.EOF) {
		return &statusError{code: codes.Unavailable, message: "the stream ended before the action"}
	}
	return err
}

func (c *Client) apply(op *operation, update *longrunningpb.Operation) error {
	op.name = cmp.Or(update.GetName(), op.name)
	var progress repb.ExecuteOperationMetadata
	_ = update.GetMetadata().UnmarshalTo(&progress) // Then the stage is unknown.
	if c.enter(op, progress.GetStage()); !update.GetDone() {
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

// watch returns once the executor stops answering, an operation has been waited for too
// long, or ctx ends. An action may be silent for long, and servers hang up on clients
// that ping too often. Time in the queue behind this client's own actions does not count.
func (c *Client) watch(ctx context.Context, op *operation, timeout time.Duration) error {
	var queued, running time.Duration
	for wait := queuePatience * c.patience; sleep(ctx, c.patience) == nil; {
		if _, err := c.capabilities(ctx, c.executor); err != nil && !hasCode(err, codes.ResourceExhausted) {
			return err
		}
		switch {
		case op.stage.Load() != int32(repb.ExecutionStage_QUEUED):
			running += c.patience
		case c.executing.Load() == 0:
			queued += c.patience
		default:
			queued = 0
		}
		if queued >= wait {
			return fmt.Errorf("%w: an action waited, and no worker took it in %s", ErrBusy, wait)
		} else if running >= timeout+wait {
			return fmt.Errorf("%w: %w finished it in time", ErrExecution, ErrNoWorker)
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
