package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/workspace"
)

// database is what a workspace shows of its database.
type database struct {
	// schemas are folders of migrations and dumps, the likeliest first.
	schemas []string
	// seed lies beside the first.
	seed      string
	drivers   drivers
	addresses Addresses
}

// drivers says whose drivers the projects depend on.
type drivers struct{ postgres, foreign bool }

const (
	postgresWords = `(?i)postgres|pgx|lib/pq|psycopg|asyncpg|"pg"`
	foreignWords  = `(?i)sqlite|mysql|mariadb|mssql|sqlserver|clickhouse`
	// searchDepth reaches Flyway's src/main/resources/db/migration in a subproject.
	searchDepth = 7
)

func findDatabase(root fs.FS, projects []event.Project) database {
	postgres, foreign := regexp.MustCompile(postgresWords), regexp.MustCompile(foreignWords)
	files := listFiles(root)
	db := database{schemas: slices.DeleteFunc(schemas(files), foreign.MatchString), drivers: findDrivers(root, projects)}
	if db.drivers.postgres {
		db.addresses = findAddresses(root, files)
	}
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
	return db
}

func findDrivers(root fs.FS, projects []event.Project) drivers {
	var manifests []byte
	for _, p := range projects {
		for _, name := range detect.Markers() {
			text, _ := fs.ReadFile(root, path.Join(p.Dir, name)) // Most are not there.
			manifests = append(manifests, text...)
		}
	}
	return drivers{regexp.MustCompile(postgresWords).Match(manifests), regexp.MustCompile(foreignWords).Match(manifests)}
}

func exists(root fs.FS, name string) bool {
	_, err := fs.Stat(root, name)
	return err == nil
}

func isSQL(name string) bool { return strings.EqualFold(path.Ext(name), ".sql") }

// listFiles lists the project's own files, and its workflows.
func listFiles(root fs.FS) (files []string) {
	_ = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == "." || name == workflows || name == path.Dir(workflows):
		case !entry.IsDir():
			// Reading a pipe would never end.
			if info, err := fs.Stat(root, name); err == nil && info.Mode().IsRegular() {
				files = append(files, name)
			}
		case strings.Count(name, "/") >= searchDepth || skipped(path.Base(name)) || exists(root, path.Join(name, "pyvenv.cfg")):
			return fs.SkipDir
		}
		return nil //nolint:nilerr // What cannot be read holds no schema.
	})
	return files
}

// schemas lists the dumps, and the folders of SQL in or at a folder named for migrations.
func schemas(files []string) (found []string) {
	inMigrations := regexp.MustCompile(`(?i)(^|/)(migrations?|migrate)(/|$)`)
	// Above the migrations a folder may be called reverse-proxy, so there only its whole name counts.
	const down = `(down|downgrade|undo|revert|reverse|backward|rollback|verify)s?`
	undoes := regexp.MustCompile(`(?i)(^|/)` + down + `(/|$)|(^|/)(migrations?|migrate)/(.*[/_.-])?` + down + `([/_.-]|$)`).MatchString
	for _, name := range files {
		switch base, dir := path.Base(name), path.Dir(name); {
		case !isSQL(base) && !slices.Contains([]string{".pgsql", ".psql"}, path.Ext(base)) || !plain(name):
		case inMigrations.MatchString(dir):
			if base == "migration.sql" || base == "up.sql" || base == "down.sql" {
				dir = path.Dir(dir) // Prisma and Diesel have a folder for each migration.
			}
			if inMigrations.MatchString(dir) && !undoes(dir) && !slices.Contains(found, dir) {
				found = append(found, dir)
			}
		case (base == "schema.sql" || base == "structure.sql") && !undoes(dir):
			found = append(found, name)
		}
	}
	return found
}

// skipped are folders of other people's code, of samples and of products.
func skipped(name string) bool { return detect.IsForeign(name) || name == "examples" }

// choose sets nothing that cannot work here: a [postgres] section makes every run need
// PostgreSQL, and migrations that do not apply fail every test that connects.
func (db database) choose(root string, apply func(migrations string) error) (choices Choices, _ error) {
	if len(db.addresses.Variables)+len(db.addresses.Ports)+len(db.addresses.Emptied) > 0 && apply("") == nil {
		choices.Addresses = db.addresses
	}
	if len(db.schemas) == 0 {
		return choices, nil
	}
	if db.drivers.foreign && !db.drivers.postgres {
		choices.LeftOut = "the project seems to use another database"
		return choices, nil
	}
	switch err := apply(db.schemas[0]); {
	case errors.Is(err, context.Canceled):
		return choices, err
	case err != nil:
		choices.LeftOut = fmt.Sprintf("%q could not be applied: %s", db.schemas[0], reason(root, err))
	default:
		choices.Migrations = db.schemas[0]
	}
	return choices, nil
}

// reason words an error in one line that can stand in a comment, with no path of this machine's checkout.
func reason(root string, err error) string {
	d := event.Diagnose(err)
	text, _, _ := strings.Cut(d.Message, "\n")
	if file := workspace.Name(root, d.File); d.Line > 0 {
		text = fmt.Sprintf("%s:%d: %s", file, d.Line, text)
	} else if d.File != "" {
		text = file + ": " + text
	}
	if !plain(text) {
		return strconv.Quote(text)
	}
	return text
}

func (db database) section(choices Choices) string {
	const others = 3
	text := "# Each test that connects to DATABASE_URL gets a PostgreSQL database of its own.\n"
	if choices.Migrations == "" && choices.Ports == nil {
		text += "# "
	}
	text += "[postgres]\n"
	if choices.Ports != nil {
		text += "ports = " + strings.ReplaceAll(fmt.Sprint(choices.Ports), " ", ", ") + "\n"
	}
	if len(db.schemas) == 0 {
		return text
	}
	if choices.LeftOut != "" {
		text += "# The next line is off because " + choices.LeftOut + ".\n# "
	}
	text += fmt.Sprintf("migrations = %q\n", db.schemas[0])
	for _, other := range db.schemas[1:min(len(db.schemas), 1+others)] {
		text += fmt.Sprintf("# Also found: %q\n", other)
	}
	if db.seed != "" {
		text += fmt.Sprintf("# If the tests expect these rows:\n# seed = [%q]\n", db.seed)
	}
	return text
}
