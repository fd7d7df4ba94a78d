package clone

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/kept"
	"github.com/assay-build/assay/executor/postgres/internal/programs"
	"github.com/assay-build/assay/executor/postgres/internal/script"
	"github.com/assay-build/assay/executor/postgres/internal/server"
	"github.com/assay-build/assay/executor/postgres/internal/wire"
)

// Servers makes clones that are whole servers.
type Servers struct {
	// Start returns a server whose Config names the template's database.
	Start func(context.Context) (*server.Server, error)
	Bin   programs.Bin
	// Empty says that the template's database holds nothing.
	Empty bool

	// ownLogins says that some test has come with a login of its own, as the
	// next ones probably will.
	ownLogins atomic.Bool
}

// Copy makes a clone.
func (s *Servers) Copy(ctx context.Context) (Clone, error) {
	own, err := s.Start(ctx)
	if err != nil {
		return nil, err
	}
	p := &private{Servers: s, server: own, database: own.Config.Database}
	if s.ownLogins.Load() {
		// The first login tries again after a failure.
		p.fitter, _ = p.openFitter(ctx)
	}
	return p, nil
}

// private is a whole server for one test. The first login's role is created and
// the database takes that login's name for it. Later logins mean what they say,
// except that the name in the test's environment keeps working.
type private struct {
	*Servers
	server *server.Server
	// fitter, if not nil, is a session that waits for the first login.
	fitter *pgconn.PgConn

	adopt   sync.Once
	adopted atomic.Bool
	// database is the migrated database's name, and err why it could not be set.
	database string
	err      error
}

func (p *private) Connect(ctx context.Context, login wire.Login) (*pgconn.PgConn, error) {
	if !p.adopted.Load() && (meantAbsent(login.User) || meantAbsent(login.Database) && login.Database != p.server.Config.Database) {
		// The server answers as it stands. The role of a login to such a database is not yet there.
		config := login.Configure(admin.To(p.server.Config, login.Database))
		if meantAbsent(login.User) {
			config.User = login.User
		}
		return pgconn.ConnectConfig(ctx, config)
	}
	p.adopted.Store(true)
	// Later logins rely on this, so it is finished even if the client leaves.
	p.adopt.Do(func() { p.err = p.fit(context.WithoutCancel(ctx), login) })
	if p.err != nil {
		// It is not wrapped, lest it be taken for a refusal of the login.
		return nil, fmt.Errorf("cannot set up the role %q and the database %q: %s", login.User, login.Database, p.err.Error())
	}
	config := login.Configure(p.server.Config)
	config.User, config.Database = login.User, login.Database
	conn, err := pgconn.ConnectConfig(ctx, config)
	if admin.State(err) == admin.NoSuchDatabase && login.Database == p.server.Config.Database && p.database != login.Database && !login.Created {
		return pgconn.ConnectConfig(ctx, admin.To(config, p.database))
	}
	return conn, err
}

// lookUp gives whether a role can log in, if it exists, and whether a database exists.
const lookUp = `SELECT (SELECT rolcanlogin FROM pg_roles WHERE rolname = $1), EXISTS (SELECT FROM pg_database WHERE datname = $2)`

func (p *private) openFitter(ctx context.Context) (*pgconn.PgConn, error) {
	conn, err := pgconn.ConnectConfig(ctx, admin.To(p.server.Config, "template1"))
	if err == nil {
		// This loads the catalogues, which is most of the cost.
		_, _ = admin.Query(ctx, conn, lookUp, "", "")
	}
	return conn, err
}

func (p *private) fit(ctx context.Context, login wire.Login) (err error) {
	defer func() {
		if p.fitter != nil {
			admin.HangUp(ctx, p.fitter)
			p.fitter = nil
		}
	}()
	// A test that brings its own schema wants the maintenance database as it is.
	if p.Empty && login.Database == "postgres" {
		login.Database = p.database
	}
	if login.User == server.Superuser && login.Database == p.database {
		return nil
	}
	if p.ownLogins.Store(true); p.fitter == nil {
		if p.fitter, err = p.openFitter(ctx); err != nil {
			return err
		}
	}
	rows, err := admin.Query(ctx, p.fitter, lookUp, login.User, login.Database)
	if err != nil {
		return err
	}
	// A role that the migrations made keeps its rights, which may be under test.
	switch canLogin := rows[0][0]; canLogin {
	case "":
		err = admin.Exec(ctx, p.fitter, "CREATE ROLE "+script.Name(login.User)+" LOGIN SUPERUSER CREATEDB CREATEROLE")
	case "f":
		err = admin.Exec(ctx, p.fitter, "ALTER ROLE "+script.Name(login.User)+" LOGIN")
	}
	// The server refuses the login itself if the name is reserved.
	if err != nil && admin.State(err) != reservedName {
		return err
	}
	statements := []string{"ALTER DATABASE " + script.Name(p.database) + " RENAME TO " + script.Name(login.Database)}
	if exists := rows[0][1] == "t"; exists {
		if login.Database != "postgres" || p.database == "postgres" {
			return nil
		}
		// A drop would wait for a checkpoint.
		statements = slices.Insert(statements, 0, "ALTER DATABASE postgres RENAME TO assay_unused")
	}
	p.database = login.Database
	return admin.Exec(ctx, p.fitter, statements...)
}

const reservedName = "42939"

// SetClock sets the time of a clone that is a whole server, and leaves any other alone.
func SetClock(c Clone, now time.Time) error {
	if p, ok := c.(*private); ok {
		return p.server.SetClock(now)
	}
	return nil
}

func (p *private) Check(ctx context.Context, hungUp bool) error { return p.server.Check(ctx, hungUp) }

func (p *private) Keep(ctx context.Context, file string) (kept.Place, error) {
	return kept.Place{Database: p.database}, kept.DumpServer(ctx, p.Bin, p.server.Config, file)
}

func (p *private) Remove() {
	if p.fitter != nil {
		_ = p.fitter.Conn().Close()
	}
	p.server.Stop()
}
