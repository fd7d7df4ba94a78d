// Command assay runs a project's tests as hermetic, content-addressed actions.
// It reruns a test only when something that the test really used has changed.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/service"
	"github.com/assay-build/assay/sandbox"
)

func main() {
	sandbox.Init()
	service.Init()
	remote.Init(cluster.Work)
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	// Most runs are over before a collection would pay for itself, so the first waits
	// for a heap of 48 MB. The ballast spaces out the later ones. It takes no memory,
	// as it is never touched.
	debug.SetGCPercent(1200)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, 200)
	defer runtime.KeepAlive(make([]byte, 16<<20))
	// A signal that nohup or a shell has set to be ignored stays so, also in children.
	endings := slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored)
	ctx, stop := signal.NotifyContext(context.Background(), append(endings, syscall.SIGTERM)...)
	defer stop()
	ctx, quit := context.WithCancelCause(ctx)
	defer quit(nil)
	go passOnQuit(quit)
	// A closed pipe must not end assay before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return newApp(os.Stdout, os.Stderr).execute(ctx, args)
}

// passOnQuit makes ctrl-\ show the goroutines of the running tests. A second one shows assay's own.
func passOnQuit(quit context.CancelCauseFunc) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGQUIT)
	<-signals
	signal.Reset(syscall.SIGQUIT)
	quit(sandbox.Stop{Signal: syscall.SIGQUIT})
}

// release is set by scripts/release.
var release string

// version is the release, or else the tag or commit that the go command built.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
