package servers

import (
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/config"
)

func TestHintsFromOutput(t *testing.T) {
	p := &Pool{Missing: func() error { return nil }, config: config.Config{Postgres: config.Postgres{Line: 1}}}
	for output, want := range map[string]string{
		"process already listening on port 5432":                                          "postgres = false",
		"listen tcp 127.0.0.1:5432: bind: address already in use":                         "postgres = false",
		"HINT:  Is another postmaster already running on port 5432?":                      "postgres = false",
		"Error: listen EADDRINUSE :::5432":                                                "postgres = false",
		"port 5432 is not available":                                                      "postgres = false",
		"panic: rootless Docker not found":                                                "Testcontainers",
		"Cannot connect to the Docker daemon at unix:///var/run/docker.sock":              "Testcontainers",
		"docker.errors.DockerException in site-packages/testcontainers/core/container.py": "Testcontainers",
		"listen tcp 127.0.0.1:54321: bind: address already in use":                        "",
		"got 5432, want 1": "",
	} {
		hints := p.Hints(Symptoms{Group: ".", Rules: config.Settings{Postgres: true, Sandbox: true}, Output: output})
		if want == "" && len(hints) > 0 || want != "" && (len(hints) != 1 || !strings.Contains(hints[0].Help, want)) {
			t.Errorf("%s: got %+v", output, hints)
		}
	}
}

func TestAMigratorOfTheProjectsOwnIsKnownByItsErrors(t *testing.T) {
	p := &Pool{Missing: func() error { return nil }, config: config.Config{Postgres: config.Postgres{Line: 1, Migrations: "migrations"}}}
	for output, want := range map[string]int{
		`relation "schema_migrations" already exists, skipping; column "name" of relation "schema_migrations" does not exist`: 1,
		`null value in column "dirty" of relation "schema_migrations" violates not-null constraint`:                           1,
		`invalid input syntax for type bigint: "001_users.up.sql"`:                                                            1,
		`invalid input syntax for type bigint: "abc"`:                                                                         0,
	} {
		if got := p.MissesOwnVersionTable(output); got != (want > 0) {
			t.Errorf("%s: got %v", output, got)
		}
	}
}
