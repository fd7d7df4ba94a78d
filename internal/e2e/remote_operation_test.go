package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/assay-build/assay/internal/event"
)

// fakeExecutor runs actions as a server of the current protocol does.
type fakeExecutor struct {
	longrunningpb.UnimplementedOperationsServer
	*fakeCluster
	// fault can answer the nth action in the worker's place, or break its stream.
	fault      func(n int, command *repb.Command, stream operations) (*repb.ExecuteResponse, error)
	operations sync.Map // name to func() *repb.ExecuteResponse
	// evicts is the number of an action that loses all its blobs once it is accepted.
	// Other blobs stay, as a result may be on its way up beside it.
	evicts int
	// cache is the folder that its worker keeps.
	cache string
	// maxTimeout is NativeLink's at first. accepted counts the actions within it.
	maxTimeout time.Duration
	accepted   atomic.Int32
	// workers, if not 0, is how many take the actions in turn, each with a cache of its own.
	workers int32
	taken   atomic.Int32
	// cachesNothing denies the workers the action cache.
	cachesNothing bool
}

type operations = grpc.ServerStreamingServer[longrunningpb.Operation]

func (x *fakeExecutor) flags(more ...string) []string {
	if x.cache == "" {
		x.cache = filepath.Join(x.t.TempDir(), "worker's cache")
	}
	return x.fakeCluster.flags(append([]string{
		"--remote-executor=grpc://" + x.address, "--remote-worker-cache=" + x.cache, "--remote-property=pool=large", "--remote-property=OSFamily=linux",
	}, more...)...)
}

func (x *fakeExecutor) Execute(r *repb.ExecuteRequest, stream operations) (err error) {
	action, command := &repb.Action{}, &repb.Command{}
	x.locked(func() {
		if err = x.message(r.GetActionDigest(), action); err == nil {
			err = x.message(action.GetCommandDigest(), command)
		}
	})
	if err != nil {
		return err
	}
	want := &repb.Platform{Properties: []*repb.Platform_Property{{Name: "OSFamily", Value: "linux"}, {Name: "pool", Value: "large"}}}
	runsTests := command.GetArguments()[0] != "/bin/sh"
	if runsTests && !action.GetDoNotCache() && x.clientsWrite() || !proto.Equal(action.GetPlatform(), want) || r.GetInstanceName() != fakeInstance || r.GetDigestFunction() != repb.DigestFunction_SHA256 {
		return x.violation("the action is %v", action)
	} else if timeout := action.GetTimeout().AsDuration(); timeout > x.maxTimeout {
		return status.Errorf(codes.InvalidArgument, "a timeout of %s is too long", timeout)
	}
	n := int(x.accepted.Add(1))
	name := "operations/" + strconv.Itoa(n)
	if err := stream.Send(&longrunningpb.Operation{Name: name}); err != nil {
		return err
	}
	if n == x.evicts {
		x.locked(func() {
			delete(x.blobs, digestName(r.GetActionDigest()))
			delete(x.blobs, digestName(action.GetCommandDigest()))
			x.evictTree(action.GetInputRootDigest())
		})
	}
	var response *repb.ExecuteResponse
	if x.fault != nil {
		response, err = x.fault(n, command, stream)
	}
	x.operations.Store(name, sync.OnceValue(func() *repb.ExecuteResponse {
		if response != nil {
			return response
		}
		result, err := x.run(action, command)
		if cacheable := err == nil && !action.GetDoNotCache() && result.GetExitCode() == 0; cacheable && x.cachesNothing {
			err = status.Error(codes.PermissionDenied, "the result cannot be stored")
		} else if cacheable {
			x.locked(func() { x.results[digestName(r.GetActionDigest())] = result })
		}
		return &repb.ExecuteResponse{Result: result, Status: status.Convert(err).Proto()}
	}))
	if err != nil {
		return err
	}
	return x.WaitExecution(&repb.WaitExecutionRequest{Name: name}, stream)
}

func (x *fakeExecutor) clientsWrite() (may bool) {
	x.locked(func() { may = x.offer.GetActionCacheUpdateCapabilities().GetUpdateEnabled() })
	return may
}

func (x *fakeExecutor) evictTree(d *repb.Digest) {
	directory := &repb.Directory{}
	_ = x.message(d, directory) // A folder that occurs twice is gone the second time.
	delete(x.blobs, digestName(d))
	for _, file := range directory.GetFiles() {
		delete(x.blobs, digestName(file.GetDigest()))
	}
	for _, folder := range directory.GetDirectories() {
		x.evictTree(folder.GetDigest())
	}
}

func (x *fakeExecutor) WaitExecution(r *repb.WaitExecutionRequest, stream operations) error {
	wait, ok := x.operations.Load(r.GetName())
	if !ok {
		return x.violation("there is no %q", r.GetName())
	}
	response, _ := anypb.New(wait.(func() *repb.ExecuteResponse)())
	return stream.Send(&longrunningpb.Operation{Name: r.GetName(), Done: true, Result: &longrunningpb.Operation_Response{Response: response}})
}

