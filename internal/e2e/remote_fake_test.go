package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"github.com/bazelbuild/remote-apis/build/bazel/semver"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/genproto/googleapis/bytestream"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	fakeInstance = "team/main"
	// messageLimit is that of Buildbarn's examples, which announce no limit on a batch.
	messageLimit = 2 << 20
)

// fakeCluster has what the reference worker lacks: faults on request, and the
// current protocol. It is built on the protocol's own generated code, and fails
// the test if a request breaks one of the protocol's rules. It has the limits that
// Buildbarn and NativeLink have by default.
type fakeCluster struct {
	repb.UnimplementedContentAddressableStorageServer
	bytestream.UnimplementedByteStreamServer

	t        testing.TB
	server   *grpc.Server
	address  string
	executor *fakeExecutor

	mu sync.Mutex
	// before can delay or refuse a call. n counts the calls of its method, from 1.
	before  func(ctx context.Context, method string, n int) error
	offer   *repb.CacheCapabilities
	calls   map[string]int
	blobs   map[string][]byte
	results map[string]*repb.ActionResult
	// compressed counts the blobs that came and went in that form.
	compressed int
}

func startFake(t testing.TB, options ...grpc.ServerOption) *fakeCluster {
	t.Helper()
	zstdOnly := []repb.Compressor_Value{repb.Compressor_ZSTD}
	f := &fakeCluster{
		t: t, calls: map[string]int{}, blobs: map[string][]byte{blobName(nil): {}}, results: map[string]*repb.ActionResult{},
		offer: &repb.CacheCapabilities{
			DigestFunctions:               []repb.DigestFunction_Value{repb.DigestFunction_BLAKE3, repb.DigestFunction_SHA256},
			ActionCacheUpdateCapabilities: &repb.ActionCacheUpdateCapabilities{UpdateEnabled: true},
			SupportedCompressors:          zstdOnly, SupportedBatchUpdateCompressors: zstdOnly,
		},
	}
	server := grpc.NewServer(append(options, grpc.MaxRecvMsgSize(messageLimit),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if err := f.admit(ctx, info.FullMethod); err != nil {
				return nil, err
			}
			if named, ok := request.(interface{ GetInstanceName() string }); ok && named.GetInstanceName() != fakeInstance {
				return nil, status.Error(codes.InvalidArgument, "no such instance")
			}
			// NativeLink would take an unset one for its own default, which may be BLAKE3.
			if r, ok := request.(interface {
				GetDigestFunction() repb.DigestFunction_Value
			}); ok && r.GetDigestFunction() != repb.DigestFunction_SHA256 {
				return nil, f.violation("%s names no digest function", info.FullMethod)
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := f.admit(stream.Context(), info.FullMethod); err != nil {
				return err
			}
			return handle(service, stream)
		}),
	)...)
	repb.RegisterCapabilitiesServer(server, f)
	repb.RegisterActionCacheServer(server, f)
	repb.RegisterContentAddressableStorageServer(server, f)
	bytestream.RegisterByteStreamServer(server, f)
	f.executor = &fakeExecutor{fakeCluster: f, maxTimeout: 20 * time.Minute}
	repb.RegisterExecutionServer(server, f.executor)
	longrunningpb.RegisterOperationsServer(server, f.executor)
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f.server, f.address = server, listener.Addr().String()
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return f
}

// ownBuilds spares a test that is not about them the upload of the standard library.
const ownBuilds = "--remote-own-builds"

// flags names the fake as the cache.
func (f *fakeCluster) flags(more ...string) []string {
	return append([]string{"--remote-cache", "grpc://" + f.address, "--remote-instance", fakeInstance, ownBuilds}, more...)
}

func (f *fakeCluster) locked(use func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	use()
}

func (f *fakeCluster) intercept(before func(ctx context.Context, method string, n int) error) {
	f.locked(func() { f.before, f.calls = before, map[string]int{} })
}

