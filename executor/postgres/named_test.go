package postgres_test

import (
	"context"
	"errors"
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

// migrationError builds a template, and returns what was wrong with the migrations.
func migrationError(t *testing.T, options postgres.Options) error {
	t.Helper()
	provider := open(t, options)
	a := begin(t, provider)
	_, _ = a.dial() // The result says why it failed.
	result := a.End(t.Context(), "")
	check(t, errors.Join(result.Broken, provider.Close()))
	return result.Migration
}

func TestMigrationsLeaveRealDatabasesAlone(t *testing.T) {
	options, superuser := named.options(t), namedServer(t).superuser(t)
	options.Database = "app_real"
	run(t, superuser, "CREATE DATABASE app_real OWNER "+owner)
	defer run(t, superuser, "DROP DATABASE app_real")
	options.Migrations = write(t, map[string]string{"1.sql": `ALTER DATABASE app_real SET work_mem = '7MB';
		REVOKE TEMP ON DATABASE "app_real" FROM PUBLIC; COMMENT ON DATABASE app_real IS 'x';
		ALTER ROLE CURRENT_USER IN DATABASE app_real SET jit = off;`})
	once(t, options, "SHOW work_mem", "7MB")

	for _, sql := range []string{"DROP DATABASE app_real", "GRANT ALL ON DATABASE app_real, other TO PUBLIC", "CREATE DATABASE other"} {
		options.Migrations = write(t, map[string]string{"1.sql": "SELECT 1;\n" + sql})
		var d event.Diagnostic
		if err := migrationError(t, options); !errors.As(err, &d) || d.Line != 2 || !strings.Contains(d.Message, "not assay's") {
			t.Errorf("%s: got %v", sql, err)
		}
	}

	options.Migrations, options.Migrator = "", migrator("", "", nil)
	options.Migrator.Run = func(ctx context.Context, lease *postgres.Lease) (string, error) {
		url, err := attach(lease)
		if err != nil {
			return "", err
		}
		conn, err := pgconn.Connect(ctx, url)
		if err != nil {
			return "", err
		}
		return "key", admin.Exec(ctx, conn, "SELECT 1; ALTER DATABASE app_real SET work_mem = '7MB'")
	}
	diagnosed(t, migrationError(t, options), problem.Migration, "not assay's")
	expect(t, superuser, `SELECT datacl IS NULL, shobj_description(oid, 'pg_database') IS NULL,
		(SELECT count(*) FROM pg_db_role_setting WHERE setdatabase = d.oid) FROM pg_database d WHERE datname = 'app_real'`, "t t 0")
	_, err := open(t, options).Clean(t.Context())
	check(t, err)
}

func TestEditedRoleIsNotTakenForTheOldOne(t *testing.T) {
	options := named.options(t)
	const later = "; ALTER ROLE clerk CREATEDB; CREATE ROLE desk; GRANT desk TO clerk;"
	migrate := func(attributes string) error {
		options.Migrations = write(t, map[string]string{"1.sql": "CREATE ROLE staff; CREATE ROLE clerk " + attributes + later})
		return migrationError(t, options)
	}
	const same = "LOGIN PASSWORD '" + secret + "' IN ROLE staff"
	check(t, migrate(same))
	check(t, migrate("WITH "+same))
	for attributes, says := range map[string]string{
		same + " NOINHERIT":                    "lacks NOINHERIT",
		"LOGIN":                                "has IN ROLE staff",
		"LOGIN PASSWORD 'other' IN ROLE staff": "has another password",
	} {
		diagnosed(t, migrate(attributes), problem.Migration, `"clerk"`, says)
	}
	expect(t, namedServer(t).superuser(t), "SELECT count(*) FROM pg_roles WHERE rolname LIKE 'assay_probe%'", "0")
	_, err := open(t, options).Clean(t.Context())
	check(t, err)
}
