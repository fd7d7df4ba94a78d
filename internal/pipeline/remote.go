package pipeline

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/secret"
)

// cluster is the remote cluster of one run.
type cluster struct {
	*remote.Cluster
	settings config.Remote
	// worker is what the executor's workers are, once one has answered.
	worker workerHost
	// durations holds how long tests took in results that no longer hold.
	durations map[string]time.Duration
}

// openCluster connects to nothing. It returns nil if no cluster is named.
func (s *Session) openCluster(file config.Remote, overrides []config.Override) (*cluster, error) {
	settings, err := file.Resolve(s.Root, s.Dir, overrides)
	c := &cluster{settings: settings, durations: map[string]time.Duration{}}
	if err != nil || settings.Cache+settings.Executor == "" {
		return nil, err
	}
	options := remote.Options{
		Cache: settings.Cache, Executor: settings.Executor, Instance: settings.Instance, Platform: settings.Properties,
		Headers: settings.Headers, Timeout: settings.Timeout,
	}
	if options.TLS, err = readTLS(settings); err == nil {
		c.Cluster, err = remote.Open(options)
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

// fault words an error of the cluster. The cluster repeats its first failure, so
// a run shows that once.
func (c *cluster) fault(err error) event.Diagnostic {
	if c.settings.Required {
		return event.Errorf(event.RemoteFailed, "the remote cluster at %v", err).WithHelp("see `assay doctor`; without --remote-required the run would go on locally")
	}
	return event.Warnf(event.RemoteFailed, "the remote cluster at %v", err).WithHelp("no verdict depends on it; see `assay doctor`")
}

// tokens returns the last word of each header whose name or length suggests a key.
func (c *cluster) tokens() (tokens []string) {
	const long = 16
	for name, header := range c.settings.Headers {
		token := header[strings.LastIndexByte(header, ' ')+1:]
		if secret.In(name, token) || len(token) >= long {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func holdsAny(text string, tokens []string) bool {
	return slices.ContainsFunc(tokens, func(token string) bool { return strings.Contains(text, token) })
}

// hideHeaders keeps the cluster's keys out of the output of a test that has one
// among its variables, whatever the variable is called.
func (c *cluster) hideHeaders(e *environment) {
	held := slices.DeleteFunc(c.tokens(), func(token string) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(e.values)), func(value string) bool { return strings.Contains(value, token) })
	})
	e.secrets = secret.Find(e.values, held...)
}

// CheckRemote says what the cluster offers. It is empty if none is named.
func (s *Session) CheckRemote(ctx context.Context, overrides []config.Override) []event.Check {
	file, _ := config.Load(s.Root) // The workspace's check reports an error.
	c, err := s.openCluster(file.Remote, overrides)
	if err != nil {
		return []event.Check{lacking("remote", Diagnose(err))}
	} else if c == nil {
		return nil
	}
	defer c.Close()
	description, err := c.Describe(ctx)
	if err != nil {
		return []event.Check{lacking("remote", event.Errorf(event.RemoteFailed, "%v", err).
			WithHelp("check the address (grpcs:// for TLS, grpc:// without), the instance name, and the header or certificate that logs in"))}
	}
	if c.settings.ReadOnly {
		description += "; read-only"
	}
	checks := []event.Check{fine("remote", "%s", description)}
	if c.settings.Executor != "" {
		checks = append(checks, s.checkWorker(ctx, c))
	}
	return checks
}
