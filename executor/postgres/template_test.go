package postgres_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/internal/event"
)

// migrator creates one table, after it has called began.
func migrator(known, used string, began func()) *postgres.Migrator {
	return &postgres.Migrator{
		Key: func(context.Context) (string, error) { return known, nil },
		Run: func(ctx context.Context, lease *postgres.Lease) (string, error) {
			began()
			url, err := attach(lease)
			if err != nil {
				return "", err
			}
			// The connection is left open, as a careless command leaves it.
			conn, err := pgconn.Connect(ctx, url+"&user=hard&dbname=coded")
			if err != nil {
				return "", err
			}
			return used, admin.Exec(ctx, conn, "CREATE TABLE migrated (id int)")
		},
	}
}

func identity(t *testing.T, options postgres.Options) string {
	t.Helper()
	text, err := open(t, options).Identity(t.Context())
	check(t, err)
	return text
}

// once runs one action in a run of its own, and returns its identity.
func once(t *testing.T, options postgres.Options, sql, want string) string {
	t.Helper()
	provider := open(t, options)
	a := begin(t, provider)
	expect(t, a.connect(), sql, want)
	result := a.finish()
	check(t, provider.Close())
	return result.Identity
}

func TestIdentity(t *testing.T) {
	const up = "-- +goose Up\nCREATE TABLE a ();\n-- +goose Down\n"
	base := disposable.options(t)
	base.Dir, base.Migrations = t.TempDir(), write(t, map[string]string{"1_a.sql": up})
	want := identity(t, base)
	seed := filepath.Join(write(t, map[string]string{"seed.sql": "SELECT 1"}), "seed.sql")
	files := func(files map[string]string) func(*postgres.Options) {
		return func(o *postgres.Options) { o.Migrations = write(t, files) }
	}
	for name, c := range map[string]struct {
		change func(*postgres.Options)
		same   bool
	}{
		"another checkout": {files(map[string]string{"1_a.sql": up, "README.md": ""}), true},
		"a down part":      {files(map[string]string{"1_a.sql": up + "DROP TABLE a;\n"}), true},
		"an edit":          {files(map[string]string{"1_a.sql": strings.Replace(up, " a ", " b ", 1)}), false},
		"another version":  {files(map[string]string{"2_a.sql": up}), false},
		"a new migration":  {files(map[string]string{"1_a.sql": up, "2_b.sql": up}), false},
		"a seed":           {func(o *postgres.Options) { o.Seed = []string{seed} }, false},
		"the name":         {func(o *postgres.Options) { o.Database = "other" }, false},
		"a setting":        {func(o *postgres.Options) { o.Settings = map[string]string{"jit": "on"} }, false},
		"the mode":         {func(o *postgres.Options) { o.Sandbox = openBox }, false},
		"a named server":   {func(o *postgres.Options) { o.URL = namedServer(t).url(owner) }, false},
	} {
		options := base
		c.change(&options)
		if got := identity(t, options); (got == want) != c.same {
			t.Errorf("%s: %q became %q", name, want, got)
		}
	}
	if _, err := os.Stat(filepath.Join(base.Dir, "templates")); err == nil {
		t.Error("a template was built")
	}
	if got := open(t, base).Inputs(); !slices.Equal(got, []string{base.Migrations, filepath.Join(base.Migrations, "1_a.sql")}) {
		t.Errorf("the inputs are %q", got)
	}
}

func TestMigrationSavedMidRun(t *testing.T) {
	const columns = "SELECT count(*) FROM information_schema.columns WHERE table_name = 'items'"
	options := disposable.options(t)
	options.Migrations = write(t, map[string]string{"1.sql": "CREATE TABLE items (a int);"})
	provider := open(t, options)
	before, err := provider.Identity(t.Context())
	check(t, err)
	check(t, os.WriteFile(filepath.Join(options.Migrations, "1.sql"), []byte("CREATE TABLE items (a int, b int);"), 0o644))
	a := begin(t, provider)
	expect(t, a.connect(), columns, "1")
	if got := a.finish().Identity; got != before {
		t.Errorf("the action depends on %q, want %q", got, before)
	}
	if once(t, options, columns, "2") == before {
		t.Error("the next run has the same identity")
	}
}

