package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/executor/postgres/internal/programs"
	"github.com/assay-build/assay/internal/event"
)

const (
	variable    = "ASSAY_TEST_DATABASE_URL"
	connectWait = 10 * time.Second
)

// ParseURL quotes nothing of a URL that it refuses, since any part of a
// malformed one may be the password.
func ParseURL(text string) (*pgconn.Config, error) {
	malformed := event.Errorf(event.ConfigInvalid, "%s is not a valid PostgreSQL URL", variable).
		WithHelp("Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with @ / ? # % in the password as %40 %2F %3F %23 %25. " +
			"Check the files that it and any PG* variables name.")
	scheme, rest, _ := strings.Cut(text, "://")
	authority := rest[:strings.IndexAny(rest+"/", "/?")]
	// An @ anywhere else is the end of a password that was not escaped.
	if scheme != "postgres" && scheme != "postgresql" || strings.Count(rest, "@") > min(strings.Count(authority, "@"), 1) {
		return nil, malformed
	}
	config, err := pgconn.ParseConfig(text)
	if err != nil {
		return nil, malformed
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectWait)
	return config, nil
}

// PublicURL turns a URL that ParseURL took into one for another database,
// without the password.
func PublicURL(text, database string) string {
	scheme, rest, _ := strings.Cut(text, "://")
	if login, place, ok := strings.Cut(rest, "@"); ok {
		user, _, _ := strings.Cut(login, ":")
		rest = user + "@" + place
	}
	rest, query, _ := strings.Cut(rest, "?")
	pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		key, _ = url.PathUnescape(key)
		return key == "" || key == "password" || key == "dbname"
	})
	authority, _, _ := strings.Cut(rest, "/")
	return strings.TrimSuffix(scheme+"://"+authority+"/"+url.PathEscape(database)+"?"+strings.Join(pairs, "&"), "?")
}

// Address names a server in messages.
func Address(config *pgconn.Config) string {
	return net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
}

// connect waits for a while on a server that is full.
func connect(ctx context.Context, config *pgconn.Config) (*pgconn.PgConn, error) {
	const fullWait = 30 * time.Second
	start := time.Now()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		conn, err := pgconn.ConnectConfig(ctx, config)
		if admin.State(err) != admin.TooMany || time.Since(start) > fullWait {
			return conn, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func unreachable(ctx context.Context, config *pgconn.Config, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	help := "Start the server, correct " + variable + ", or unset it to use this machine's PostgreSQL programs."
	if admin.State(err) == admin.TooMany {
		help = "Lower --jobs, or raise the server's max_connections."
	}
	return event.Errorf(problem.Unreachable, "cannot use the PostgreSQL server at %s: %v", Address(config), err).WithHelp(help)
}

// Description is what a test could tell one server from another by.
type Description struct {
	Version string
	Traits  cas.Digest
	// Settings are those of the user's that each session must be given.
	Settings map[string]string
}

// Describe asks a server in one short session. It fails if the server cannot have the settings.
func Describe(ctx context.Context, config *pgconn.Config, settings map[string]string) (d Description, err error) {
	conn, err := connect(ctx, config)
	if err != nil {
		return d, unreachable(ctx, config, err)
	}
	defer func() { _ = conn.Close(ctx) }()
	d.Version = conn.ParameterStatus("server_version")
	if err := programs.Supported(d.Version); err != nil {
		return d, err
	}
	rows, err := admin.Query(ctx, conn, `
		SELECT current_user, rolsuper, rolcreatedb, rolcreaterole, rolbypassrls, encoding, datcollate, datctype,
			current_setting('TimeZone'), current_setting('DateStyle'), current_setting('search_path'),
			(SELECT string_agg(name || ' ' || default_version, ',' ORDER BY name) FROM pg_available_extensions)
		FROM pg_roles, pg_database WHERE rolname = current_user AND datname = 'template0'`)
	if err != nil {
		return d, unreachable(ctx, config, err)
	}
	parts := slices.Concat(rows...)
	for _, name := range slices.Sorted(maps.Keys(config.RuntimeParams)) {
		parts = append(parts, fmt.Sprint(name, "=", config.RuntimeParams[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		parts = append(parts, fmt.Sprint("-c ", name, "=", settings[name]))
	}
	d.Traits = cas.Join(parts...)
	d.Settings, err = sessionSettings(ctx, conn, settings)
	return d, err
}
