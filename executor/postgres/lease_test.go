package postgres_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/sandbox"
)

func TestNothingStartsWithoutALogin(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	provider := open(t, postgres.Options{Dir: dir, Migrations: "/absent"})
	a := begin(t, provider)
	config, err := pgconn.ParseConfig(a.url)
	check(t, err)
	probe, err := net.Dial("tcp", net.JoinHostPort(config.Host, fmt.Sprint(config.Port)))
	check(t, err)
	check(t, probe.Close())
	if result := a.finish(); result.Connected || result.Identity != "" {
		t.Errorf("got %+v", result)
	}
	check(t, provider.Close())
	if _, err := os.Stat(dir); err == nil {
		t.Error("the store was made")
	}
}

func TestAttach(t *testing.T) {
	provider := open(t, postgres.Options{Database: "my app", Ports: []int{15432, 5432}})
	env := []string{"DSN={database_host}:{database_port}", "PGUSER=me"}
	command := sandbox.Command{Args: []string{"migrate", "-url={database_url}"}, Env: env}
	check(t, provider.Lease().Attach(&command, sandbox.Namespaces))
	const url = "postgres://postgres:postgres@127.0.0.1:5432/my%20app?sslmode=disable"
	want := []string{
		"migrate", "-url=" + url, "DSN=127.0.0.1:5432", "PGUSER=me", "DATABASE_URL=" + url, "TEST_DATABASE_URL=" + url,
		"PGHOST=127.0.0.1", "PGPORT=5432", "PGPASSWORD=postgres", "PGDATABASE=my app", "PGSSLMODE=disable",
	}
	if diff := cmp.Diff(want, slices.Concat(command.Args, command.Env)); diff != "" {
		t.Error(diff)
	}
	if !slices.Equal(command.Endpoints[0].Ports, []int{5432, 15432}) || command.Reachable != nil || !strings.Contains(env[0], "{") {
		t.Errorf("got %+v from %q", command, env)
	}
}

// crowd runs actions, a few at a time, that would collide in one database.
func crowd(t testing.TB, provider *postgres.Provider, actions, width int, statements ...string) {
	var group sync.WaitGroup
	for range width {
		group.Go(func() {
			for range actions / width {
				lease := provider.Lease()
				url, err := attach(lease)
				var conn *pgconn.PgConn
				if err == nil {
					conn, err = pgconn.Connect(t.Context(), url)
				}
				if err == nil {
					err = errors.Join(admin.Exec(t.Context(), conn, statements...), conn.Close(t.Context()))
				}
				if result := lease.End(t.Context(), ""); err != nil || result.Broken != nil || result.GaveUp {
					t.Errorf("%v: %+v", err, result)
					return
				}
			}
		})
	}
	group.Wait()
}

func TestActionsAreApart(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		statements := []string{"INSERT INTO items VALUES (1)", "CREATE TABLE same ()"}
		if m == private {
			statements = append(statements, "CREATE ROLE same", "CREATE DATABASE same")
		}
		crowd(t, open(t, m.withSchema(t)), 8, 4, statements...)
	})
}

func TestProtocol(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		ctx := t.Context()
		a := begin(t, open(t, m.withSchema(t)))
		conn := a.connect("sslmode=prefer", "search_path=public,other", "max_protocol_version=3.2")
		expect(t, conn, "SHOW search_path", "public,other")
		other := a.connect()

		var rows, copied bytes.Buffer
		for i := range 5000 {
			fmt.Fprintf(&rows, "%d\t%s\n", i, strings.Repeat("x", 100))
		}
		_, err := conn.CopyFrom(ctx, bytes.NewReader(rows.Bytes()), "COPY items FROM STDIN")
		check(t, err)
		_, err = other.CopyTo(ctx, &copied, "COPY (SELECT * FROM items ORDER BY id) TO STDOUT")
		check(t, err)
		if !bytes.Equal(rows.Bytes(), copied.Bytes()) {
			t.Error("COPY changed the rows")
		}

		run(t, conn, "LISTEN news")
		run(t, other, "NOTIFY news")
		check(t, conn.WaitForNotification(ctx))

		sleep := conn.Exec(ctx, "SELECT pg_sleep(600)")
		for ask(t, other, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "" {
			run(t, other, "SELECT pg_sleep(0.005)")
		}
		check(t, conn.CancelRequest(ctx))
		if err := sleep.Close(); admin.State(err) != "57014" {
			t.Errorf("the cancelled statement gave %v", err)
		}

		if _, err := a.dial("no_such_setting=1"); admin.State(err) != "42704" {
			t.Errorf("an unknown setting gave %v", err)
		}
		// Neither an ended session nor one that is left busy breaks the lease.
		run(t, conn, fmt.Sprintf("SELECT pg_terminate_backend(%d)", other.PID()))
		_ = other.WaitForNotification(ctx)
		run(t, conn, "BEGIN", "LOCK items")
		a.finish()
	})
}

