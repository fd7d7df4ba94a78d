package pipeline

import (
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/servers"
)

// Migrations can be named like golang-migrate's and be applied by a project's own code, whose
// schema_migrations has other columns. Only a test that trips on assay's table shows that.

func (a *attempt) missesOwnVersionTable() bool {
	return a.used.Database.Connected && a.hasFailure() && a.task.Pool.MissesOwnVersionTable(strings.Join(slices.Concat(a.outputs, a.used.Database.Errors), "\n"))
}

func (r *run) attemptWithoutVersionTable(j *job) (_ *attempt, err error) {
	if j.pool, err = j.task.Pool.WithoutVersionTable(); err != nil {
		return nil, err
	}
	d := event.Warnf(event.NotCached, "ran again without the schema_migrations that assay writes, as it seems to keep its own, and is not cached")
	r.tally.notice(d.WithHelp("list a file that holds `"+servers.DropVersionTable+"` in seed under [postgres] in "+config.Name), j.tests[0].ID)
	return r.attempt(j)
}