func (f *fakeCluster) count(method string) (n int) {
	f.locked(func() { n = f.calls[method] })
	return n
}

func (f *fakeCluster) admit(ctx context.Context, fullMethod string) error {
	method := path.Base(fullMethod)
	f.mu.Lock()
	f.calls[method]++
	before, n := f.before, f.calls[method]
	f.mu.Unlock()
	if before == nil {
		return nil
	}
	return before(ctx, method, n)
}

func (f *fakeCluster) violation(format string, args ...any) error {
	f.t.Errorf("against the protocol: "+format, args...)
	return status.Error(codes.InvalidArgument, "against the protocol")
}

func blobName(data []byte) string      { return fmt.Sprintf("%x/%d", sha256.Sum256(data), len(data)) }
func digestName(d *repb.Digest) string { return fmt.Sprintf("%s/%d", d.GetHash(), d.GetSizeBytes()) }

func (f *fakeCluster) GetCapabilities(context.Context, *repb.GetCapabilitiesRequest) (*repb.ServerCapabilities, error) {
	return &repb.ServerCapabilities{
		CacheCapabilities: proto.CloneOf(f.offer), LowApiVersion: &semver.SemVer{Major: 2, Minor: 3}, HighApiVersion: &semver.SemVer{Major: 2, Minor: 12},
		ExecutionCapabilities: &repb.ExecutionCapabilities{ExecEnabled: true, DigestFunctions: f.offer.GetDigestFunctions()},
	}, nil
}

// message reads a blob that must be a message in canonical form.
func (f *fakeCluster) message(d *repb.Digest, m proto.Message) error {
	data, ok := f.blobs[digestName(d)]
	if !ok {
		return status.Errorf(codes.FailedPrecondition, "%s is missing", digestName(d))
	}
	err := proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, m)
	if again, _ := proto.Marshal(m); err != nil || !bytes.Equal(again, data) {
		return f.violation("%v is not canonical: %v", m, err)
	}
	return nil
}

func (f *fakeCluster) GetActionResult(_ context.Context, r *repb.GetActionResultRequest) (*repb.ActionResult, error) {
	if result := f.results[digestName(r.GetActionDigest())]; result != nil {
		return result, nil
	}
	return nil, status.Error(codes.NotFound, "no such result")
}

func (f *fakeCluster) UpdateActionResult(_ context.Context, r *repb.UpdateActionResultRequest) (*repb.ActionResult, error) {
	if !f.offer.GetActionCacheUpdateCapabilities().GetUpdateEnabled() {
		return nil, status.Error(codes.PermissionDenied, "only workers may write")
	}
	action, command := &repb.Action{}, &repb.Command{}
	if err := errors.Join(f.message(r.GetActionDigest(), action), f.message(action.GetCommandDigest(), command)); err != nil {
		return nil, f.violation("a result came before its action: %v", err)
	}
	for _, file := range r.GetActionResult().GetOutputFiles() {
		if f.blobs[digestName(file.GetDigest())] == nil || !slices.Contains(command.GetOutputPaths(), file.GetPath()) {
			return nil, f.violation("the output %s is missing or not the command's", file.GetPath())
		}
	}
	f.results[digestName(r.GetActionDigest())] = r.GetActionResult()
	return r.GetActionResult(), nil
}

func (f *fakeCluster) FindMissingBlobs(_ context.Context, r *repb.FindMissingBlobsRequest) (*repb.FindMissingBlobsResponse, error) {
	missing := slices.DeleteFunc(r.GetBlobDigests(), func(d *repb.Digest) bool { return f.blobs[digestName(d)] != nil })
	return &repb.FindMissingBlobsResponse{MissingBlobDigests: missing}, nil
}

func (f *fakeCluster) store(name string, data []byte, compressed bool) (err error) {
	if compressed {
		f.compressed++
		data, err = zstd.DecodeTo(nil, data)
	}
	if err != nil || blobName(data) != name {
		return f.violation("the content of %s is another's: %v", name, err)
	}
	f.blobs[name] = data
	return nil
}

