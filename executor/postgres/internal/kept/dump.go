package kept

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/programs"
	"github.com/assay-build/assay/executor/postgres/internal/server"
)

// lockWait gives up on a table that a prepared transaction holds.
const lockWait = "--lock-wait-timeout=10s"

// Variables lead PostgreSQL's client programs to a server of assay's own.
func Variables(config *pgconn.Config) []string {
	return []string{"PGHOST=" + config.Host, "PGPORT=" + strconv.Itoa(int(config.Port)), "PGUSER=" + config.User, "PGDATABASE=" + config.Database}
}

func run(ctx context.Context, config *pgconn.Config, out io.Writer, program string, args ...string) error {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(server.Environment(), Variables(config)...)
	cmd.Stdout, cmd.Stderr = out, &complaints
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(complaints.Bytes()))
	}
	return nil
}

func save(file string, write func(io.Writer) error) error {
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(out), out.Close())
}

// DumpServer saves every role and database.
func DumpServer(ctx context.Context, bin programs.Bin, config *pgconn.Config, file string) error {
	return save(file, func(out io.Writer) error {
		return run(ctx, config, out, bin.Path("pg_dumpall"), "--no-role-passwords", "--database=template1", lockWait)
	})
}

// DumpDatabase saves the roles, and the database that config names.
func DumpDatabase(ctx context.Context, bin programs.Bin, config *pgconn.Config, file string) error {
	return save(file, func(out io.Writer) error {
		if err := run(ctx, config, out, bin.Path("pg_dumpall"), "--no-role-passwords", "--roles-only"); err != nil {
			return err
		}
		return run(ctx, config, out, bin.Path("pg_dump"), "--create", lockWait)
	})
}

// Restore loads a dump into a blank server. It carries on after errors, since
// every dump creates the superuser again, and part of a database is worth a look.
func Restore(ctx context.Context, bin programs.Bin, config *pgconn.Config, file string) error {
	return run(ctx, config, io.Discard, bin.Path("psql"), "--no-psqlrc", "--quiet", "--file="+file)
}