func (x *fakeExecutor) CancelOperation(context.Context, *longrunningpb.CancelOperationRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (x *fakeExecutor) run(action *repb.Action, command *repb.Command) (result *repb.ActionResult, err error) {
	dir := x.t.TempDir()
	if x.locked(func() { err = x.place(action.GetInputRootDigest(), dir) }); err != nil {
		return nil, err
	}
	cmd := exec.Command(command.GetArguments()[0], command.GetArguments()[1:]...)
	cmd.Dir, cmd.Env = dir, []string{}
	if folder := slices.Index(cmd.Args, x.cache); x.workers > 0 && folder > 0 {
		cmd.Args[folder] += strconv.Itoa(int(x.taken.Add(1) % x.workers))
	}
	printed, _ := cmd.CombinedOutput()
	result = &repb.ActionResult{ExitCode: int32(cmd.ProcessState.ExitCode()), StdoutRaw: printed}
	for _, path := range command.GetOutputPaths() {
		if data, err := os.ReadFile(filepath.Join(dir, path)); err == nil {
			x.locked(func() { x.blobs[blobName(data)] = data })
			result.OutputFiles = append(result.OutputFiles, &repb.OutputFile{Path: path, Digest: &repb.Digest{Hash: blobName(data)[:64], SizeBytes: int64(len(data))}})
		}
	}
	return result, nil
}

func (x *fakeExecutor) place(d *repb.Digest, dir string) error {
	directory := &repb.Directory{}
	err := x.message(d, directory)
	var files, folders []string
	for _, file := range directory.GetFiles() {
		data, ok := x.blobs[digestName(file.GetDigest())]
		if !ok {
			return status.Errorf(codes.FailedPrecondition, "%s is missing", file.GetName())
		}
		mode := map[bool]os.FileMode{false: 0o444, true: 0o555}[file.GetIsExecutable()]
		files, err = append(files, file.GetName()), errors.Join(err, writeUnshared(filepath.Join(dir, file.GetName()), data, mode))
	}
	for _, folder := range directory.GetDirectories() {
		path := filepath.Join(dir, folder.GetName())
		folders, err = append(folders, folder.GetName()), errors.Join(err, os.Mkdir(path, 0o755), x.place(folder.GetDigest(), path))
	}
	if !slices.IsSorted(files) || !slices.IsSorted(folders) {
		return x.violation("%v is not sorted", directory)
	}
	return err
}

func TestRemoteOperations(t *testing.T) {
	needNamespaces(t)
	t.Parallel()

	t.Run("a broken stream is resumed, and evicted inputs are sent again", func(t *testing.T) {
		f := startFake(t)
		f.executor.evicts = 2
		f.executor.fault = func(n int, _ *repb.Command, _ operations) (*repb.ExecuteResponse, error) {
			if n == 1 {
				return nil, status.Error(codes.Unavailable, "the proxy restarts")
			}
			return nil, nil
		}
		newProject(t, shopFiles()).expectRemote(shopRanThere, 0, f.executor.flags()...)
		if executed, resumed := f.executor.accepted.Load(), f.count("WaitExecution"); executed != 3 || resumed != 1 {
			t.Errorf("%d actions and %d resumptions", executed, resumed)
		}
	})

	t.Run("a worker of another architecture is reported as that", func(t *testing.T) {
		f := startFake(t)
		f.executor.fault = func(_ int, command *repb.Command, _ operations) (*repb.ExecuteResponse, error) {
			if command.GetArguments()[0] == "/bin/sh" {
				return &repb.ExecuteResponse{Result: &repb.ActionResult{StdoutRaw: []byte("Linux riscv64\n")}}, nil
			}
			return &repb.ExecuteResponse{Status: status.New(codes.InvalidArgument, "exec format error").Proto()}, nil
		}
		p := newProject(t, shopFiles())
		if code, e := p.test(f.executor.flags("--remote-required")...); code != 3 || e.Data.Counts.Failed > 0 {
			t.Errorf("exit %d: %+v", code, e)
		}
		wantText(t, p.expectRemote(shopRan, 1, f.executor.flags()...).said(event.RemoteFailed), "its worker is Linux riscv64")
		newProject(t, shopFiles()).expectRemote(shopCached, 0, f.executor.flags()...)
	})

	t.Run("an action that no worker takes is cancelled", func(t *testing.T) {
		f := startFake(t)
		f.executor.fault = func(_ int, _ *repb.Command, stream operations) (*repb.ExecuteResponse, error) {
			stage, _ := anypb.New(&repb.ExecuteOperationMetadata{Stage: repb.ExecutionStage_QUEUED})
			err := stream.Send(&longrunningpb.Operation{Metadata: stage})
			<-stream.Context().Done()
			return nil, err
		}
		e := newProject(t, shopFiles()).expectRemote(shopRan, 0, f.executor.flags("--remote-timeout=2s", "--remote-required")...)
		if wantText(t, e.said(event.RemoteBusy), "no worker took it"); f.count("CancelOperation") != 1 {
			t.Error("it was not cancelled")
		}
	})

	t.Run("a cluster that falls silent under a batch is given up", func(t *testing.T) {
		f := startFake(t)
		f.executor.fault = func(n int, _ *repb.Command, stream operations) (*repb.ExecuteResponse, error) {
			if n > 1 {
				f.intercept(stall)
				return nil, stall(stream.Context(), "", n)
			}
			return nil, nil
		}
		e := newProject(t, shopFiles()).expectRemote(shopRan, 1, f.executor.flags("--remote-timeout=2s", "--remote-read-only")...)
		wantText(t, e.said(event.RemoteFailed), "no answer for 2s")
	})
}

func stall(ctx context.Context, _ string, _ int) error {
	<-ctx.Done()
	return ctx.Err()
}

// writeUnshared keeps another test's child from holding the file open, which
// would make it unfit to run.
func writeUnshared(path string, data []byte, mode os.FileMode) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, data, mode)
}