func TestMigrator(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		const query = "SELECT id FROM migrated"
		var runs atomic.Int32
		count := func() { runs.Add(1) }
		options := m.options(t)
		options.Seed = []string{filepath.Join(write(t, map[string]string{"s": "INSERT INTO migrated VALUES (5)"}), "s")}

		options.Migrator = migrator("", "read", count)
		unbuilt := identity(t, options)
		built := once(t, options, query, "5")
		options.Migrator = migrator("read", "read", count)
		if again := once(t, options, query, "5"); built == unbuilt || again != built || identity(t, options) != built || runs.Load() != 1 {
			t.Errorf("%q, %q, then %q, in %d runs", unbuilt, built, again, runs.Load())
		}
		// The inputs change as it runs, so the key that was expected gets nothing.
		options.Migrator = migrator("expected", "", count)
		if unsettled := once(t, options, query, "5"); unsettled == identity(t, options) || unsettled == unbuilt {
			t.Errorf("a later run would trust %q", unsettled)
		}

		options.Migrator = migrator("expected", "expected", count)
		runs.Store(0)
		var group sync.WaitGroup
		for range 2 {
			provider := open(t, options)
			group.Go(func() { crowd(t, provider, 2, 2, query) })
		}
		if group.Wait(); runs.Load() != 1 {
			t.Errorf("two runs at once migrated %d times", runs.Load())
		}
	}, disposable, named)
}

func TestMigratorFails(t *testing.T) {
	for want, err := range map[string]error{"exit status 1": errors.New("exit status 1"), "without connecting": nil} {
		options := named.options(t)
		options.Migrator = migrator("", "", nil)
		options.Migrator.Run = func(context.Context, *postgres.Lease) (string, error) { return "key", err }
		a := begin(t, open(t, options))
		_, _ = a.dial()
		diagnosed(t, a.End(t.Context(), "").Migration, problem.Migration, want)
	}
}

func TestWhatMigrationsMayHold(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		options := m.options(t)
		options.Migrations = write(t, map[string]string{
			"1_types.sql": "\uFEFFCREATE TYPE mood AS ENUM ('sad');\r\nCREATE TABLE t (id serial PRIMARY KEY, m mood, note text);\r\n" +
				"CREATE UNLOGGED TABLE u AS SELECT 1 AS n; CREATE ROLE auditor;",
			"2_enum.sql":  "ALTER TYPE mood ADD VALUE 'fine'; INSERT INTO t (m) VALUES ('fine');",
			"3_index.sql": "CREATE INDEX CONCURRENTLY ON t (m); VACUUM t",
			"4_local.sql": "LOCK t; CREATE TEMP TABLE x ON COMMIT DROP AS SELECT 'a;b' AS v; INSERT INTO t (note) SELECT v FROM x;",
			"6_kept.sql":  "LOCK t; ALTER TYPE mood ADD VALUE 'glad'; REINDEX TABLE t; CLUSTER t USING t_pkey;",
			"7_whole.sql": "CLUSTER; REINDEX SCHEMA public;",
			"5_block.sql": "DO $$ BEGIN COMMIT; EXECUTE format('ALTER DATABASE %I SET search_path = public, \"a b\"', current_database()); END $$",
			"10_copy.sql": "COPY t (note) FROM stdin;\r\nsemi;colon'\r\n\\.\r\nCREATE FUNCTION n() RETURNS bigint AS $f$ SELECT count(*) FROM t; $f$ LANGUAGE sql;",
		})
		const query = "SELECT n(), (SELECT n FROM u), string_agg(note, ' ' ORDER BY id), current_setting('search_path') FROM t"
		const want = `3 1 a;b semi;colon' public, "a b"`
		once(t, options, query, want)
		if m == named {
			// The next template meets the role that this one left on the server.
			check(t, os.WriteFile(filepath.Join(options.Migrations, "11.sql"), []byte("SELECT 1"), 0o644))
			once(t, options, query, want)
		}
	}, disposable, named)
}

