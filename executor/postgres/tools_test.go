package postgres_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/assay-build/assay/executor/postgres/internal/problem"
)

func TestVersionTables(t *testing.T) {
	for name, c := range map[string]struct {
		files     map[string]string
		sql, want string
	}{
		"dbmate": {
			map[string]string{"001_a.sql": "-- migrate:up\n-- migrate:down", "20.sql": "-- migrate:up\nSET search_path = '';\n-- migrate:down"},
			"SELECT version FROM schema_migrations ORDER BY 1", "001\n20",
		},
		"Flyway": {
			// The checksums are the CRC-32 of "SELECT 1;" and of "SELECT 2;-- é".
			map[string]string{"V1__x.sql": "x", "B1_0__base.sql": "\uFEFFSELECT 1;\n", "new/V02__it's_a\\b.sql": "SELECT 2;\r\n-- é\r\n", "R__views.sql": ""},
			"SELECT installed_rank, coalesce(version, '-'), description, type, script, checksum, success FROM flyway_schema_history ORDER BY 1",
			"1 1.0 base SQL_BASELINE B1_0__base.sql 78787420 t\n2 02 it's a\\b SQL new/V02__it's_a\\b.sql 1452814856 t\n3 - views SQL R__views.sql 0 t",
		},
		"goose would fail": {
			map[string]string{"1_a.sql": "-- +goose Up\nVACUUM pg_am;"}, "SELECT count(*) FROM goose_db_version", "0",
		},
		"golang-migrate would fail": {
			map[string]string{"1_a.up.sql": "CREATE TABLE a (i int); CREATE INDEX CONCURRENTLY ON a (i);"}, "SELECT count(*) FROM schema_migrations", "0",
		},
		"golang-migrate would not": {
			map[string]string{"1_a.up.sql": "BEGIN; CREATE TABLE a (i int); COMMIT;", "2_b.up.sql": "CREATE INDEX CONCURRENTLY ON a (i);"},
			"SELECT * FROM schema_migrations", "2 f",
		},
		"a dump that holds the table": {
			map[string]string{"7_a.up.sql": `CREATE TABLE public."schema_migrations" (version bigint, dirty boolean);`},
			"SELECT * FROM schema_migrations", "7 f",
		},
		"another tool's table": {
			map[string]string{"7_a.up.sql": "CREATE TABLE IF NOT EXISTS schema_migrations (name text); INSERT INTO schema_migrations VALUES ('own');"},
			"SELECT * FROM schema_migrations", "own",
		},
	} {
		t.Run(name, func(t *testing.T) {
			options := named.options(t)
			options.Migrations = write(t, c.files)
			once(t, options, c.sql, c.want)
		})
	}
}

func TestFlywaysSession(t *testing.T) {
	options := disposable.options(t)
	const note = "INSERT INTO public.seen VALUES (current_user, current_schema(), current_setting('lock_timeout'));"
	options.Migrations = write(t, map[string]string{
		"beforeMigrate.sql":     "CREATE TABLE seen (who text, place text, timeout text); CREATE ROLE app SUPERUSER; CREATE SCHEMA other; SET ROLE app;",
		"beforeEachMigrate.sql": "SET LOCAL lock_timeout = 9;",
		"V1__a.sql":             note + "SET ROLE app; SET search_path = other;",
		"afterEachMigrate.sql":  note,
		"afterMigrate.sql":      note,
		"V2__b.sql":             note,
	})
	once(t, options, "SELECT * FROM seen", "postgres public 9ms\napp other 9ms\npostgres public 9ms\npostgres public 9ms\npostgres public 0")
}

func TestQuotedDump(t *testing.T) {
	options := disposable.withSchema(t)
	a := begin(t, open(t, options))
	dump, err := exec.Command(needPrograms(t).Path("pg_dump"), "--quote-all-identifiers", "--schema=public", a.url+"&sslmode=require").Output()
	check(t, err)
	a.finish()
	options.Migrations = filepath.Join(write(t, map[string]string{"dump.sql": string(dump)}), "dump.sql")
	once(t, options, "SELECT count(*) FROM items", "0")
}

func TestAKeptDatabaseSaysWhatItNeeds(t *testing.T) {
	options := disposable.withSchema(t)
	provider := open(t, options)
	a := begin(t, provider)
	run(t, a.connect(), "CREATE EXTENSION citext")
	id := a.End(t.Context(), "TestSomething").Kept
	t.Cleanup(func() { check(t, os.RemoveAll(filepath.Join(options.Dir, "kept"))) })
	path := filepath.Join(options.Dir, "kept", id, "dump.sql")
	dump, err := os.ReadFile(path)
	check(t, err)
	for says, edit := range map[string]*strings.Replacer{
		"":                           strings.NewReplacer(),
		"needs the extension absent": strings.NewReplacer("citext", "absent"),
		"needs PostgreSQL 99":        strings.NewReplacer("from database version ", "from database version 99."),
	} {
		check(t, os.WriteFile(path, []byte(edit.Replace(string(dump))), 0o600))
		check(t, provider.Shell(t.Context(), id, func(*exec.Cmd) error { return nil }))
		if says == "" {
			check(t, provider.Unrestored())
		} else {
			diagnosed(t, provider.Unrestored(), problem.Partial, says)
		}
	}
}
