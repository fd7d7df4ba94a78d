package servers

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/sandbox"
)

// Symptoms is what a test that did not pass showed of wanting a server.
type Symptoms struct {
	// Group is the id that a rule would match it by.
	Group     string
	Rules     config.Settings
	Connected bool
	Outside   Outside
	Dials     []sandbox.Dial
	// Unset lists the variables that it looked for, and did not get.
	Unset  []string
	Output string
}

// Hints names what the servers, or their absence, can have done to a test.
func (p *Pool) Hints(s Symptoms) []event.Hint {
	return append(p.databaseHints(s), s.Outside.hints()...)
}

func (p *Pool) databaseHints(s Symptoms) []event.Hint {
	hint := func(message, help string) []event.Hint {
		return []event.Hint{{Code: event.HintDatabase, Message: message, Help: help}}
	}
	dialled := slices.ContainsFunc(s.Dials, func(d sandbox.Dial) bool { return d.Blocked && strings.HasSuffix(d.Address, "5432") })
	unset := slices.DeleteFunc(slices.Clone(s.Unset), func(name string) bool { return os.Getenv(name) != "" || !namesDatabase(name) })
	switch offered, without := p.OffersDatabase(s.Rules), config.RuleHelp(s.Group, "postgres = false"); {
	case offered && wantsPort(s.Output):
		return hint("it wants port 5432, where its own database waits", "if it starts a server itself, "+without+"; or have it use DATABASE_URL")
	case s.Rules.Postgres && s.Rules.Sandbox && !s.Connected && wantsDocker(s):
		return hint("it looks for Docker, as testcontainers and dockertest do",
			"if that is for PostgreSQL, have it use DATABASE_URL when that is set: see \"Testcontainers\" in docs/postgres.md")
	case s.Connected && p.config.Postgres.Migrations != "" && remakesSchema(s.Output):
		return hint("it creates what the migrations have made already",
			"assay writes the version table of golang-migrate, goose, dbmate and Flyway only, under its default name, and not if the tool would have failed; if the test migrates for itself, "+
				"remove migrations under [postgres] in "+config.Name+", or set migrate to your own command")
	case s.Connected && !p.WantsDatabase():
		help := "name your migrations under [postgres] in " + config.Name
		if dir := p.likelyMigrations(); dir != "" {
			help = fmt.Sprintf("add migrations = %q under [postgres] in %s if that is your schema", dir, config.Name)
		}
		return hint("it connected to a database of its own, which was empty", help+"; or "+without)
	case s.Connected:
	case !offered && s.Rules.Postgres && s.Rules.Sandbox && (dialled || len(unset) > 0):
		d := event.Diagnose(p.Missing())
		return hint("it looks for a database, and "+d.Message, d.Help)
	case offered && dialled:
		return hint("it cannot have port 5432 without a network of its own", "take the address from DATABASE_URL")
	case offered:
		if unset = slices.DeleteFunc(unset, Sets); len(unset) > 0 {
			return hint("it looks for "+event.Some(unset)+", which is not set",
				fmt.Sprintf(`if that is PostgreSQL's address, add env = { %s = "{database_url}" } under [test] in %s`, unset[0], config.Name))
		}
	}
	return nil
}

// wantsPort knows the words of the kernel, of PostgreSQL, of Node and of libraries that start a server.
func wantsPort(output string) bool {
	return strings.Contains(output, "5432") && regexp.MustCompile(`\b5432\b`).MatchString(output) &&
		regexp.MustCompile(`(?i)already (in use|listening|running|allocated|bound|taken)|EADDRINUSE|(port|5432)\b[^\n]{0,20}\b(in use|busy|taken|occupied|not (free|available)|unavailable)`).MatchString(output)
}

func wantsDocker(s Symptoms) bool {
	output := strings.ToLower(s.Output)
	return slices.ContainsFunc(s.Dials, func(d sandbox.Dial) bool { return strings.HasSuffix(d.Address, "docker.sock") }) ||
		slices.ContainsFunc([]string{"testcontainers", "dockertest", "docker.sock", "docker daemon", "docker not found", "connect to docker", `"docker": executable`},
			func(sign string) bool { return strings.Contains(output, sign) })
}

func remakesSchema(output string) bool {
	return strings.Contains(output, "already exists") && regexp.MustCompile(`(relation|type|schema) \\?"[^"]+" already exists`).MatchString(output)
}

// MissesOwnVersionTable reports whether some output has what the server says to a migrator
// whose schema_migrations has other columns than the one that assay has written.
func (p *Pool) MissesOwnVersionTable(output string) bool {
	return p.config.Postgres.Migrations != "" && regexp.MustCompile(`of relation \\?"schema_migrations\\?"|for type bigint: \\?"\d+_[^"]*"`).MatchString(output)
}

// Sets reports whether a process with a database gets a variable from that.
func Sets(variable string) bool {
	return slices.Contains(strings.Fields("DATABASE_URL TEST_DATABASE_URL PGHOST PGPORT PGUSER PGPASSWORD PGDATABASE PGSSLMODE"), variable)
}

// namesDatabase reports whether a variable's name suggests a database's address.
func namesDatabase(name string) bool {
	words := strings.Split(name, "_")
	return len(words) > 1 && slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"DATABASE", "POSTGRES", "POSTGRESQL", "PG", "DSN", "DB"}, word)
	})
}

// likelyMigrations finds a folder to suggest. It is never used unasked.
func (p *Pool) likelyMigrations() string {
	for _, pattern := range []string{"migrations", "*/migrations", "*/*/migrations", "migrate", "*/migrate", "schema.sql", "*/schema.sql"} {
		if found, _ := fs.Glob(os.DirFS(p.root), pattern); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}
