package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/problem"
	"github.com/assay-build/assay/internal/event"
)

// sessionSettings returns those of the settings that each session can be given.
// The server must have the others already, since it is not assay's to change.
func sessionSettings(ctx context.Context, conn *pgconn.PgConn, settings map[string]string) (map[string]string, error) {
	const notNow, noPrivilege = "55P02", "42501"
	given := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		value := settings[name]
		_, err := admin.Query(ctx, conn, "SELECT set_config($1, $2, true)", name, value)
		switch state := admin.State(err); {
		case err == nil:
			given[name] = value
		case state == notNow || state == noPrivilege:
			if err := hasSetting(ctx, conn, name, value); err != nil {
				return nil, err
			}
		case state != "":
			return nil, problem.Setting(name, err.Error())
		default:
			return nil, err
		}
	}
	return given, nil
}

func hasSetting(ctx context.Context, conn *pgconn.PgConn, name, value string) error {
	rows, err := admin.Query(ctx, conn, "SELECT current_setting(name), setting FROM pg_settings WHERE lower(name) = lower($1)", name)
	if err != nil {
		return err
	}
	has := "does not show " + name + " to this role"
	if len(rows) > 0 {
		if slices.ContainsFunc(rows[0], func(spelling string) bool { return strings.EqualFold(spelling, value) }) {
			return nil
		}
		has = "has " + name + " = " + rows[0][0]
	}
	return event.Errorf(event.ConfigInvalid, "the shared server %s, and a session cannot change that to what `settings` under [postgres] asks", has).
		WithHelp("Set it on that server, spelled as SHOW gives it, or unset " + variable + " to get private servers.")
}
