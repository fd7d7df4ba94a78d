// Package kept records the databases of failed tests. One on a named server
// stays there. One on a server of assay's own is saved as SQL, which is small
// and outlives an upgrade of PostgreSQL.
package kept

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/programs"
	"github.com/assay-build/assay/executor/postgres/internal/server"
)

// Place says where a kept database is. It holds no login.
type Place struct {
	// Server is host:port, or empty for a database that is saved as SQL.
	Server   string `json:"server,omitempty"`
	Database string `json:"database"`
}

// Record describes one kept database.
type Record struct {
	ID   string    `json:"-"`
	Test string    `json:"test"`
	Time time.Time `json:"time"`
	Place
}

// Shelf is the folder of records.
type Shelf string

// Dump is the path of a record's SQL.
func (s Shelf) Dump(id string) string { return filepath.Join(string(s), id, "dump.sql") }

func (s Shelf) record(id string) string { return filepath.Join(string(s), id, "record.json") }

// Add calls keep with the path for the SQL, and lists the database only once
// that has succeeded.
func (s Shelf) Add(test string, keep func(file string) (Place, error)) (id string, err error) {
	id = fmt.Sprintf("%08x", rand.Uint32())
	if err := errors.Join(os.MkdirAll(string(s), 0o700), os.Mkdir(filepath.Join(string(s), id), 0o700)); err != nil {
		return "", err
	}
	place, err := keep(s.Dump(id))
	var data []byte
	if err == nil {
		data, err = json.Marshal(Record{Test: test, Time: time.Now(), Place: place})
	}
	if err == nil {
		err = os.WriteFile(s.record(id), data, 0o600)
	}
	if err != nil {
		return "", errors.Join(err, s.Remove(id))
	}
	return id, nil
}

// List returns the records, newest first, and the ids of folders that lack one.
func (s Shelf) List() (records []Record, damaged []string, err error) {
	entries, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	for _, entry := range entries {
		record := Record{ID: entry.Name()}
		if data, err := os.ReadFile(s.record(record.ID)); err == nil && json.Unmarshal(data, &record) == nil {
			records = append(records, record)
		} else {
			damaged = append(damaged, record.ID)
		}
	}
	slices.SortFunc(records, func(a, b Record) int { return b.Time.Compare(a.Time) })
	return records, damaged, err
}

// Remove forgets a database, and removes its SQL.
func (s Shelf) Remove(id string) error { return os.RemoveAll(filepath.Join(string(s), id)) }

// lockWait gives up on a table that a prepared transaction holds.
const lockWait = "--lock-wait-timeout=10s"

// Variables lead PostgreSQL's client programs to a server of assay's own.
func Variables(config *pgconn.Config) []string {
	return []string{"PGHOST=" + config.Host, "PGPORT=" + strconv.Itoa(int(config.Port)), "PGUSER=" + config.User, "PGDATABASE=" + config.Database}
}

// run returns what a client program wrote to standard error.
func run(ctx context.Context, config *pgconn.Config, out io.Writer, program string, args ...string) (string, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(server.Environment(), Variables(config)...)
	cmd.Stdout, cmd.Stderr = out, &complaints
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(complaints.Bytes()))
	}
	return complaints.String(), nil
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
		_, err := run(ctx, config, out, bin.Path("pg_dumpall"), "--no-role-passwords", "--database=template1", lockWait)
		return err
	})
}

// DumpDatabase saves the roles, and the database that config names.
func DumpDatabase(ctx context.Context, bin programs.Bin, config *pgconn.Config, file string) error {
	return save(file, func(out io.Writer) error {
		if _, err := run(ctx, config, out, bin.Path("pg_dumpall"), "--no-role-passwords", "--roles-only"); err != nil {
			return err
		}
		_, err := run(ctx, config, out, bin.Path("pg_dump"), "--create", lockWait)
		return err
	})
}
