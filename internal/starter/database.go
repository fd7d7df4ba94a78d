package starter

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/detect"
)

// database is what a workspace shows of its database.
type database struct {
	// schemas are folders of migrations and dumps, the likeliest first.
	schemas []string
	// seed lies beside the first.
	seed string
	// foreign says that the projects depend on another server's driver and on none for PostgreSQL.
	foreign bool
}

const (
	postgresWords = `(?i)postgres|pgx|lib/pq|psycopg|asyncpg|"pg"`
	foreignWords  = `(?i)sqlite|mysql|mariadb|mssql|sqlserver|clickhouse`
	// searchDepth reaches Flyway's src/main/resources/db/migration in a subproject.
	searchDepth = 7
)

func findDatabase(root fs.FS, projects []event.Project) database {
	postgres, foreign := regexp.MustCompile(postgresWords), regexp.MustCompile(foreignWords)
	db := database{schemas: slices.DeleteFunc(schemas(root), foreign.MatchString)}
	if len(db.schemas) == 0 {
		return db
	}
	rank := func(schema string) (n int) {
		if !postgres.MatchString(schema) {
			n++
		}
		if isSQL(schema) {
			n += 2 // A dump beside migrations is made from them.
		}
		return n
	}
	slices.SortStableFunc(db.schemas, func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")))
	})
	if seed := path.Join(path.Dir(db.schemas[0]), "seed.sql"); exists(root, seed) {
		db.seed = seed
	}
	var manifests []byte
	for _, p := range projects {
		for _, name := range detect.Markers() {
			text, _ := fs.ReadFile(root, path.Join(p.Dir, name)) // Most are not there.
			manifests = append(manifests, text...)
		}
	}
	db.foreign = foreign.Match(manifests) && !postgres.Match(manifests)
	return db
}

func exists(root fs.FS, name string) bool {
	_, err := fs.Stat(root, name)
	return err == nil
}

func isSQL(name string) bool { return strings.EqualFold(path.Ext(name), ".sql") }

// schemas lists the dumps, and the folders of SQL in or at a folder named for migrations.
func schemas(root fs.FS) (found []string) {
	inMigrations := regexp.MustCompile(`(?i)(^|/)(migrations?|migrate)(/|$)`)
	_ = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		base, dir := path.Base(name), path.Dir(name)
		switch {
		case err != nil || name == ".":
		case entry.IsDir():
			if strings.Count(name, "/") >= searchDepth || skipped(base) || exists(root, path.Join(name, "pyvenv.cfg")) {
				return fs.SkipDir
			}
		case !isSQL(base) || !plain(name):
		case inMigrations.MatchString(dir):
			if base == "migration.sql" || base == "up.sql" || base == "down.sql" {
				dir = path.Dir(dir) // Prisma and Diesel have a folder for each migration.
			}
			if inMigrations.MatchString(dir) && !slices.Contains(found, dir) {
				found = append(found, dir)
			}
		case base == "schema.sql" || base == "structure.sql":
			found = append(found, name)
		}
		return nil //nolint:nilerr // What cannot be read holds no schema.
	})
	return found
}

// skipped are folders of other people's code, of samples and of products.
func skipped(name string) bool { return detect.IsForeign(name) || name == "examples" }

// chosen is the schema to set, or "". A [postgres] section makes every run need PostgreSQL.
func (db database) chosen() string {
	if len(db.schemas) == 0 || db.foreign {
		return ""
	}
	return db.schemas[0]
}

func (db database) section() string {
	const others = 3
	text := "# Each test that connects to DATABASE_URL gets a PostgreSQL database of its own, with this schema.\n"
	if db.foreign {
		text += fmt.Sprintf("# It is off because the project seems to use another database.\n# [postgres]\n# migrations = %q\n", db.schemas[0])
	} else {
		text += fmt.Sprintf("[postgres]\nmigrations = %q\n", db.schemas[0])
	}
	for _, other := range db.schemas[1:min(len(db.schemas), 1+others)] {
		text += fmt.Sprintf("# Also found: %q\n", other)
	}
	if db.seed != "" {
		text += fmt.Sprintf("# If the tests expect these rows:\n# seed = [%q]\n", db.seed)
	}
	return text
}
