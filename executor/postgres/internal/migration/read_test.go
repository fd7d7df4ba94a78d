package migration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/assay-build/assay/executor/postgres/internal/script"
	"github.com/assay-build/assay/internal/event"
)

type files = map[string]string

// outline gives each statement with its line, and ! before a file that has no
// transaction; or else where the error is and what it says.
func outline(t *testing.T, contents files) string {
	dir := t.TempDir()
	for name, text := range contents {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	plan, err := Read(dir, nil)
	var d event.Diagnostic
	if errors.As(err, &d) {
		return fmt.Sprintf("%s:%d: %s", strings.TrimPrefix(d.File, dir), d.Line, d.Message)
	}
	var words []string
	for _, file := range plan.Migrations {
		if file.VersionTable {
			continue
		}
		if !slices.Contains(plan.Inputs, file.Path) || !slices.Contains(plan.Inputs, filepath.Dir(file.Path)) {
			t.Errorf("%s or its folder is not among the inputs", file.Path)
		}
		if file.NoTransaction {
			words = append(words, "!")
		}
		for _, s := range script.Split(file.SQL) {
			words = append(words, fmt.Sprint(strings.Trim(s.Text, ";\n"), s.Line))
		}
	}
	return strings.Join(words, " ")
}

func TestLayouts(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"empty": {files{".gitkeep": ""}, ""},
		"golang-migrate": {files{
			"10_b.up.sql": "b", "10_b.down.sql": "x", "9_a.up.sql": "a", "schema.sql": "x", "embed.go": "",
		}, "a1 b1"},
		"goose": {files{
			"10_b.sql": "-- +goose NO TRANSACTION\r\n-- +goose Up\r\nb;\r\n", "notes.sql": "x", "1_test.go": "",
			"2_a.sql": "-- why\n--+goose up\n-- +goose StatementBegin\na;\n-- +goose StatementEnd\n-- +goose Down\nx;",
		}, "a4 ! b3"},
		"lines that end in CR": {files{"1_a.sql": "-- +goose Up\ra;\r-- +goose Down\rx;\r"}, "a2"},
		"dbmate": {files{
			"10_a.sql": "-- migrate:up transaction:false\na;\n-- migrate:down\nx;",
			"9_b.sql":  "-- migrate:up\nb;\n-- migrate:down transaction:false\nx;\n-- migrate:up\nc;\n-- migrate:down",
		}, "! a2 b2 c6"},
		"sql-migrate": {files{"1-a.sql": "-- +migrate Up notransaction\na;\n-- +migrate Down\nx;"}, "! a2"},
		"tern":        {files{"1_a.sql": "a;\n---- create above / drop below ----\nx;"}, "a1"},
		"Flyway": {files{
			"V1.10__c.sql": "c", "old/V1_2__b.sql": "b", "V1__a.sql": "a", "U1__a.sql": "x",
			"R__views_z.sql": "e", "R__viewsA.sql": "f", "V2.sql": "d", "afterMigrate.sql": "g", "Views.sql": "x",
		}, "a1 b1 c1 d1 e1 f1 g1"},
		"Flyway's baseline": {files{"V1__a.sql": "x", "B1__a.sql": "x", "V2__b.sql": "x", "B2__b.sql": "a", "V3__c.sql": "b"}, "a1 b1"},
		"Flyway's callbacks": {files{
			"V1__a.sql": "e", "V1__a.sql.conf": "executeInTransaction = false\r\n", "R__r.sql": "h", "afterConnect.sql": "a", "beforeValidate.sql": "b",
			"z/beforeMigrate.sql": "c", "beforeMigrate__2.sql": "d", "afterVersioned.sql": "f", "beforeRepeatables.sql": "g", "beforeClean.sql": "x", "afterUndo.sql": "x",
		}, "a1 b1 c1 d1 ! e1 f1 g1 h1"},
		"golang-migrate's extensions": {files{"1_a.up.pgsql": "a", "1_a.down.pgsql": "x", "2_b.up.sql": "b", "3_c.up.down.sql": "x"}, "a1 b1"},
		"StatementEnd":                {files{"1_a.sql": "-- +goose Up\n-- +goose StatementBegin\na\n-- +goose StatementEnd\nb;"}, "a3 b5"},
		"dbmate's parts":              {files{"1.sql": "-- migrate:up\na\n-- migrate:down\nx\n-- migrate:up\nb\n-- migrate:down"}, "a2 b6"},
		"node-pg-migrate": {files{
			"1700000000000_a.sql": "-- Up Migration\r\na;\r\n-- Down Migration\r\nx;", "20240101000000000_b.sql": "b;",
			"1800000000000_c.sql": "---- DOWN migrations ----\nx;\n--up   migration:\nc;",
		}, "a2 b1 c4"},
		"Postgrator": {files{"10.do.sql": "b", "10.undo.sql": "x", "9.do.add.sql": "a", "9.undo.add.sql": "x"}, "a1 b1"},
		"Atlas": {files{
			"atlas.sum": "", "10_a.sql": "x", "11_b.sql": "-- atlas:checkpoint v1\n\nx", "12_c.sql": "-- atlas:checkpoint\r\n\r\na", "13_down.sql": "-- atlas:checkpoint\nb",
			"2_d.sql": "-- atlas:txtar\n\n-- checks.sql --\nx;\n-- migration.sql --\n-- atlas:txmode none\n\nc;\n-- down.sql --\nx;",
		}, "a3 b2 ! c8"},
		"steps forward": {files{
			"1_index.sql": "-- Rollback\na;\n-- Undo:\n--   DROP TABLE b;\nb;\n-- ROLLBACK;\n--rollback drop table c;\nc;\n-- Down\n-- nothing", "2_revert_index.sql": "d",
			"3_allow_scale_down.sql": "$$\n-- down\n$$; e", "4_drop_tables.sql": "f", "5_countdown.sql": "g",
		}, "a2 b5 c8 d1 $$\n-- down\n$$1 e3 f1 g1"},
		"notes on the way down": {files{
			"1.sql": "begin;\na;\n-- Rollback\n-- by hand\ncommit;", "2.sql": "b;\n/* Undo\n\nDROP TABLE b;\n*/\nc;\n-- Down: DROP TABLE d;\nd;",
			"3.sql": "-- Revert 2\ndrop e;\ncreate temp table f;\n-- Undo that\ndrop f;\ncreate g;\n-- Tear down the helper\ndrop g;",
			"4.sql": "-- thumbs up\nh;\n-- thumbs down\ni;\nrollback\n;", "5_drop_j.sql": "j", "5_add_k.sql": "k", "6_addDownloads.sql": "l",
		}, "begin1 a2 commit5 b1 c6 d8 drop e2 create temp table f3 drop f5 create g6 drop g8 h2 i4 rollback5 k1 j1 l1"},
		"an editor's copies": {files{"1_a.up.sql": "a", "1_a.up.sql~": "x", "1_a.up.sql.orig": "x"}, "a1"},
		"Prisma": {files{
			"0_init/migration.sql": "a", "20240102_b/migration.sql": "b", "20240102_b/down.sql": "x", "migration_lock.toml": "",
		}, "a1 b1"},
		"numbered":   {files{"10.sql": "c", "2_b.sql": "b", "02_a.sql": "\uFEFFa", "2_b.down.sql": "x", ".#2_b.sql": "x", "old/1.sql": "x"}, "a1 b1 c1"},
		"huge":       {files{"100000000000000000000000.sql": "b", "99999999999999999999999.sql": "a"}, "a1 b1"},
		"unnumbered": {files{"tables.sql": "b", "enums.sql": "a"}, "a1 b1"},

		"same version":        {files{"1_a.up.sql": "", "01_b.up.sql": ""}, "/1_a.up.sql:0: the migration has the same version as 01_b.up.sql"},
		"same Flyway version": {files{"V1__a.sql": "", "V1.0__b.sql": ""}, "/V1__a.sql:0: the migration has the same version as V1.0__b.sql"},
		"stray":               {files{"1.sql": "", "extra.sql": ""}, "/extra.sql:0: the file has no number, so its place among the migrations is unknown"},
		"unmarked":            {files{"1.sql": "-- +goose Up", "2.sql": "\nx;"}, "/2.sql:2: the statement does not follow a `-- +goose up` line"},
		"Go":                  {files{"1_a.sql": "-- +goose Up", "2_b.go": ""}, "/2_b.go:0: this migration is written in Go"},
		"variables":           {files{"1.sql": "-- +goose Up\n-- +goose ENVSUB ON\n${X};"}, "/1.sql:3: the migration substitutes environment variables"},
		"JavaScript":          {files{"1_a.sql": "-- Up Migration", "2_b.js": ""}, "/2_b.js:0: this migration is written in JavaScript"},
		"Postgrator's code":   {files{"1.do.sql": "", "2.do.js": ""}, "/2.do.js:0: this migration is written in JavaScript"},
		"condition":           {files{"V1__a.sql": "", "V1__a.sql.conf": "shouldExecute=${env}==prod"}, "/V1__a.sql.conf:1: only Flyway can tell whether this migration applies"},
		"no block":            {files{"1_a.sql": "-- +goose Up\ndo $$ begin\nnull; -- x\nend $$;"}, "/1_a.sql:3: goose would end the statement at this line's semicolon"},
		"no semicolon":        {files{"1_a.sql": "-- +migrate Up\na;\nb\n-- +migrate Down"}, "/1_a.sql:3: sql-migrate finds no end to this statement"},
		"open block":          {files{"1_a.sql": "-- +goose Up\n-- +goose StatementBegin\na;"}, "/1_a.sql:2: goose finds no end to this block"},
		"UTF-16":              {files{"1.sql": "a\x00"}, "/1.sql:1: the file holds a NUL byte"},
		"unknown":             {files{"1_a.py": ""}, ":0: the folder holds no SQL migrations in a layout that assay knows"},
	} {
		if got := outline(t, c.files); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnAbsentPathIsAnInput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent")
	if plan, err := Read(path, nil); err == nil || !slices.Equal(plan.Inputs, []string{path}) {
		t.Errorf("got %q, %v", plan.Inputs, err)
	}
}

func TestALoopOfLinksEnds(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(".", filepath.Join(dir, "again")); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(dir, nil); err == nil {
		t.Error("no error")
	}
}

func TestWhatLooksLikeADownPartIsRefused(t *testing.T) {
	for _, marker := range []string{
		"-- Down", "--DOWN", "-- ==== Down ====", "-- down: drop it again", "-- //@UNDO", "-- !Downs", "/* down */", "-- Rollback script", "-- name: down",
		"-- Down Migration", "-- +migrate Down;", "-- migrate: down", "-- goose Down", "-- down.sql --", "--- create above / drop below ---",
	} {
		if got := outline(t, files{"1.sql": "a;\n" + marker + "\nx;"}); !strings.HasPrefix(got, "/1.sql:2: this line seems to start a down part") {
			t.Errorf("%s: got %q", marker, got)
		}
	}
	for _, contents := range []files{
		{"1.sql": "-- +migrate Up\n-- +migrate Down;\nx;"}, {"1_a.up.sql": "a;\n-- +goose Down\nx;"}, {"1.sql": "-- Up\n-- Down\nx;"}, {"1.sql": "\n-- Down\ndrop table x;\n-- Up\na;"},
		{"1.sql": "create table u (i int);\n-- Rollback: remove the table\nbegin;\ndrop table if exists public.u;"},
		{"1.sql": "alter table u add j int;\n-- To undo\nalter table u drop column j;"},
		{"1.sql": "-- +other Up\r\n-- +other Down\r\nx;"}, {"1.sql": "\n-- Revert 001\ndrop x;"}, {"1.sql": "a; /*\n * DOWN\n */\nx;"},
	} {
		if got := outline(t, contents); !strings.Contains(got, ":2: this line seems to start a down part") {
			t.Errorf("%q: got %q", contents, got)
		}
	}
	for down, up := range map[string]string{
		"1_a_down.sql": "1_a_up.sql", "1-a-Rollback.sql": "1-a.sql", "2_a_down.sql": "1_a.sql", "2_undo_a.sql": "1_do_a.sql", "1_revert_a.sql": "1_a.sql",
		"2.undo.a.sql": "1_b.sql", "2_down.sql": "1_b.sql", "down.sql": "up.sql", "rollback_users.sql": "users.sql", "drop_tables.sql": "create_tables.sql",
		"1_drop_a.sql": "1_create_a.sql", "drop_a.sql": "a.sql", "2_aDown.sql": "1_aUp.sql", "1_a_reverse.sql": "1_a.sql",
	} {
		if got := outline(t, files{up: "a", down: "x"}); !strings.HasPrefix(got, "/"+down+":0: by its name") {
			t.Errorf("%s: got %q", down, got)
		}
	}
}

func TestASeedWithADownPartIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "seed.sql")
	if err := os.WriteFile(path, []byte("insert into u values (1);\n-- Down\ndelete from u;\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := Read("", []string{path}); event.Diagnose(err).Line != 2 {
		t.Errorf("got %v", err)
	}
}

