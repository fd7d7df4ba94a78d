package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	repb "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/assay-build/assay/internal/event"
)

const shopRanThere = "TestAdd=ran* TestDouble=ran* TestRate=ran*"

// doctor returns its words with single spaces.
func (p *project) doctor(args ...string) []string {
	p.t.Helper()
	out, err := p.command(append([]string{"doctor"}, args...)...).CombinedOutput()
	if err != nil {
		p.t.Errorf("doctor: %v\n%s", err, out)
	}
	return []string{strings.Join(strings.Fields(string(out)), " ")}
}

func TestRemoteLimitsOfRealServers(t *testing.T) {
	needNamespaces(t)
	t.Parallel()

	// Buildbarn announces no limit, and NativeLink 64 KiB.
	t.Run("doctor moves more than a message holds", func(t *testing.T) {
		for _, limit := range []int64{0, 64 << 10} {
			f := startFake(t)
			f.locked(func() { f.offer.MaxBatchTotalSizeBytes = limit })
			p := newProject(t, shopFiles())
			wantText(t, p.doctor(f.flags()...), "results were written and read back")
			f.intercept(refuse(codes.PermissionDenied, "Read"))
			wantText(t, p.doctor(f.flags()...), "permission denied: not now")
		}
	})

	t.Run("a timeout that is refused is left to the server", func(t *testing.T) {
		f := startFake(t)
		f.executor.maxTimeout = 5 * time.Minute
		p := newProject(t, shopFiles())
		p.expectRemote(shopRanThere, 0, f.executor.flags()...)
		f.intercept(nil)
		if wantText(t, p.doctor(f.executor.flags()...), "ok worker"); f.count("Execute") != 3 {
			t.Errorf("doctor made %d attempts, want an hour, 20 minutes and none", f.count("Execute"))
		}
	})

	t.Run("a full queue is no fault", func(t *testing.T) {
		f := startFake(t)
		f.intercept(refuse(codes.ResourceExhausted, "Execute"))
		p := newProject(t, shopFiles())
		wantText(t, p.expectRemote(shopRan, 0, f.executor.flags("--remote-required")...).said(event.RemoteBusy), "it is busy")
		wantText(t, p.doctor(f.executor.flags()...), "it is busy")
	})

	t.Run("a batch waits for as long as the run's other batches take", func(t *testing.T) {
		t.Parallel()
		f := startFake(t)
		var worker sync.Mutex
		f.executor.fault = func(n int, _ *repb.Command, stream operations) (*repb.ExecuteResponse, error) {
			enter := func(stage repb.ExecutionStage_Value) error {
				metadata, _ := anypb.New(&repb.ExecuteOperationMetadata{Stage: stage})
				return stream.Send(&longrunningpb.Operation{Metadata: metadata})
			}
			if err := enter(repb.ExecutionStage_QUEUED); err != nil {
				return nil, err
			}
			worker.Lock()
			defer worker.Unlock()
			// Each batch asks for the capabilities once a timeout, and gives up on a queue after six.
			err, before := enter(repb.ExecutionStage_EXECUTING), f.count("GetCapabilities")
			if n == 2 && !soon(func() bool { return f.count("GetCapabilities") > before+2*7 }) {
				err = status.Error(codes.Internal, "the client has gone")
			}
			return nil, err
		}
		bodies := map[string]string{}
		for _, name := range strings.Split("ABCDEFGHIJKLMNOPQRSTUVWXY", "") { // They make two batches.
			bodies[name] = ""
		}
		code, e := newProject(t, testsOf(bodies)).test(f.executor.flags("--remote-timeout=2s")...)
		if code != 0 || len(e.Diagnostics) > 0 || f.executor.accepted.Load() != 3 {
			t.Errorf("exit %d after %d actions: %+v", code, f.executor.accepted.Load(), e.Diagnostics)
		}
	})
}

