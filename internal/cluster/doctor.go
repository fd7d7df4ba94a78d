package cluster

import (
	"context"
	"errors"

	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/sandbox"
)

// Doctor says what the cluster and its workers offer.
func (c *Cluster) Doctor(ctx context.Context) []event.Check {
	description, err := c.client.Describe(ctx)
	if err != nil {
		return []event.Check{event.Errorf(event.RemoteFailed, "%v", err).
			WithHelp("check the address (grpcs:// for TLS, grpc:// without), the instance name, and the header or certificate that logs in").Check("remote")}
	}
	if c.settings.ReadOnly {
		description += "; read-only"
	}
	checks := []event.Check{event.Fine("remote", "%s", description)}
	if c.settings.Executor == "" {
		return checks
	}
	answer, err := c.greet(ctx, jobLimit) // A server may refuse what only a long batch asks for.
	if errors.Is(err, remote.ErrBusy) {
		return append(checks, busy(err).Check("worker"))
	} else if err != nil {
		return append(checks, event.Errorf(event.RemoteFailed, "%v", err).WithHelp("choose workers of this machine's OS and architecture with --remote-property").Check("worker"))
	}
	check := event.Fine("worker", "sandbox level %s, with PostgreSQL", answer.Machine.Level)
	if !answer.Postgres {
		check = event.Fine("worker", "sandbox level %s, without PostgreSQL: tests that connect to it run here", answer.Machine.Level)
	}
	if answer.Machine.Level != sandbox.Namespaces {
		check.Severity, check.Help = event.Warning, answer.Weakness
	}
	return append(checks, check)
}
