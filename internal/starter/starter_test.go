package starter

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
)

func workspace(t *testing.T, manifest, files string) string {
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
		root := workspace(t, c.manifest, c.files)
		chosen, err := Write(root, []event.Project{{Dir: "."}, {Dir: "two\nlines"}})
		loaded, loadErr := config.Load(root)
		if err = errors.Join(err, loadErr); err != nil || chosen != c.want || loaded.Postgres.Migrations != c.want {
			t.Errorf("%q: chose %q and loaded %q, want %q: %v", c.files, chosen, loaded.Postgres.Migrations, c.want, err)
		}
	}
}

func TestEverySuggestionLoadsOnceUncommented(t *testing.T) {
	root := t.TempDir()
	text := draft(nil, database{schemas: []string{"a", "b"}, seed: "seed.sql", foreign: true})
	text = regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAllString(text, "$1")
	if err := os.WriteFile(filepath.Join(root, config.Name), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	c, err := config.Load(root)
	if err != nil || len(c.Test.Env) != 1 || len(c.Test.Rules) != 1 || len(c.Actions) != 1 || len(c.Postgres.Seed) != 1 {
		t.Errorf("got %+v, %v from\n%s", c, err, text)
	}
}