func TestRemoteCacheThatOnlyWorkersWrite(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	start := func(t *testing.T) *fakeExecutor {
		f := startFake(t)
		f.locked(func() { f.offer.ActionCacheUpdateCapabilities.UpdateEnabled = false })
		return f.executor
	}

	const trust = "--remote-trust-clients"

	t.Run("a second machine reuses a worker's answer to the same batch", func(t *testing.T) {
		x, place := start(t), filepath.Join(t.TempDir(), "checkout")
		machine := func() *project { return newProject(t, shopFiles()).moveTo(place) }
		machine().expectRemote(shopRanThere, 0, x.flags("--remote-read-only")...)
		machine().expectRemote(shopRanThere, 0, x.flags("--remote-required")...)
		second, before := machine(), x.accepted.Load()
		if second.expectRemote("TestAdd=cached* TestDouble=cached* TestRate=cached*", 0, x.flags()...); x.accepted.Load() != before+1 {
			t.Error("it sent more than the action that meets the workers")
		}
		wantText(t, second.doctor(x.flags()...), "a worker cached its answer")
		machine().expectRemote(shopRanThere, 0, x.flags("--no-cache")...)

		// Other inputs make another batch, and a failure is never reused.
		for _, want := range []string{"TestAdd=ran* TestDouble=ran* TestRate=failed*", "TestAdd=cached* TestDouble=cached* TestRate=failed*"} {
			p := machine()
			p.write(map[string]string{"testdata/rate.txt": "8"})
			if e := p.expectRemote(want, 0, x.flags()...); e.Data.Counts.Executed != 3-strings.Count(want, "cached") {
				t.Errorf("it counts %+v", e.Data.Counts)
			}
		}
	})

	t.Run("so it does for a batch with a service and a migration", func(t *testing.T) {
		needProgram(t, "psql")
		needProgram(t, "redis-server")
		x, place, files := start(t), filepath.Join(t.TempDir(), "checkout"), servedFiles()
		for _, want := range []string{"TestRedis=ran* TestTable=ran*", "TestRedis=cached* TestTable=cached*"} {
			newProject(t, files).moveTo(place).expectRemote(want, 0, x.flags()...)
		}
	})

	t.Run("clients that trust each other reuse what a worker ran, and no more", func(t *testing.T) {
		x := start(t)
		first := newProject(t, shopFiles())
		first.write(map[string]string{".gitignore": "testdata"})
		first.shell("git init -q")
		first.expectRemote("TestAdd=ran* TestDouble=ran* TestRate=ran", 0, x.flags(trust, "--remote-required")...)
		// The action cache has it now, whichever worker is asked.
		if err := os.RemoveAll(x.cache); err != nil {
			t.Fatal(err)
		}
		second := newProject(t, shopFiles())
		second.expectRemote("TestAdd=cached* TestDouble=cached* TestRate=ran*", 0, x.flags(trust)...)
		second.replace("shop.go", "2 * a", "a + a")
		second.expectRemote("TestAdd=cached* TestDouble=ran* TestRate=cached*", 0, x.flags(trust)...)

		before := x.accepted.Load()
		if e := newProject(t, shopFiles()).expectRemote(shopCached, 0, x.flags(trust)...); e.Data.StagesMS.Build != 0 || x.accepted.Load() != before {
			t.Error("a third machine built or executed something")
		}
		// No other client takes their word.
		newProject(t, shopFiles()).expectRemote(shopRanThere, 0, x.flags()...)
		wantText(t, second.doctor(x.flags(trust)...), "read back, through workers")

		// A client that may write has no need to trust whoever may execute.
		x.locked(func() { x.offer.ActionCacheUpdateCapabilities.UpdateEnabled = true })
		newProject(t, shopFiles()).expectRemote(shopRan, 0, x.flags(trust)...)
	})

	t.Run("a worker that may not write either answers the same batch from its folder", func(t *testing.T) {
		x, place := start(t), filepath.Join(t.TempDir(), "checkout")
		x.cachesNothing = true
		machine := func() *project { return newProject(t, shopFiles()).moveTo(place) }
		machine().expectRemote(shopRanThere, 0, x.flags()...)
		machine().expectRemote("TestAdd=cached* TestDouble=cached* TestRate=cached*", 0, x.flags()...)
		machine().expectRemote(shopRanThere, 0, x.flags("--no-cache")...)
		changed := machine()
		changed.write(map[string]string{"testdata/rate.txt": "8"})
		changed.expectRemote("TestAdd=ran* TestDouble=ran* TestRate=failed*", 0, x.flags()...)
		// Once workers may write, that folder is not trusted.
		x.locked(func() { x.cachesNothing = false })
		machine().expectRemote(shopRanThere, 0, x.flags()...)
	})

	t.Run("no index is shared if workers may not write either", func(t *testing.T) {
		x := start(t)
		x.cachesNothing = true
		p := newProject(t, shopFiles())
		p.expectRemote(shopRanThere, 0, x.flags("--remote-required")...)
		wantText(t, p.doctor(x.flags()...), "nor from its workers")
		for range 2 { // A worker's own copy of the index could hold a pass that was withdrawn.
			wantText(t, newProject(t, shopFiles()).expectRemote(shopRanThere, 1, x.flags(trust)...).said(event.RemoteFailed), "nor from its workers")
		}
		if err := os.Chmod(x.cache, 0o777); err != nil {
			t.Fatal(err)
		}
		wantText(t, newProject(t, shopFiles()).expectRemote(shopRanThere, 1, x.flags(trust)...).said(event.RemoteFailed), "writable by their user alone")
	})

	t.Run("workers need not share a folder", func(t *testing.T) {
		x := start(t)
		x.workers = 3
		newProject(t, shopFiles()).expectRemote(shopRanThere, 0, x.flags(trust)...)
		newProject(t, shopFiles()).expectRemote(shopCached, 0, x.flags(trust)...)
	})

	t.Run("workers that keep nothing cost one warning", func(t *testing.T) {
		x := start(t)
		x.workers = 1000
		wantText(t, newProject(t, shopFiles()).expectRemote(shopRanThere, 1, x.flags(trust)...).said(event.RemoteFailed), "kept none")
	})
}
