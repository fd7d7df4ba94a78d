// Package cluster is assay's use of a Remote Execution API cluster: it shares results
// through the cache, sends tests and actions to workers, and checks that what a worker
// saw is what this machine has. It is also the worker's side of that.
//
// No verdict depends on a cluster, so its faults are told, and the run goes on here.
package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/secret"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
)

// Cluster is the remote cluster of one run. It is safe for concurrent use.
type Cluster struct {
	client    *remote.Cluster
	settings  config.Remote
	workspace *workspace.Workspace
	// migration is nil unless workers are to run a migrate command.
	migration *Migration
	// repeats is set by Meet: see Repeats.
	repeats bool
	// remembers says that workers are to keep their own answers: see nobodyWrites.
	remembers bool
	tell      func(...event.Diagnostic)
	ctx       context.Context //nolint:containedctx // Uploads outlast the calls that start them.

	// fault is the first, and noWork says that workers get no more.
	fault  atomic.Pointer[event.Diagnostic]
	noWork atomic.Bool

	mu sync.Mutex
	// unshared waits for the upload that is under way. refused stops the uploads after the first error.
	unshared           []actions.Run
	uploading, refused bool
	uploads            sync.WaitGroup
	// relayed waits for Close, where only workers may write. It has each key's last run.
	relayed map[actions.Key]actions.Run
	// sharingFiles lets one upload of files run at a time. filesRefused stops them after the first error.
	sharingFiles sync.Mutex
	filesRefused bool
}

// Open connects to nothing. It returns nil if no cluster is named. tell gets each fault,
// which is an error if the settings require a cluster.
func Open(ctx context.Context, w *workspace.Workspace, settings config.Remote, tell func(...event.Diagnostic)) (_ *Cluster, err error) {
	if settings.Cache+settings.Executor == "" {
		return nil, nil
	}
	c := &Cluster{settings: settings, workspace: w, tell: tell, ctx: ctx, relayed: map[actions.Key]actions.Run{}}
	options := remote.Options{
		Cache: settings.Cache, Executor: settings.Executor, Instance: settings.Instance, Platform: settings.Properties,
		Headers: settings.Headers, Timeout: settings.Timeout,
		ThroughWorkers: c.mayRelay(), WorkerFolder: settings.WorkerCache,
	}
	if settings.CredentialHelpers != nil {
		options.Credentials = c.askHelper
	}
	if options.TLS, err = readTLS(settings); err == nil {
		c.client, err = remote.Open(options)
	}
	if err != nil {
		return nil, event.Errorf(event.ConfigInvalid, "cannot use the remote cluster: %v", err).WithHelp("check the --remote flags, ASSAY_REMOTE_* and [remote] in " + config.Name)
	}
	return c, nil
}

// readTLS names no file in its errors: a key may have been given in place of its path.
func readTLS(settings config.Remote) (*tls.Config, error) {
	if settings.CA+settings.Cert+settings.Key == "" {
		return nil, nil
	}
	if (settings.Cert == "") != (settings.Key == "") {
		return nil, errors.New("a client certificate needs both cert and key")
	}
	pem := map[string][]byte{}
	for _, file := range [][2]string{{"ca", settings.CA}, {"cert", settings.Cert}, {"key", settings.Key}} {
		var err error
		if pem[file[0]], err = os.ReadFile(file[1]); err != nil && file[1] != "" {
			return nil, fmt.Errorf("cannot read the file that %s names: %w", file[0], errors.Unwrap(err))
		}
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if settings.CA != "" {
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(pem["ca"]) {
			return nil, errors.New("the file that ca names holds no certificate in PEM form")
		}
	}
	if settings.Cert != "" {
		pair, err := tls.X509KeyPair(pem["cert"], pem["key"])
		if err != nil {
			return nil, fmt.Errorf("cert and key are not a certificate and its key in PEM form: %w", err)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	return c, nil
}

// Close waits for the uploads. c may be nil.
func (c *Cluster) Close() {
	if c != nil {
		c.uploads.Wait()
		c.relay()
		c.client.Close()
	}
}

// report tells of an error, unless ctx has ended, and reports whether there was one.
func (c *Cluster) report(ctx context.Context, err error) bool {
	if err == nil || ctx.Err() != nil {
		return err != nil
	} else if errors.Is(err, remote.ErrBusy) {
		c.tell(busy(err))
		return true
	}
	d := failed(err)
	if c.settings.Required {
		d.Severity, d.Help = event.Error, "see `assay doctor`; without --remote-required the run would go on locally"
	}
	c.fault.CompareAndSwap(nil, &d)
	c.tell(d)
	return true
}

func failed(err error) event.Diagnostic {
	return event.Warnf(event.RemoteFailed, "the remote cluster at %v", err).WithHelp("no verdict depends on it; see `assay doctor`")
}

// busy is never an error. A queue without workers looks the same as a long one.
func busy(err error) event.Diagnostic {
	return event.Warnf(event.RemoteBusy, "the remote cluster at %v", err).
		WithHelp("this machine does the work; a longer --remote-timeout waits longer. If it is always so, check that workers have the --remote-property values")
}

// Fault returns the first that was told, or nil. c may be nil.
func (c *Cluster) Fault() *event.Diagnostic {
	if c == nil {
		return nil
	}
	return c.fault.Load()
}

// Find offers accept the results under each key, newest first, until it takes one.
func (c *Cluster) Find(ctx context.Context, keys []actions.Key, accept func(key int, run actions.Run) bool) {
	c.report(ctx, c.client.Find(ctx, keys, accept))
}

// Tokens returns the last word of each header whose name or length suggests a key.
func Tokens(settings config.Remote) (tokens []string) {
	const long = 16
	for name, header := range settings.Headers {
		if token := header[strings.LastIndexByte(header, ' ')+1:]; secret.In(name, token) || len(token) >= long {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// Facts gives the names for what only a worker has. They hold for as long as the same
// executor, instance and platform properties are asked for.
func Facts(settings config.Remote, section config.Postgres) trace.Facts {
	if settings.Executor == "" {
		return trace.Facts{}
	}
	parts := []string{settings.Executor, settings.Instance}
	for _, property := range slices.Sorted(maps.Keys(settings.Properties)) {
		parts = append(parts, property, settings.Properties[property])
	}
	platform := cas.Join(parts...)
	section.Line = 0
	text, _ := json.Marshal(section) // Strings and numbers always encode.
	database := cas.Join(append(parts, string(text))...)
	return trace.Facts{trace.Platform: func() cas.Digest { return platform }, trace.WorkerDatabase: func() cas.Digest { return database }}
}