func TestFilesThatTheServerReadsAreNotTrusted(t *testing.T) {
	const reads = "SELECT pg_read_file('PG_VERSION')"
	options := private.withSchema(t)
	a := begin(t, open(t, options))
	run(t, a.connect(), reads)
	if result := a.finish(); result.Unobserved == "" {
		t.Errorf("got %+v", result)
	}
	options.Seed = []string{filepath.Join(write(t, map[string]string{"seed.sql": reads}), "seed.sql")}
	a = begin(t, open(t, options))
	a.connect()
	if result := a.finish(); !strings.Contains(result.Unobserved, "seed.sql") || result.Identity == identity(t, options) {
		t.Errorf("got %+v", result)
	}
}

func TestDump(t *testing.T) {
	options := disposable.options(t)
	options.Migrations, _ = filepath.Abs("testdata/dump.sql")
	options.Seed = []string{filepath.Join(write(t, map[string]string{"s": "INSERT INTO notes (body) VALUES ('seeded')"}), "s")}
	once(t, options, "SELECT id, shout(body), (SELECT tableowner FROM pg_tables WHERE tablename = 'notes') FROM notes ORDER BY id",
		"1 A;\nB shop\n2 SEEDED shop")
}

func templatesIn(t *testing.T, m mode, options postgres.Options) string {
	if m == named {
		return ask(t, namedServer(t).superuser(t), "SELECT datname FROM pg_database ORDER BY 1")
	}
	names, err := filepath.Glob(filepath.Join(options.Dir, "templates", "*"))
	check(t, err)
	return strings.Join(names, "\n")
}

func TestBrokenMigration(t *testing.T) {
	namedServer(t)
	for name, c := range map[string]struct {
		mode mode
		sql  string
		line int
		says string
	}{
		"syntax":    {disposable, "SELECT 'é';\n\nCREATE TABLE b (\n  id int, -- ééééééééééé\n  oops oops oops\n);", 5, `syntax error at or near "oops"`},
		"row":       {named, "CREATE TABLE b (n int);\nCOPY b FROM stdin;\n1\nx\n\\.\n", 4, "invalid input syntax"},
		"extension": {named, "\nCREATE EXTENSION no_such_thing;", 2, "Install the extension"},
		"psql":      {named, "SELECT 1;\n\\i other.sql\n", 2, `\i is a command of psql`},
		"open":      {named, "BEGIN;\nSELECT 1;\n", 2, "inside a transaction"},
	} {
		t.Run(name, func(t *testing.T) {
			options := c.mode.options(t)
			options.Migrations = write(t, map[string]string{"1_good.sql": "CREATE TABLE a ();", "2_bad.sql": c.sql})
			before := templatesIn(t, c.mode, options)
			provider := open(t, options)
			for range 2 {
				a := begin(t, provider)
				if _, err := a.dial(); err == nil || !strings.Contains(err.Error(), "2_bad.sql:") {
					t.Errorf("the action was told %v", err)
				}
				result := a.End(t.Context(), "")
				diagnosed(t, result.Migration, problem.Migration, c.says)
				var d event.Diagnostic
				if !errors.As(result.Migration, &d) || filepath.Base(d.File) != "2_bad.sql" || d.Line != c.line || result.Broken != nil || !result.Connected {
					t.Errorf("got %#v in %+v", d, result)
				}
			}
			begin(t, provider).finish()
			check(t, provider.Close())
			if after := templatesIn(t, c.mode, options); after != before {
				t.Errorf("before:\n%s\nafter:\n%s", before, after)
			}
		})
	}
}

func TestStoreHoldsNoPassword(t *testing.T) {
	options := named.withSchema(t)
	options.Dir = t.TempDir()
	a := begin(t, open(t, options))
	a.connect()
	result := a.End(t.Context(), "TestSomething")
	check(t, result.NotKept)
	check(t, filepath.WalkDir(options.Dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data)+result.Identity+a.url, secret) {
			t.Errorf("the password is in %s, the identity or the URL", path)
		}
		return err
	}))
	_, err := open(t, options).Clean(t.Context())
	check(t, err)
}

func TestUnwritableStoreCostsOnlyTheTemplate(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		options := m.withSchema(t)
		options.Dir = filepath.Join(os.DevNull, "store")
		provider := open(t, options)
		a := begin(t, provider)
		expect(t, a.connect(), "SELECT 1", "1")
		if result := a.finish(); result.Broken != nil || provider.Unstored() == nil {
			t.Errorf("broken: %v; unstored: %v", result.Broken, provider.Unstored())
		}
	}, private)
}
