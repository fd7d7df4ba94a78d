package clone

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/cluster"
	"github.com/assay-build/assay/executor/postgres/internal/kept"
	"github.com/assay-build/assay/executor/postgres/internal/programs"
	"github.com/assay-build/assay/executor/postgres/internal/server"
	"github.com/assay-build/assay/executor/postgres/internal/wire"
)

// Template is a database on a shared server that tests get copies of.
type Template struct {
	Cluster *cluster.Cluster
	Name    string
	// Settings are the template's own, which each session is given instead.
	Settings map[string]string
	// ServerSettings stand for the server's configuration, and yield to those.
	ServerSettings map[string]string
	// Alias is the name that tests are told their database has.
	Alias string
	// Disposable is the server if it is assay's own, with its programs in Bin.
	Disposable *server.Server
	Bin        programs.Bin
}

// Copy makes a clone.
func (t *Template) Copy(ctx context.Context) (Clone, error) {
	database, err := t.Cluster.Create(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	return &shared{Template: t, database: database}, nil
}

// shared is one database among others. A login leads there, or to a database
// that the test created, and never to any other.
type shared struct {
	*Template
	database string

	first atomic.Pointer[wire.Login]
}

func (s *shared) Connect(ctx context.Context, login wire.Login) (*pgconn.PgConn, error) {
	if !meantAbsent(login.User) && (!meantAbsent(login.Database) || login.Database == s.Alias) {
		s.first.CompareAndSwap(nil, &login)
	}
	first := cmp.Or(s.first.Load(), &wire.Login{})
	database := s.database
	switch {
	case login.Created:
		database = login.Database
	case !slices.Contains([]string{first.Database, s.Alias, s.database, "postgres", "template1"}, login.Database):
		return nil, wire.Refusal(admin.NoSuchDatabase, fmt.Sprintf("database %q does not exist", login.Database))
	}
	// The run's own role stands in for those that the test takes for granted.
	granted := login.User == first.User || login.User == server.Superuser
	var password string
	if !granted && s.Disposable == nil {
		var err error
		if password, err = login.Password(); err != nil {
			return nil, err
		}
	}
	if err := s.Cluster.Budget.Spend(ctx, s.database); err != nil {
		return nil, err
	}
	own := login.Configure(admin.To(s.Cluster.Config, database))
	if database == s.database {
		own = admin.WithDefaults(own, s.Settings)
	}
	own = admin.WithDefaults(own, s.ServerSettings)
	if login.User != own.User && (!granted || s.Disposable != nil) {
		theirs := own.Copy()
		theirs.User, theirs.Password = login.User, password
		if conn, err := pgconn.ConnectConfig(ctx, theirs); !granted || admin.State(err) != admin.NoSuchRole {
			return conn, err
		}
	}
	return s.Cluster.Connect(ctx, own)
}

func (s *shared) Check(ctx context.Context, hungUp bool) error {
	if s.Disposable != nil {
		return s.Disposable.Check(ctx, hungUp)
	}
	if !hungUp {
		return nil
	}
	return s.Cluster.Check(ctx)
}

func (s *shared) Keep(ctx context.Context, file string) (kept.Place, error) {
	if s.Disposable != nil {
		return kept.Place{Database: s.database}, kept.DumpDatabase(ctx, s.Bin, admin.To(s.Cluster.Config, s.database), file)
	}
	name, err := s.Cluster.Keep(ctx, s.database)
	return kept.Place{Server: cluster.Address(s.Cluster.Config), Database: name}, err
}

func (s *shared) Remove() {
	s.Cluster.Budget.Leave(s.database)
	// Closing the cluster tries again, and reports a failure.
	_ = s.Cluster.Drop(context.Background(), s.database)
}