func TestReport(t *testing.T) {
	a := begin(t, open(t, named.withSchema(t)))
	conn := a.connect()
	for i := range 20 {
		run(t, conn, fmt.Sprint("SELECT ", i))
	}
	_, err := conn.Prepare(t.Context(), "add", "INSERT INTO items VALUES (1)", nil)
	check(t, err)
	check(t, conn.ExecPrepared(t.Context(), "add", nil, nil, nil).Read().Err)
	run(t, conn, "BEGIN", "CREATE ROLE r PASSWORD '"+secret+"'", "ROLLBACK")
	check(t, conn.Ping(t.Context()))
	_ = conn.ExecPrepared(t.Context(), "add", nil, nil, nil).Read()

	result := a.finish()
	want := []string{"SELECT 19", "INSERT INTO items VALUES (1)", "BEGIN", "CREATE ROLE r PASSWORD '***'", "ROLLBACK", "INSERT INTO items VALUES (1)"}
	if diff := cmp.Diff(want, result.Statements[4:]); diff != "" {
		t.Error(diff)
	}
	want = []string{"ERROR: duplicate key value violates unique constraint \"items_pkey\" (SQLSTATE 23505)\nDETAIL: Key (id)=(1) already exists."}
	if diff := cmp.Diff(want, result.Errors); diff != "" {
		t.Error(diff)
	}
}

func TestFirstLoginIsWhatSQLSees(t *testing.T) {
	provider := open(t, private.withSchema(t))
	for _, login := range [][2]string{{"app", "app_dev"}, {"postgres", "postgres"}, {`o'Neil"x`, `Drop";--`}, {"postgres", "assay_test"}} {
		a := begin(t, provider)
		conn := a.connect("user="+login[0], "password=any", "dbname="+login[1])
		run(t, conn, "INSERT INTO items VALUES (1)")
		expect(t, conn, "SELECT current_user, current_database()", login[0]+" "+login[1])
		expect(t, a.connect(), "SELECT count(*) FROM items", "1")
		a.finish()
	}
}

// Many suites connect to postgres to make the database that they then migrate.
func TestMaintenanceDatabase(t *testing.T) {
	a := begin(t, open(t, private.options(t)))
	run(t, a.connect("dbname=postgres"), "DROP DATABASE assay_test", "CREATE DATABASE assay_test")
	expect(t, a.connect(), "SELECT current_database()", "assay_test")
	a.finish()

	options := disposable.withSchema(t)
	options.Database = "postgres"
	crowd(t, open(t, options), 1, 1, "INSERT INTO items VALUES (1)", "CREATE DATABASE other")
}

func TestLaterLogins(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		a := begin(t, open(t, m.withSchema(t)))
		conn := a.connect("user=hard", "password=coded", "dbname=mine")
		run(t, conn, "INSERT INTO items VALUES (1)", `CREATE DATABASE "Second"`, "CREATE ROLE reader LOGIN PASSWORD 'theirs'")
		expect(t, a.connect(), "SELECT count(*) FROM items", "1")
		second := a.connect("dbname=Second")
		expect(t, second, "SELECT current_database(), to_regclass('items') IS NULL", "Second t")
		reader := a.connect("user=reader", "password=theirs", "dbname=mine", "max_protocol_version=3.2")
		expect(t, reader, "SELECT current_user, has_table_privilege('items', 'SELECT')", "reader f")
		if _, err := a.dial("dbname=absent"); admin.State(err) != admin.NoSuchDatabase {
			t.Errorf("an absent database gave %v", err)
		}
		if _, err := a.dial("user=absent"); !strings.HasPrefix(admin.State(err), "28") {
			t.Errorf("an absent role gave %v", err)
		}
		admin.HangUp(t.Context(), second)
		admin.HangUp(t.Context(), reader)
		run(t, conn, `DROP DATABASE "Second"`, "DROP ROLE reader")
		a.finish()
	})
}

