// Package snapshot copies a database's rows and sequences, and puts them back in
// place. Unlike a new copy of the template, that keeps what a test has set up, and
// leaves its idle connections and their prepared statements working.
package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
)

const sizeLimit = 256 << 20

// The first statement turns off triggers and foreign keys. The path makes every name come with its schema.
const begin = `BEGIN ISOLATION LEVEL REPEATABLE READ READ WRITE; SET LOCAL session_replication_role = replica;
	SET LOCAL search_path = ''; SET LOCAL lock_timeout = '10s'; SET LOCAL statement_timeout = 0; SET LOCAL extra_float_digits = 3`

// listRelations gives each table and sequence of the user's: its name, its kind and its columns.
const listRelations = `
	SELECT c.oid::regclass, c.relkind,
		(SELECT string_agg(attname || ' ' || atttypid, ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind IN ('r', 'p', 'S') AND c.relpersistence <> 't' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
	ORDER BY c.oid`

const listFunctions = `SELECT DISTINCT proname FROM pg_proc WHERE provolatile = 'v' AND pronamespace <> 'pg_catalog'::regnamespace`

// Snapshot is one database at one moment.
type Snapshot struct {
	// Volatile lists the user's functions that can write.
	Volatile  []string
	relations []relation
}

type relation struct {
	name, kind, columns string
	// rows is a table's, as COPY gives them. state is a sequence's value, and whether that was given out.
	rows  []byte
	state []string
}

func open(ctx context.Context, conn *pgconn.PgConn) (all []relation, err error) {
	const noPrivilege = "42501"
	if err = admin.Exec(ctx, conn, begin); admin.State(err) == noPrivilege {
		return nil, errors.New("that needs a superuser: use one in ASSAY_TEST_DATABASE_URL, or unset the variable to get private servers")
	} else if err != nil {
		return nil, err
	}
	rows, err := admin.Query(ctx, conn, listRelations)
	for _, row := range rows {
		all = append(all, relation{name: row[0], kind: row[1], columns: row[2]})
	}
	return all, err
}

// limited is a buffer that shares its room with others.
type limited struct {
	data []byte
	room *int
}

func (l *limited) Write(p []byte) (int, error) {
	if *l.room -= len(p); *l.room < 0 {
		return 0, fmt.Errorf("it holds more than %d MiB: give this test less data", sizeLimit>>20)
	}
	l.data = append(l.data, p...)
	return len(p), nil
}

// Take reads the database behind a superuser's session.
func Take(ctx context.Context, conn *pgconn.PgConn) (_ *Snapshot, err error) {
	s, room := &Snapshot{}, sizeLimit
	if s.relations, err = open(ctx, conn); err != nil {
		return nil, err
	}
	for i := range s.relations {
		switch r := &s.relations[i]; r.kind {
		case "S":
			var rows [][]string
			rows, err = admin.Query(ctx, conn, "SELECT last_value, is_called FROM "+r.name)
			r.state = slices.Concat(rows...)
		case "r":
			rows := limited{room: &room}
			_, err = conn.CopyTo(ctx, &rows, "COPY "+r.name+" TO STDOUT")
			r.rows = rows.data
		}
		if err != nil {
			return nil, err
		}
	}
	functions, err := admin.Query(ctx, conn, listFunctions)
	s.Volatile = slices.Concat(functions...)
	return s, err
}

// Restore drops the tables and sequences that are new, and refills the others. It refuses any other change to them.
func (s *Snapshot) Restore(ctx context.Context, conn *pgconn.PgConn) error {
	now, err := open(ctx, conn)
	if err != nil {
		return err
	}
	var statements []string
	for _, r := range s.relations {
		i := slices.IndexFunc(now, func(n relation) bool { return n.name == r.name && n.kind == r.kind && n.columns == r.columns })
		if i < 0 {
			return fmt.Errorf("%s was altered or dropped, which cannot be undone: change the schema before the action", r.name)
		}
		if now = slices.Delete(now, i, i+1); r.kind == "r" {
			statements = append(statements, "DELETE FROM ONLY "+r.name)
		}
	}
	for _, r := range slices.Backward(now) {
		kind := "TABLE"
		if r.kind == "S" {
			kind = "SEQUENCE"
		}
		statements = append(statements, "DROP "+kind+" IF EXISTS "+r.name+" CASCADE")
	}
	if err := admin.Exec(ctx, conn, strings.Join(statements, ";")); err != nil {
		return err
	}
	for _, r := range s.relations {
		if r.state != nil {
			_, err = admin.Query(ctx, conn, "SELECT setval($1, $2, $3)", r.name, r.state[0], r.state[1])
		} else if r.rows != nil {
			_, err = conn.CopyFrom(ctx, bytes.NewReader(r.rows), "COPY "+r.name+" FROM STDIN")
		}
		if err != nil {
			return err
		}
	}
	return admin.Exec(ctx, conn, "COMMIT")
}