func (f *fakeCluster) withinLimit(size int64) error {
	if size > cmp.Or(f.offer.GetMaxBatchTotalSizeBytes(), messageLimit) {
		return f.violation("a batch has %d bytes", size)
	}
	return nil
}

func (f *fakeCluster) BatchUpdateBlobs(_ context.Context, r *repb.BatchUpdateBlobsRequest) (*repb.BatchUpdateBlobsResponse, error) {
	answer, size := &repb.BatchUpdateBlobsResponse{}, int64(0)
	for _, item := range r.GetRequests() {
		size += item.GetDigest().GetSizeBytes()
		err := f.store(digestName(item.GetDigest()), item.GetData(), item.GetCompressor() == repb.Compressor_ZSTD)
		answer.Responses = append(answer.Responses, &repb.BatchUpdateBlobsResponse_Response{Digest: item.GetDigest(), Status: status.Convert(err).Proto()})
	}
	return answer, f.withinLimit(size)
}

func (f *fakeCluster) load(name string, compressed bool) ([]byte, error) {
	data, ok := f.blobs[name]
	if !ok {
		return nil, status.Error(codes.NotFound, "no such blob")
	} else if compressed {
		f.compressed++
		data = zstd.EncodeTo(nil, data)
	}
	return data, nil
}

func (f *fakeCluster) BatchReadBlobs(_ context.Context, r *repb.BatchReadBlobsRequest) (*repb.BatchReadBlobsResponse, error) {
	answer, size := &repb.BatchReadBlobsResponse{}, int64(0)
	for _, d := range r.GetDigests() {
		item := &repb.BatchReadBlobsResponse_Response{Digest: d}
		if slices.Contains(r.GetAcceptableCompressors(), repb.Compressor_ZSTD) {
			item.Compressor = repb.Compressor_ZSTD
		}
		data, err := f.load(digestName(d), item.Compressor == repb.Compressor_ZSTD)
		item.Data, item.Status = data, status.Convert(err).Proto()
		answer.Responses, size = append(answer.Responses, item), size+d.GetSizeBytes()
	}
	return answer, f.withinLimit(size)
}

var resourceName = regexp.MustCompile(`^` + fakeInstance + `/(uploads/[0-9a-f-]{36}/)?(blobs|compressed-blobs/zstd)/([0-9a-f]{64}/\d+)$`)

func (f *fakeCluster) Read(r *bytestream.ReadRequest, stream bytestream.ByteStream_ReadServer) (err error) {
	name := resourceName.FindStringSubmatch(r.GetResourceName())
	if name == nil || name[1] != "" {
		return f.violation("cannot read %q", r.GetResourceName())
	}
	var data []byte
	f.locked(func() { data, err = f.load(name[3], name[2] != "blobs") })
	for chunk := range slices.Chunk(data, max(1000, len(data)/16)) {
		err = stream.Send(&bytestream.ReadResponse{Data: chunk})
	}
	return err
}

func (f *fakeCluster) Write(stream bytestream.ByteStream_WriteServer) error {
	var (
		name []string
		data []byte
	)
	for finished := false; !finished; {
		r, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return f.violation("an upload lacks finish_write")
		} else if err != nil {
			return err
		}
		if name == nil {
			name = resourceName.FindStringSubmatch(r.GetResourceName())
		}
		if name == nil || name[1] == "" || r.GetWriteOffset() != int64(len(data)) {
			return f.violation("cannot write %q at %d", r.GetResourceName(), r.GetWriteOffset())
		}
		data, finished = append(data, r.GetData()...), r.GetFinishWrite()
	}
	var err error
	if f.locked(func() { err = f.store(name[3], data, name[2] != "blobs") }); err != nil {
		return err
	}
	return stream.SendAndClose(&bytestream.WriteResponse{CommittedSize: int64(len(data))})
}
