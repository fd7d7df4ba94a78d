package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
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
	if !c.settings.ReadOnly {
		checks = append(checks, c.checkSharing(ctx)...)
	}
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

// checkRepeating runs an empty batch, and looks for the worker's answer in the action cache.
func (c *Cluster) checkRepeating(ctx context.Context) []event.Check {
	job, request := remote.Job{Root: c.workspace.Root, Timeout: jobOverhead, Repeatable: true}, &batchRequest{Root: rand.Text()}
	if _, err := c.send(ctx, job, request); err != nil {
		return nil // The check of the worker says why.
	} else if answer, err := c.send(ctx, job, request); err == nil && answer.Reused {
		return []event.Check{event.Fine("sharing", "a worker cached its answer, for machines that send the same batch")}
	}
	d := event.Warnf(event.RemoteFailed, "%s: it takes no results from this client, nor from its workers", c.client.Address())
	return []event.Check{d.WithHelp("let its workers write the action cache; until then, each reuses only the answers in its own worker_cache").Check("sharing")}
}

// checkSharing writes results and reads them back. They fill several of the largest batches, and one stream.
func (c *Cluster) checkSharing(ctx context.Context) []event.Check {
	share, way := c.client.Share, ""
	if leaves := c.leavesToWorkers(ctx); leaves && !c.mayRelay() {
		return c.checkRepeating(ctx)
	} else if leaves {
		share, way = c.client.ShareThroughWorkers, ", through workers"
	} else if writable, _ := c.client.Writable(ctx); !writable {
		return nil // The description says so.
	}
	var (
		runs []actions.Run
		keys []actions.Key
	)
	for i, kilobytes := range []int{500, 500, 500, 500, 500, 1100} {
		key, data := cas.Join("doctor", strconv.Itoa(i)), make([]byte, kilobytes<<10)
		_, _ = rand.Read(data) // It cannot fail.
		// Each source has a blob of its own.
		runs = append(runs, actions.Run{Key: actions.Key(key), Trace: &actions.Trace{Snapshot: key}, Result: actions.Result{Report: data}})
		keys = append(keys, actions.Key(key))
	}
	found, err := 0, share(ctx, runs)
	if err == nil {
		err = c.client.Find(ctx, keys, func(i int, run actions.Run) bool {
			same := bytes.Equal(run.Result.Report, runs[i].Result.Report)
			if same {
				found++
			}
			return same
		})
	}
	// Runs go on without sharing, so neither is an error.
	switch {
	case errors.Is(err, remote.ErrBusy):
		return []event.Check{busy(err).Check("sharing")}
	case err != nil:
		return []event.Check{event.Warnf(event.RemoteFailed, "%v", err).WithHelp("if this machine is not meant to write, use --remote-read-only").Check("sharing")}
	case found < len(runs):
		d := event.Warnf(event.RemoteFailed, "%s: it gave back %d of the %d results that it had just taken", c.client.Address(), found, len(runs))
		return []event.Check{d.WithHelp("check the size of its storage, and that all its servers share it").Check("sharing")}
	}
	return []event.Check{event.Fine("sharing", "results were written and read back%s", way)}
}
