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
