package cluster

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// Migration is a project's migrate command, as a worker runs it. What it used there
// joins the trace of each test that connects, as what a service used does.
type Migration struct {
	// Key covers all that is known of it before it runs.
	Key    cas.Digest
	Action executor.Action
	// Observe stays on this machine.
	Observe func(executor.Outcome) trace.Observation `json:"-"`
}

// SetMigration has workers run a migrate command. It must come before any batch.
func (c *Cluster) SetMigration(m *Migration) { c.migration = m }

// migrated is a run of the command on a worker.
type migrated struct {
	Outcome sandbox.Outcome
	// Template covers the command and the files that it used.
	Template string
}

// workerMigration makes a worker's template, and remembers for later batches what that was made from.
type workerMigration struct {
	*worker
	// last is the run behind the template.
	last atomic.Pointer[migrated]
}

func (m *workerMigration) file() string {
	return filepath.Join(m.workspace.Store.Dir(), "migrated-"+cas.Join(m.request.Migration.Key.String(), m.job.Root).String())
}

// template leaves out modification times, as the trace of a migration does.
func (m *workerMigration) template(accesses []sandbox.Access) string {
	digests, parts := executor.Digests(graph.NewFiles(m.job.Root, m.workspace.Memo), accesses), []string{m.request.Migration.Key.String()}
	for _, name := range slices.Sorted(maps.Keys(digests)) {
		if !strings.HasPrefix(name, string(graph.ModTime)+" ") {
			parts = append(parts, name, digests[name].String())
		}
	}
	return cas.Join(parts...).String()
}

func (m *workerMigration) key(context.Context) (string, error) {
	earlier := &migrated{}
	data, _ := os.ReadFile(m.file()) // Then it runs again.
	if known := gob.NewDecoder(bytes.NewReader(data)).Decode(earlier) == nil; known && earlier.Template == m.template(earlier.Outcome.Accesses) {
		m.last.Store(earlier)
		return earlier.Template, nil
	}
	return "", nil
}

func (m *workerMigration) migrate(ctx context.Context, lease *postgres.Lease) (string, error) {
	e := m.executor
	e.Attach = func(command *sandbox.Command) error { return lease.Attach(command, e.Sandbox.Level()) }
	outcome, limit, err := workspace.Execute(ctx, e, "the migrate command", m.request.Migration.Action)
	if err = errors.Join(err, limit); err != nil {
		return "", err
	} else if outcome.ExitCode != 0 || outcome.Unobserved != "" {
		return "", errors.New("it failed") // The client runs it again, and says how.
	}
	done := &migrated{Outcome: outcome.Outcome, Template: m.template(outcome.Accesses)}
	var data bytes.Buffer
	if m.last.Store(done); gob.NewEncoder(&data).Encode(done) == nil {
		_ = store.WriteFile(m.file(), data.Bytes()) // Without it the next batch migrates again.
	}
	return done.Template, nil
}
