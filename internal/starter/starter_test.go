package starter

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
)

func project(t *testing.T, manifest, files string) string {
	t.Helper()
	root := t.TempDir()
	for name := range strings.SplitSeq(files+",go.mod", ",") {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(manifest), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestTheFileLoadsWithTheLikeliestSchema(t *testing.T) {
	for _, c := range []struct{ manifest, files, want string }{
		{"", "main.go", ""},
		{"", "db/schema.sql,db/migrations/1_a.up.sql,a/b/migrations/1.sql", "db/migrations"},
		{"", "migrations/down/1.sql,migrations/up/1.sql", "migrations/up"},
		{"", "migrations/downgrade/1.sql,migrations/upgrade/1.sql", "migrations/upgrade"},
		{"", "reverse-proxy/migrations/sql_down/1.sql,reverse-proxy/migrations/sql_up/1.sql", "reverse-proxy/migrations/sql_up"},
		{"", "migrations/1_a.up.pgsql", "migrations"},
		{"", "db/schema.sql", "db/schema.sql"},
		{"", "prisma/migrations/2020_a/migration.sql", "prisma/migrations"},
		{"", "src/main/resources/db/migration/V1__a.sql", "src/main/resources/db/migration"},
		{"", "migrations/mysql/1.sql,migrations/common/1.sql,migrations/postgres/1.sql", "migrations/postgres"},
		{"", `my "café" \ #1/migrations/1.sql`, `my "café" \ #1/migrations`},
		{"", "a\nb/migrations/1.sql", ""},
		{"", "app/migrations/0001_initial.py,cmd/migrate/main.go", ""},
		{"", "node_modules/x/migrations/1.sql,env/pyvenv.cfg,env/x/schema.sql", ""},
		{"modernc.org/sqlite", "migrations/1.sql", ""},
		{"modernc.org/sqlite github.com/jackc/pgx/v5", "migrations/1.sql", "migrations"},
	} {
		root := project(t, c.manifest, c.files)
		choices, err := Write(root, []event.Project{{Dir: "."}, {Dir: "two\nlines"}}, func(string) error { return nil })
		chosen := choices.Migrations
		loaded, loadErr := config.Load(root)
		if err = errors.Join(err, loadErr); err != nil || chosen != c.want || loaded.Postgres.Migrations != c.want {
			t.Errorf("%q: chose %q and loaded %q, want %q: %v", c.files, chosen, loaded.Postgres.Migrations, c.want, err)
		}
	}
}

func TestEverySuggestionLoadsOnceUncommented(t *testing.T) {
	root := t.TempDir()
	text := draft(nil, database{schemas: []string{"a", "b"}, seed: "seed.sql"}, Choices{LeftOut: "of this"})
	text = regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAllString(text, "$1")
	if err := os.WriteFile(filepath.Join(root, config.Name), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	c, err := config.Load(root)
	if err != nil || len(c.Test.Env) != 1 || len(c.Test.Rules) != 1 || len(c.Actions) != 1 || len(c.Postgres.Seed) != 1 {
		t.Errorf("got %+v, %v from\n%s", c, err, text)
	}
}

func TestMigrationsThatDoNotApplyAreAComment(t *testing.T) {
	root := project(t, "", "migrations/1.sql")
	refusal := event.Diagnostic{Code: event.MigrationFailed, File: filepath.Join(root, "migrations", "1.sql"), Line: 3, Message: "near \"\r\x01\"\n[oops]"}
	choices, err := Write(root, nil, func(string) error { return refusal })
	loaded, loadErr := config.Load(root)
	if err = errors.Join(err, loadErr); err != nil || loaded.Postgres.Line != 0 || !strings.Contains(choices.LeftOut, "\"migrations/1.sql:3: near") {
		t.Errorf("got %+v and %+v: %v", choices, loaded.Postgres, err)
	}
}

func TestAddresses(t *testing.T) {
	root := fstest.MapFS{
		"a_test.go": {Data: []byte(`os.LookupEnv("TEST_POSTGRES") os.Getenv("APP_PG_DSN") os.Getenv("DATABASE_URL") os.Getenv("POSTGRES_DB") os.Getenv("MYSQL_DSN")`)},
		"b_test.go": {Data: []byte(`sql.Open("pgx", "host=localhost user=a port=5433")
			pgx.Connect(context.Background(), "postgres://a:b@127.0.0.1:15432/c")
			sql.Open("pgx", "postgres://localhost:5432") sql.Open("pgx", "postgres://localhost:9999") sql.Open("pgx", "postgres://db:5434") parse("postgres://localhost:5435")`)},
		"main.go":         {Data: []byte(`os.Getenv("POSTGRES_URL") os.Getenv("PGDATABASE") != "" os.Getenv("PGHOST") != ""`)},
		"dbtest/db.go":    {Data: []byte(`import "testing" os.Getenv("APP_TEST_DB") os.Getenv("PGHOST")`)},
		"scripts/test.sh": {Data: []byte(`APP_TEST_DB="postgres://localhost/postgres"`)},
		"a.test.ts":       {Data: []byte(`process.env.STORE`)}, "tests/conftest.py": {Data: []byte(`os.environ['PG_URI']`)},
		"Makefile":                 {Data: []byte("TEST_POSTGRES=\"postgres://a\"\r\nDATABASE_URL ?= postgres://b\nUNREAD=postgres://c\nMYSQL_DSN=mysql://d")},
		".github/workflows/ci.yml": {Data: []byte("STORE: postgresql://e")},
	}
	got := findAddresses(root, listFiles(root))
	if !slices.Equal(got.Variables, []string{"APP_PG_DSN", "APP_TEST_DB", "PG_URI", "STORE", "TEST_POSTGRES"}) || !slices.Equal(got.Ports, []int{5433, 15432}) ||
		!slices.Equal(got.Emptied, []string{"PGDATABASE"}) {
		t.Errorf("got %+v", got)
	}
	dir := t.TempDir()
	err := create(filepath.Join(dir, config.Name), draft(nil, database{}, Choices{Addresses: got}))
	loaded, loadErr := config.Load(dir)
	if err = errors.Join(err, loadErr); err != nil || len(loaded.Test.Env) != 6 || loaded.Test.Env["STORE"] != "{database_url}" || !slices.Equal(loaded.Postgres.Ports, got.Ports) {
		t.Errorf("got %+v, %v", loaded, err)
	}
}
