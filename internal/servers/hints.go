package servers

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/sandbox"
)

// Symptoms is what a test that did not pass showed of wanting a database.
type Symptoms struct {
	// Group is the id that a rule would match it by.
	Group     string
	Rules     config.Settings
	Connected bool
	Dials     []sandbox.Dial
	// Unset lists the variables that it looked for, and did not get.
	Unset  []string
	Output string
}

// Hints names what the endpoint, or its absence, can have done to a test.
func (p *Pool) Hints(s Symptoms) []event.Hint {
	hint := func(message, help string) []event.Hint {
		return []event.Hint{{Code: event.HintDatabase, Message: message, Help: help}}
	}
	dialled := slices.ContainsFunc(s.Dials, func(d sandbox.Dial) bool { return d.Blocked && strings.HasSuffix(d.Address, "5432") })
	unset := slices.DeleteFunc(slices.Clone(s.Unset), func(name string) bool { return os.Getenv(name) != "" || !namesDatabase(name) })
	switch offered, without := p.OffersDatabase(s.Rules), config.RuleHelp(s.Group, "postgres = false"); {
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
	case offered && strings.Contains(s.Output, ":5432") && strings.Contains(s.Output, "address already in use"):
		return hint("it wants port 5432, where its own database waits", without)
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
