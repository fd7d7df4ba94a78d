package remote_test

import (
	"context"
	"log"
	"net"
	"sync"

	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// memoryCache is the least server that the example needs. The end-to-end tests
// have a strict one, and Bazel's own.
type memoryCache struct {
	repb.UnimplementedContentAddressableStorageServer
	blobs, results sync.Map // by hash
}

func startCache() (address string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	server, cache := grpc.NewServer(), &memoryCache{}
	repb.RegisterCapabilitiesServer(server, cache)
	repb.RegisterActionCacheServer(server, cache)
	repb.RegisterContentAddressableStorageServer(server, cache)
	go func() { _ = server.Serve(listener) }()
	return "grpc://" + listener.Addr().String(), server.Stop
}

func (*memoryCache) GetCapabilities(context.Context, *repb.GetCapabilitiesRequest) (*repb.ServerCapabilities, error) {
	return &repb.ServerCapabilities{CacheCapabilities: &repb.CacheCapabilities{
		DigestFunctions:               []repb.DigestFunction_Value{repb.DigestFunction_SHA256},
		ActionCacheUpdateCapabilities: &repb.ActionCacheUpdateCapabilities{UpdateEnabled: true},
	}}, nil
}

func (m *memoryCache) GetActionResult(_ context.Context, r *repb.GetActionResultRequest) (*repb.ActionResult, error) {
	if result, ok := m.results.Load(r.GetActionDigest().GetHash()); ok {
		return result.(*repb.ActionResult), nil
	}
	return nil, status.Error(codes.NotFound, "no such result")
}

func (m *memoryCache) UpdateActionResult(_ context.Context, r *repb.UpdateActionResultRequest) (*repb.ActionResult, error) {
	m.results.Store(r.GetActionDigest().GetHash(), r.GetActionResult())
	return r.GetActionResult(), nil
}

func (*memoryCache) FindMissingBlobs(_ context.Context, r *repb.FindMissingBlobsRequest) (*repb.FindMissingBlobsResponse, error) {
	return &repb.FindMissingBlobsResponse{MissingBlobDigests: r.GetBlobDigests()}, nil
}

func (m *memoryCache) BatchUpdateBlobs(_ context.Context, r *repb.BatchUpdateBlobsRequest) (*repb.BatchUpdateBlobsResponse, error) {
	for _, item := range r.GetRequests() {
		m.blobs.Store(item.GetDigest().GetHash(), item.GetData())
	}
	return &repb.BatchUpdateBlobsResponse{}, nil
}

func (m *memoryCache) BatchReadBlobs(_ context.Context, r *repb.BatchReadBlobsRequest) (*repb.BatchReadBlobsResponse, error) {
	answer := &repb.BatchReadBlobsResponse{}
	for _, d := range r.GetDigests() {
		if data, ok := m.blobs.Load(d.GetHash()); ok {
			answer.Responses = append(answer.Responses, &repb.BatchReadBlobsResponse_Response{Digest: d, Data: data.([]byte)})
		}
	}
	return answer, nil
}