func TestNoVersionsForAFileThatItsToolCannotRead(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       bool
	}{
		{"1_a.sql", "-- note\r\n--+goose NO TRANSACTION\r\n-- +goose up\r\n-- +goose StatementBegin\r\na;\r\n-- +goose StatementEnd\r\n-- +goose Down", true},
		{"1_a.sql", "\uFEFF-- +goose Up\na;", false},
		{"1_a.sql", " -- +goose Up\na;", false},
		{"1_a.sql", "-- +goose Up\n-- +goose StatmentBegin\na;", false},
		{"1_a.sql", "-- +goose Up\na;\n-- +goose StatementEnd", false},
		{"1_a.sql", "-- +goose Up\na;\n-- +goose Up\nb;", false},
		{"1_a.sql", "-- +goose Down\n-- +goose Up\na;", false},
		{"1_a.sql", "-- migrate:up transaction:false\r\na;\r\n--migrate:down\r\n-- migrate:up\r\n-- migrate:down", true},
		{"1_a.sql", "-- migrate:up\na;", false},
		{"1_a.sql", "-- migrate:UP\na;\n-- migrate:down", false},
		{"1_a.up.sql", "a;", true},
		{"1_a.up.sql", "\uFEFFa;", false},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, c.name), []byte(c.text), 0o644); err != nil {
			t.Fatal(err)
		}
		plan, err := Read(dir, nil)
		if err != nil || plan.Migrations[len(plan.Migrations)-1].VersionTable != c.want {
			t.Errorf("%q: got %+v, %v", c.text, plan.Migrations, err)
		}
	}
}

func TestAFileByItselfLosesItsDownPart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "schema.sql")
	if err := os.WriteFile(path, []byte("-- +goose Up\nup;\n-- +goose Down\nundone;\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	plan, err := Read(path, []string{path})
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range []File{plan.Migrations[0], plan.Seeds[0]} {
		if file.SQL != "-- +goose Up\nup;\n" {
			t.Errorf("got %q", file.SQL)
		}
	}
}
