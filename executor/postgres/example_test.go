package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/sandbox"
)

// Two actions insert a row each, and neither sees the other's. This needs
// PostgreSQL's server programs on the machine.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	schema := filepath.Join(dir, "schema.sql")
	if err := os.WriteFile(schema, []byte("CREATE TABLE orders (id serial);"), 0o644); err != nil {
		log.Panic(err)
	}
	provider := postgres.Open(postgres.Options{Dir: filepath.Join(dir, "store"), Migrations: schema})
	defer func() { _ = provider.Close() }()

	for _, name := range []string{"first", "second"} {
		lease := provider.Lease()
		command := sandbox.Command{Args: []string{name, "{database_url}"}}
		if err := lease.Attach(&command, sandbox.None); err != nil {
			log.Panic(err)
		}

		// A sandbox would run the command now. This stands in for it.
		conn, err := pgx.Connect(ctx, command.Args[1])
		if err != nil {
			log.Panic(err)
		}
		var id int
		if err := conn.QueryRow(ctx, "INSERT INTO orders DEFAULT VALUES RETURNING id").Scan(&id); err != nil {
			log.Panic(err)
		}
		_ = conn.Close(ctx)

		fmt.Printf("%s: order %d, connected: %t\n", name, id, lease.End(ctx, "").Connected)
	}
	// Output:
	// first: order 1, connected: true
	// second: order 1, connected: true
}
