package postgres

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/cluster"
	"github.com/assay-build/assay/executor/postgres/internal/folder"
	"github.com/assay-build/assay/executor/postgres/internal/kept"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/server"
	"github.com/assay-build/assay/executor/postgres/internal/template"
	"github.com/assay-build/assay/internal/event"
)

// Kept is a database that Lease.End kept.
type Kept struct {
	ID string
	// Name is what it was kept under.
	Name string
	Time time.Time
	// Server is the host:port that holds it, or empty if it is in Options.Dir.
	Server string
}

func (p *Provider) shelf() kept.Shelf { return kept.Shelf(filepath.Join(p.options.Dir, "kept")) }

// Kept lists the kept databases, newest first. It asks no server.
func (p *Provider) Kept() ([]Kept, error) {
	records, _, err := p.shelf().List()
	var list []Kept
	for _, r := range records {
		list = append(list, Kept{ID: r.ID, Name: r.Test, Time: r.Time, Server: r.Server})
	}
	return list, problem.Coded(err)
}

// Shell calls run with a psql command for the newest kept database that has
// this id or name, or for the newest of all if which is empty. run adds the
// streams and any arguments, and runs it. Its error is returned as it is.
//
// ctx bounds only the preparation, since psql has its own use for ctrl-c.
// Changes to a database that is in Options.Dir are not saved.
func (p *Provider) Shell(ctx context.Context, which string, run func(psql *exec.Cmd) error) error {
	records, _, err := p.shelf().List()
	if err != nil {
		return problem.Coded(err)
	}
	i := slices.IndexFunc(records, func(r kept.Record) bool { return which == "" || which == r.ID || which == r.Test })
	if i < 0 {
		return event.Errorf(event.UsageInvalid, "%s", strings.TrimSpace("there is no kept database "+which)).
			WithHelp("`assay test --keep-failed` keeps them, and `assay db list` shows them.")
	}
	p.unrestored.Store(nil)
	if records[i].Server != "" {
		psql, err := p.remoteShell(records[i])
		if err != nil {
			return err
		}
		return run(psql)
	}
	var s supply
	defer func() { _ = s.close() }() // The next sweep takes what stays.
	psql, err := p.localShell(ctx, &s, records[i])
	if err != nil {
		return coded(ctx, err)
	}
	return run(psql)
}

// Unrestored says what the database of the last Shell lacks because it needs another
// version of PostgreSQL or an extension, or is nil. It is known when Shell calls run.
func (p *Provider) Unrestored() error {
	if err := p.unrestored.Load(); err != nil {
		return *err
	}
	return nil
}

func (p *Provider) localShell(ctx context.Context, s *supply, record kept.Record) (*exec.Cmd, error) {
	machine, err := p.openMachine(s)
	if err != nil {
		return nil, err
	}
	installed, err := machine.Bin.Describe(ctx, p.options.Dir)
	if err != nil {
		return nil, err
	}
	blank, err := template.Builder{Store: p.templates(), Machine: machine, Version: installed.Version}.Blank(ctx)
	if err != nil {
		return nil, err
	}
	s.later(blank.Release)
	own, err := machine.Start(ctx, blank.Data, "template1", nil)
	if err != nil {
		return nil, err
	}
	s.later(own.Stop)
	warning, err := kept.Restore(ctx, machine.Bin, installed.Version, own.Config, p.shelf().Dump(record.ID))
	if err != nil {
		return nil, err
	}
	p.unrestored.Store(&warning)
	// A test may have dropped or renamed its database, and left others.
	config := admin.To(own.Config, record.Database)
	if admin.State(admin.Run(ctx, config)) == admin.NoSuchDatabase {
		config = own.Config
	}
	psql := exec.Command(machine.Bin.Path("psql"))
	psql.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PG") })
	psql.Env = append(psql.Env, kept.Variables(config)...)
	return psql, nil
}

// serverOf returns the way to a record's server, if Options.URL names that one.
func (p *Provider) serverOf(record kept.Record) (*pgconn.Config, error) {
	if p.options.URL != "" {
		config, err := cluster.ParseURL(p.options.URL)
		if err != nil || cluster.Address(config) == record.Server {
			return config, err
		}
	}
	return nil, event.Errorf(event.UsageInvalid, "the database of %s is kept on the server at %s", record.Test, record.Server).
		WithHelp("Set ASSAY_TEST_DATABASE_URL to that server.")
}

func (p *Provider) remoteShell(record kept.Record) (*exec.Cmd, error) {
	config, err := p.serverOf(record)
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath("psql")
	if bin, notFound := p.bin(); notFound == nil && (err != nil || p.options.Programs != "") {
		program, err = exec.LookPath(bin.Path("psql"))
	}
	if err != nil {
		return nil, event.Errorf(problem.Missing, "psql was not found").
			WithHelp("Install it (`apt install postgresql-client`), or open the database " + record.Database + " with another client.")
	}
	// Any user can read a process's arguments, so the password is not among them.
	psql := exec.Command(program, "--dbname="+cluster.PublicURL(p.options.URL, record.Database))
	psql.Env = append(os.Environ(), "PGPASSWORD="+config.Password)
	return psql, nil
}

// Clean removes the kept databases and returns how many there were. It also
// removes what killed runs left and the templates that no run is using, here
// and on the server that Options.URL names. A database that is kept on another
// server stays, and the error says so.
func (p *Provider) Clean(ctx context.Context) (removed int, err error) {
	folder.Sweep(server.ScratchParent())
	folder.Sweep(string(p.templates()))
	p.templates().Trim(0)
	records, damaged, err := p.shelf().List()
	for _, id := range damaged {
		err = errors.Join(err, p.shelf().Remove(id))
	}
	var c *cluster.Cluster
	if p.options.URL != "" {
		config, failure := cluster.ParseURL(p.options.URL)
		if failure == nil {
			c, failure = cluster.Open(ctx, config)
		}
		if failure == nil {
			defer func() { _ = c.Close(false) }()
			failure = errors.Join(c.Sweep(ctx), c.Trim(ctx, 0))
		}
		err = errors.Join(err, failure)
	}
	for _, record := range records {
		var failure error
		if record.Server != "" {
			if _, failure = p.serverOf(record); failure == nil && c == nil {
				continue
			} else if failure == nil {
				failure = c.Drop(ctx, record.Database)
			}
		}
		if failure == nil {
			failure = p.shelf().Remove(record.ID)
		}
		if err = errors.Join(err, failure); failure == nil {
			removed++
		}
	}
	return removed, coded(ctx, err)
}
