// Package admin has the few ways in which assay itself talks to a server.
package admin

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// The SQLSTATE codes of a refused login.
const (
	NoSuchRole     = "28000"
	NoSuchDatabase = "3D000"
	TooMany        = "53300"
)

// State returns the SQLSTATE of an error from the server, or nothing.
func State(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// Exec runs statements that have no parameters.
func Exec(ctx context.Context, conn *pgconn.PgConn, statements ...string) error {
	for _, sql := range statements {
		if err := conn.Exec(ctx, sql).Close(); err != nil {
			return err
		}
	}
	return nil
}

// Query returns rows of text. NULL is empty.
func Query(ctx context.Context, conn *pgconn.PgConn, sql string, parameters ...string) ([][]string, error) {
	values := make([][]byte, len(parameters))
	for i, parameter := range parameters {
		values[i] = []byte(parameter)
	}
	result := conn.ExecParams(ctx, sql, values, nil, nil, nil).Read()
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			rows[i] = append(rows[i], string(value))
		}
	}
	return rows, result.Err
}

// Run opens a session for some statements. With none, it only tries the login.
func Run(ctx context.Context, config *pgconn.Config, statements ...string) error {
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer HangUp(ctx, conn)
	return Exec(ctx, conn, statements...)
}

// HangUp returns once the session's process has gone. Until then it would be
// seen in pg_stat_activity, and would delay a copy or a rename of its database.
func HangUp(ctx context.Context, conn *pgconn.PgConn) {
	session, err := conn.Hijack()
	if err != nil {
		_ = conn.Close(ctx)
		return
	}
	defer func() { _ = session.Conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = session.Conn.Close() })()
	session.Frontend.Send(&pgproto3.Terminate{})
	if session.Frontend.Flush() == nil {
		_, _ = io.Copy(io.Discard, session.Conn)
	}
}

// To returns a copy of config that leads to another database.
func To(config *pgconn.Config, database string) *pgconn.Config {
	config = config.Copy()
	config.Database = database
	return config
}

// WithDefaults is config with some settings for its sessions to start with.
// They come first among the options, so that what config has overrides them.
func WithDefaults(config *pgconn.Config, settings map[string]string) *pgconn.Config {
	if len(settings) == 0 {
		return config
	}
	var options strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, " ", `\ `, "\t", "\\\t", "\n", "\\\n", "\r", "\\\r")
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		options.WriteString("-c " + escape.Replace(name+"="+settings[name]) + " ")
	}
	config = config.Copy()
	config.RuntimeParams["options"] = options.String() + config.RuntimeParams["options"]
	return config
}
