package clone

import (
	"context"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/kept"
	"github.com/assay-build/assay/executor/postgres/internal/programs"
	"github.com/assay-build/assay/executor/postgres/internal/script"
	"github.com/assay-build/assay/executor/postgres/internal/server"
	"github.com/assay-build/assay/executor/postgres/internal/wire"
)

// Private is a whole server for one test. The first login's role is created and
// the database takes that login's name for it. Later logins mean what they say,
// except that the name in the test's environment keeps working.
type Private struct {
	server *server.Server
	bin    programs.Bin

	adopt sync.Once
	// database is the migrated database's name, and err why it could not be set.
	database string
	err      error
}

// NewPrivate takes over a server whose Config names the migrated database.
func NewPrivate(s *server.Server, bin programs.Bin) *Private {
	return &Private{server: s, bin: bin, database: s.Config.Database}
}

// Connect implements Clone.
func (p *Private) Connect(ctx context.Context, login wire.Login) (*pgconn.PgConn, error) {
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

func (p *Private) fit(ctx context.Context, login wire.Login) error {
	if login.User == server.Superuser && login.Database == p.database {
		return nil
	}
	return admin.With(ctx, admin.To(p.server.Config, "template1"), func(conn *pgconn.PgConn) error {
		rows, err := admin.Query(ctx, conn, `SELECT (SELECT rolcanlogin FROM pg_roles WHERE rolname = $1),
			EXISTS (SELECT FROM pg_database WHERE datname = $2)`, login.User, login.Database)
		if err != nil {
			return err
		}
		// A role that the migrations made keeps its rights, which may be under test.
		switch canLogin := rows[0][0]; canLogin {
		case "":
			err = admin.Exec(ctx, conn, "CREATE ROLE "+script.Name(login.User)+" LOGIN SUPERUSER CREATEDB CREATEROLE")
		case "f":
			err = admin.Exec(ctx, conn, "ALTER ROLE "+script.Name(login.User)+" LOGIN")
		}
		// The server refuses the login itself if the name is reserved.
		if err != nil && admin.State(err) != reservedName {
			return err
		}
		rename := "ALTER DATABASE " + script.Name(p.database) + " RENAME TO " + script.Name(login.Database)
		switch exists := rows[0][1] == "t"; {
		case !exists:
			err = admin.Exec(ctx, conn, rename)
		case login.Database == "postgres" && p.database != "postgres":
			// A drop would wait for a checkpoint.
			err = admin.Exec(ctx, conn, "ALTER DATABASE postgres RENAME TO assay_unused", rename)
		default:
			return nil
		}
		p.database = login.Database
		return err
	})
}

const reservedName = "42939"

// Check implements Clone.
func (p *Private) Check(ctx context.Context, hungUp bool) error { return p.server.Check(ctx, hungUp) }

// Keep implements Clone.
func (p *Private) Keep(ctx context.Context, file string) (kept.Place, error) {
	return kept.Place{Database: p.database}, kept.DumpServer(ctx, p.bin, p.server.Config, file)
}

// Remove implements Clone.
func (p *Private) Remove() { p.server.Stop() }
