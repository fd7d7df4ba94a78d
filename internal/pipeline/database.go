package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/sandbox"
)

// DatabaseVariable names a server to clone databases on.
const DatabaseVariable = "ASSAY_TEST_DATABASE_URL"

// database is one plan's source of PostgreSQL databases.
type database struct {
	*postgres.Provider
	// missing says why no server can be had, or is nil.
	missing func() error
	// identity is what a test that connected depends on. It is zero if that cannot
	// be told, and no trace holds that.
	identity func() cas.Digest
}

// newDatabase starts nothing. migrator is nil unless a command migrates.
func (s *Session) newDatabase(ctx context.Context, section config.Postgres, level sandbox.Level, jobs int, migrator *postgres.Migrator) *database {
	options := postgres.Options{
		Dir: filepath.Join(s.store.Dir(), "postgres"), Jobs: jobs, URL: os.Getenv(DatabaseVariable), Migrator: migrator,
		Database: section.Database, Ports: section.Ports, Programs: s.path(section.Programs), Migrations: s.path(section.Migrations),
	}
	for _, seed := range section.Seed {
		options.Seed = append(options.Seed, s.path(seed))
	}
	if level == sandbox.Namespaces {
		options.Sandbox = s.sandbox
	}
	d := &database{Provider: postgres.Open(options)}
	d.missing = sync.OnceValue(d.Available)
	d.identity = sync.OnceValue(func() cas.Digest {
		if identity, err := d.Identity(ctx); err == nil {
			return cas.Join(identity)
		}
		return cas.Digest{}
	})
	return d
}

// path makes a path in assay.toml absolute.
func (s *Session) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.Root, name)
}

// Databases returns the provider that looks after kept databases. Close it.
func (s *Session) Databases(ctx context.Context) (*postgres.Provider, error) {
	settings, err := config.Load(s.Root)
	if err != nil {
		return nil, err
	}
	box, err := s.sandbox()
	if err != nil {
		return nil, err
	}
	return s.newDatabase(ctx, settings.Postgres, box.Level(), 1, nil).Provider, nil
}

// offersDatabase reports whether tests under some rules get an endpoint. A test
// outside the sandbox is there to use the machine's own servers.
func (p *plan) offersDatabase(rules config.Settings) bool {
	return rules.Postgres && rules.Sandbox && p.database.missing() == nil
}

// wantsDatabase reports whether the user has asked for PostgreSQL, so that
// tests which skip without it must not look like a pass.
func (p *plan) wantsDatabase() bool { return p.config.Postgres.Line > 0 }

// migrationFailure turns a broken template into the failure of a test that connected.
func (s *Session) migrationFailure(err error) *event.Failure {
	d := Diagnose(err)
	message := "the database could not be prepared: " + d.Message
	if d.Help != "" {
		message += "\n" + d.Help
	}
	f := &event.Failure{Code: event.MigrationFailed, Message: message, File: strings.TrimPrefix(d.File, s.Root+"/"), Line: d.Line}
	// A line of SQL can hold a password, so the provider quotes it.
	var quoted interface{ SourceLine() string }
	if errors.As(err, &quoted) {
		f.Source = quoted.SourceLine()
	} else if d.File == config.Name {
		f.Source = sourceLine(s.path(d.File), d.Line)
	}
	return f
}

// databaseAttachments gives a failed test's last words with its server.
func (x *execution) databaseAttachments() []event.Attachment {
	var attachments []event.Attachment
	add := func(title string, lines ...string) {
		if len(lines) > 0 {
			attachments = append(attachments, event.Attachment{Title: title, Text: strings.Join(lines, "\n")})
		}
	}
	add("PostgreSQL's errors", x.database.Errors...)
	add("last statements", x.database.Statements...)
	if x.database.Kept != "" {
		add("its database is kept; to open it", "assay db shell "+x.database.Kept)
	} else if x.database.NotKept != nil {
		add("its database could not be kept", x.database.NotKept.Error())
	}
	return attachments
}

// databaseHints names what the endpoint, or its absence, can have done to a test.
func (r *run) databaseHints(x *execution, output string) []event.Hint {
	t := x.task
	hint := func(message, help string) []event.Hint {
		return []event.Hint{{Code: event.HintDatabase, Message: message, Help: help}}
	}
	dialled := slices.ContainsFunc(x.outcome.Dials, func(d sandbox.Dial) bool { return d.Blocked && strings.HasSuffix(d.Address, "5432") })
	unset := slices.DeleteFunc(slices.Clone(x.Variables), func(name string) bool {
		_, set := t.env.values[name]
		return set || os.Getenv(name) != "" || !namesDatabase(name)
	})
	switch without := ruleHelp(t, "postgres = false"); {
	case x.database.Connected && !r.wantsDatabase():
		help := "name your migrations under [postgres] in " + config.Name
		if dir := r.likelyMigrations(); dir != "" {
			help = fmt.Sprintf("add migrations = %q under [postgres] in %s if that is your schema", dir, config.Name)
		}
		return hint("it connected to a database of its own, which was empty", help+"; or "+without)
	case x.database.Connected:
	case !t.database && t.rules.Postgres && t.rules.Sandbox && (dialled || len(unset) > 0):
		d := Diagnose(r.database.missing())
		return hint("it looks for a database, and "+d.Message, d.Help)
	case t.database && strings.Contains(output, ":5432") && strings.Contains(output, "address already in use"):
		return hint("it wants port 5432, where its own database waits", without)
	case t.database && dialled:
		return hint("it cannot have port 5432 without a network of its own", "take the address from DATABASE_URL")
	case t.database:
		if unset = slices.DeleteFunc(unset, func(name string) bool {
			return strings.HasSuffix(name, "DATABASE_URL") && len(name) <= len("TEST_DATABASE_URL")
		}); len(unset) > 0 {
			return hint("it looks for "+some(unset)+", which is not set",
				fmt.Sprintf(`if that is PostgreSQL's address, add env = { %s = "{database_url}" } under [test] in %s`, unset[0], config.Name))
		}
	}
	return nil
}

// namesDatabase reports whether a variable's name suggests a database's address.
func namesDatabase(name string) bool {
	words := strings.Split(name, "_")
	return len(words) > 1 && slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"DATABASE", "POSTGRES", "POSTGRESQL", "PG", "DSN", "DB"}, word)
	})
}

// likelyMigrations finds a folder to suggest. It is never used unasked.
func (r *run) likelyMigrations() string {
	for _, pattern := range []string{"migrations", "*/migrations", "*/*/migrations", "migrate", "*/migrate", "schema.sql", "*/schema.sql"} {
		if found, _ := fs.Glob(os.DirFS(r.Root), pattern); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}