func TestInsideTheSandbox(t *testing.T) {
	options := private.withSchema(t)
	options.Ports = []int{6543}
	lease := open(t, options).Lease()
	box, err := openBox()
	check(t, err)
	bin := needPrograms(t)
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	var output bytes.Buffer
	command := sandbox.Command{
		Args: []string{"/bin/sh", "-ec", `
			psql() { "$0" -XqAt "$@"; }
			psql -c 'INSERT INTO items VALUES (7)'
			psql "$DATABASE_URL" -c 'SELECT id FROM items'
			psql -h localhost -p 6543 -d 'sslmode=prefer gssencmode=prefer' -c 'SELECT id FROM items'
			psql -h /tmp -c 'SELECT id FROM items'
			psql -h /var/run/postgresql -c 'SELECT id FROM items'`, bin.Path("psql")},
		Dir: workspace, Workspace: workspace, Readable: []string{filepath.Dir(string(bin))}, Output: &output,
	}
	check(t, lease.Attach(&command, sandbox.Namespaces))
	outcome, err := box.Run(t.Context(), command)
	check(t, err)
	if result := lease.End(t.Context(), ""); output.String() != "7\n7\n7\n7\n" || outcome.ExitCode != 0 || !result.Connected || result.Broken != nil {
		t.Errorf("got %q, exit %d, %+v", &output, outcome.ExitCode, result)
	}
}

func TestCrashIsNotTheActionsFault(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		a := begin(t, open(t, m.withSchema(t)))
		conn := a.connect()
		if admin.Exec(t.Context(), conn, fmt.Sprintf("COPY (SELECT) TO PROGRAM 'kill -9 %d'", conn.PID())) == nil {
			t.Fatal("the session survived")
		}
		diagnosed(t, a.End(t.Context(), "").Broken, problem.Broken, "stopped")
	}, private, disposable)
}

func TestUsersVariablesDoNotReachOwnServers(t *testing.T) {
	a := begin(t, open(t, disposable.withSchema(t)))
	config, err := pgconn.ParseConfig(a.url)
	check(t, err)
	for name, value := range map[string]string{
		"PGSERVICE": "absent", "PGOPTIONS": "-c search_path=other", "PGTZ": "Asia/Tokyo", "PGDATA": "/absent",
		"PGTARGETSESSIONATTRS": "standby", "PGSSLROOTCERT": "system", "PGREQUIREAUTH": "md5", "PGCHANNELBINDING": "require",
	} {
		t.Setenv(name, value)
	}
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	check(t, err)
	expect(t, conn, "SELECT count(*), current_setting('TimeZone') FROM items", "0 UTC")
	a.finish()
}

func TestGivingUpIsReported(t *testing.T) {
	options := named.options(t)
	waiting, giveUp := context.WithCancel(t.Context())
	options.Migrator = migrator("", "", func() { giveUp() })
	provider := open(t, options)
	a := begin(t, provider)
	if _, err := pgconn.Connect(waiting, a.url); err == nil {
		t.Fatal("connected before the template was built")
	}
	if result := a.End(t.Context(), ""); !result.GaveUp || result.Broken != nil {
		t.Errorf("got %+v", result)
	}
	a = begin(t, provider)
	a.connect()
	a.finish()
}

func TestAFirstLoginThatIsMeantToFail(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		a := begin(t, open(t, m.withSchema(t)))
		if _, err := a.dial("user=app", "dbname=does-not-exist"); admin.State(err) != admin.NoSuchDatabase {
			t.Errorf("the database gave %v", err)
		}
		if _, err := a.dial("user=invalid_user"); !strings.HasPrefix(admin.State(err), "28") {
			t.Errorf("the role gave %v", err)
		}
		expect(t, a.connect("user=app", "dbname=missing_persons"), "SELECT count(*) FROM items", "0")
		// Tests name databases after themselves.
		run(t, a.connect("user=app"), "CREATE DATABASE test_user_not_exists")
		own := a.connect("user=app", "dbname=test_user_not_exists")
		expect(t, own, "SELECT current_database()", "test_user_not_exists")
		check(t, own.Close(t.Context()))
		run(t, a.connect("user=app"), "DROP DATABASE test_user_not_exists")
		a.finish()
	})
}
