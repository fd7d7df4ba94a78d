package e2e

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/assay-build/assay/internal/event"
)

func TestRemoteCacheOnTheCurrentProtocol(t *testing.T) {
	t.Parallel()
	// The smaller limit sends every result through ByteStream.
	for limit, read := range map[int64]string{0: "BatchReadBlobs", 300: "Read"} {
		f := startFake(t)
		f.locked(func() { f.offer.MaxBatchTotalSizeBytes = limit })
		newProject(t, shopFiles()).expectRemote(shopRan, 0, f.flags()...)
		newProject(t, shopFiles()).expectRemote(shopCached, 0, f.flags()...)
		calls := f.count(read)
		f.locked(func() {
			if calls == 0 || f.compressed < 2 {
				t.Errorf("limit %d: %d calls of %s and %d compressed blobs", limit, calls, read, f.compressed)
			}
			// This server hands out what it has without checking it.
			for name, data := range f.blobs {
				f.blobs[name] = bytes.ReplaceAll(data, []byte("unit"), []byte("http"))
			}
		})
		wantText(t, newProject(t, shopFiles()).expectRemote(shopRan, 1, f.flags()...).said(event.RemoteFailed), "damaged")
	}
}

func refuse(code codes.Code, methods ...string) func(context.Context, string, int) error {
	return func(_ context.Context, method string, _ int) error {
		for _, refused := range methods {
			if method == refused {
				return status.Error(code, "not now")
			}
		}
		return nil
	}
}

func TestRemoteFaultsCostOneWarning(t *testing.T) {
	t.Parallel()
	later, _ := status.New(codes.Unavailable, "come back tomorrow").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(24 * time.Hour)})
	for want, before := range map[string]func(context.Context, string, int) error{
		"unavailable: not now":        refuse(codes.Unavailable, "GetActionResult"),
		"resource exhausted: not now": refuse(codes.ResourceExhausted, "BatchUpdateBlobs"),
		"takes no results":            refuse(codes.PermissionDenied, "UpdateActionResult"),
		"come back tomorrow":          func(context.Context, string, int) error { return later.Err() },
		"no answer for 1s":            stall,
	} {
		t.Run(want, func(t *testing.T) {
			f, timeout := startFake(t), "--remote-timeout=1m"
			if f.intercept(before); strings.HasPrefix(want, "no answer") {
				timeout = "--remote-timeout=1s"
			}
			wantText(t, newProject(t, shopFiles()).expectRemote(shopRan, 1, f.flags(timeout)...).said(event.RemoteFailed), want)
			if n := f.count("GetCapabilities"); n > 1 {
				t.Errorf("it connected %d times", n)
			}
		})
	}
}

func TestRemoteCallsAreRetried(t *testing.T) {
	t.Parallel()
	f := startFake(t)
	f.intercept(func(_ context.Context, _ string, n int) error {
		if n <= 2 {
			return status.Error(codes.Unavailable, "restarting")
		}
		return nil
	})
	newProject(t, shopFiles()).expectRemote(shopRan, 0, f.flags()...)
	p := newProject(t, shopFiles())
	p.expectRemote(shopCached, 0, f.flags()...)

	f.intercept(nil)
	if p.expectRemote(shopCached, 0, f.flags()...); f.count("GetCapabilities") > 0 {
		t.Error("a run with no miss connected")
	}
}

func TestRemoteClusterThatIsUnreachable(t *testing.T) {
	t.Parallel()
	p, url := newProject(t, shopFiles()), "grpc://"+freeAddress(t).String()
	p.write(map[string]string{"assay.toml": "[remote]\ncache = \"" + url + "\"\n"})
	if code, e := p.test("--remote-required"); code != 3 || e.Data.Counts.Total != 0 || len(e.said(event.RemoteFailed)) != 1 {
		t.Errorf("exit %d: %+v", code, e)
	}
	wantText(t, p.expectRemote(shopRan, 1).said(event.RemoteFailed), url+": unavailable")
	p.expectRemote(shopRan, 0, "--no-cache", "--remote-cache=off")

	doctor := p.command("doctor")
	if out, _ := doctor.Output(); doctor.ProcessState.ExitCode() != 3 || !strings.Contains(string(out), "connection refused") {
		t.Errorf("doctor: %s", out)
	}
}
