package postgres_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/internal/event"
)

func TestServersThatCannotBeUsed(t *testing.T) {
	o := namedServer(t)
	// This port is held, and hangs up on every caller.
	rude, err := net.Listen("tcp4", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = rude.Close() }()
	go func() {
		for conn, err := rude.Accept(); err == nil; conn, err = rude.Accept() {
			_ = conn.Close()
		}
	}()
	for name, c := range map[string]struct {
		options postgres.Options
		code    event.Code
		says    string
	}{
		"no programs": {postgres.Options{Programs: t.TempDir()}, problem.Missing, "`programs`"},
		"unreachable": {postgres.Options{URL: strings.Replace(o.url(owner), o.address, rude.Addr().String(), 1)}, problem.Unreachable, "Start the server"},
		"password":    {postgres.Options{URL: strings.Replace(o.url(owner), secret, secret+"x", 1)}, problem.Unreachable, "password authentication failed"},
		"no CREATEDB": {postgres.Options{URL: o.url(guest)}, problem.Forbidden, `ALTER ROLE "guest" CREATEDB`},
		"unescaped":   {postgres.Options{URL: strings.Replace(o.url(owner), secret, "1/"+secret, 1)}, event.ConfigInvalid, "%2F"},
	} {
		t.Run(name, func(t *testing.T) {
			c.options.Dir = t.TempDir()
			a := begin(t, open(t, c.options))
			if _, err := a.dial(); err == nil || strings.Contains(err.Error(), secret) {
				t.Errorf("the action was told %v", err)
			}
			result := a.End(t.Context(), "")
			if diagnosed(t, result.Broken, c.code, c.says); result.Migration != nil {
				t.Errorf("got %+v", result)
			}
		})
	}
}

func TestNamedServerGoesAway(t *testing.T) {
	needPrograms(t)
	o, err := startOutsider()
	check(t, err)
	defer o.stop()
	provider := postgres.Open(postgres.Options{Dir: t.TempDir(), URL: o.url(owner), Jobs: 1})
	a := begin(t, provider)
	conn := a.connect()
	o.stop()
	if conn.Ping(t.Context()) == nil {
		t.Fatal("the server still answers")
	}
	diagnosed(t, a.End(t.Context(), "").Broken, problem.Unreachable)
	if provider.Close() == nil {
		t.Error("Close does not say that databases are left")
	}
}

func TestOtherDatabasesAreLeftAlone(t *testing.T) {
	options := named.withSchema(t)
	superuser := namedServer(t).superuser(t)
	others := []string{"app_dev", "assay_test", "assay_run_0000000000000001_1_00000000"}
	for _, name := range others {
		run(t, superuser, "CREATE DATABASE "+name+" OWNER "+owner)
	}
	provider := open(t, options)
	a := begin(t, provider)
	expect(t, a.connect("dbname=app_dev"), "SELECT count(*) FROM items", "0")
	conn := a.connect()
	expect(t, conn, "SELECT count(*) FROM items", "0")
	if admin.Exec(t.Context(), conn, "CREATE DATABASE "+others[2]) == nil {
		t.Error("the database was created twice")
	}
	if _, err := a.dial("dbname=" + others[2]); admin.State(err) != admin.NoSuchDatabase {
		t.Errorf("somebody else's database gave %v", err)
	}
	// Cleaning spares this run's clones and template too.
	_, err := open(t, postgres.Options{Dir: t.TempDir(), URL: options.URL}).Clean(t.Context())
	check(t, err)
	expect(t, conn, "SELECT count(*) FROM pg_database WHERE datname LIKE 'assay_template%'", "1")
	a.finish()
	check(t, provider.Close())
	for _, name := range others {
		run(t, superuser, "DROP DATABASE "+name)
	}
	expect(t, superuser, "SELECT datname FROM pg_database WHERE datname LIKE 'assay_run%'", "")
}

// Together the actions want more connections than the server has, and each
// holds its first while it asks for the next.
func TestConnectionsAreBudgeted(t *testing.T) {
	provider := open(t, named.withSchema(t))
	var group sync.WaitGroup
	for range 5 {
		a := begin(t, provider)
		group.Go(func() {
			for range 6 {
				if _, err := pgconn.Connect(t.Context(), a.url); err != nil {
					t.Error(err)
				}
			}
			if result := a.End(t.Context(), ""); result.Broken != nil {
				t.Error(result.Broken)
			}
		})
	}
	group.Wait()
}

func TestTemplatesOnAServerAreBounded(t *testing.T) {
	options := named.options(t)
	for i := range 10 {
		options.Migrations = write(t, map[string]string{"1.sql": fmt.Sprint("SELECT ", i)})
		once(t, options, "SELECT 1", "1")
	}
	expect(t, namedServer(t).superuser(t), "SELECT count(*) FROM pg_database WHERE datname LIKE 'assay_template%'", "8")
}

func TestKeep(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		options := m.withSchema(t)
		provider := open(t, options)
		a := begin(t, provider)
		run(t, a.connect("user=app", "dbname=app"), "INSERT INTO items VALUES (1, 'évidence')")
		result := a.End(t.Context(), "./store:TestSave")
		check(t, result.NotKept)
		if unused := begin(t, provider).End(t.Context(), "./store:TestPure"); unused.Kept != "" {
			t.Error("a database was kept for an action that never connected")
		}
		check(t, provider.Close())

		provider = open(t, options)
		list, err := provider.Kept()
		if err != nil || len(list) != 1 || list[0].ID != result.Kept || list[0].Name != "./store:TestSave" || (list[0].Server != "") != (m == named) {
			t.Fatalf("got %+v, %v", list, err)
		}
		check(t, provider.Shell(t.Context(), result.Kept, func(psql *exec.Cmd) error {
			psql.Args = append(psql.Args, "-XAt", "-c", "SELECT note FROM items")
			out, err := psql.CombinedOutput()
			if string(out) != "évidence\n" || strings.Contains(psql.String(), secret) {
				t.Errorf("%s gave %q", psql, out)
			}
			return err
		}))
		diagnosed(t, provider.Shell(t.Context(), "absent", nil), event.UsageInvalid, "assay db list")
		if m == named {
			diagnosed(t, open(t, disposable.options(t)).Shell(t.Context(), "", nil), event.UsageInvalid, "ASSAY_TEST_DATABASE_URL")
		}

		// Clean would take the templates that the other tests share.
		options.Dir = moveKept(t, options.Dir)
		provider = open(t, options)
		removed, err := provider.Clean(t.Context())
		if list, _ = provider.Kept(); err != nil || removed != 1 || len(list) != 0 {
			t.Errorf("removed %d and left %v: %v", removed, list, err)
		}
		if m == named {
			expect(t, namedServer(t).superuser(t), "SELECT datname FROM pg_database WHERE datname LIKE 'assay%'", "")
		}
	})
}

func moveKept(t *testing.T, dir string) string {
	to := t.TempDir()
	check(t, os.Rename(filepath.Join(dir, "kept"), filepath.Join(to, "kept")))
	return to
}
