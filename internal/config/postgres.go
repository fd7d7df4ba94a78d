package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// serverSettings reads PostgreSQL's settings, with the names in lower case. Only the
// server knows which exist.
func serverSettings(n *node) (map[string]string, error) {
	if n.kind != unstable.Table {
		return nil, n.wrongType("a table").WithHelp(`Write settings = { wal_level = "logical" }.`)
	}
	settings := map[string]string{}
	return settings, addServerSettings(settings, "", n)
}

// addServerSettings joins again the names that TOML split, such as auto_explain.log_analyze.
func addServerSettings(settings map[string]string, prefix string, table *node) (err error) {
	form := regexp.MustCompile(`^[a-z_][a-z0-9_]*(\.[a-z_][a-z0-9_]*)*$`)
	for _, n := range table.children {
		name := prefix + strings.ToLower(n.key)
		switch _, repeated := settings[name]; {
		case !form.MatchString(name):
			return invalid(n.line, "%q is not the name of a PostgreSQL setting", printable(prefix+n.key)).WithHelp("Spell it as postgresql.conf does.")
		case repeated:
			return invalid(n.line, "settings has %s twice", name).WithHelp("Keep one of the two.")
		case isReservedSetting(name):
			return invalid(n.line, "%s cannot be set: assay decides how its servers start and are reached", name).
				WithHelp("Remove it. `ports` adds a port, and sslmode=require works as it is.")
		case n.kind == unstable.Table:
			err = addServerSettings(settings, name+".", n)
		default:
			settings[name], err = settingValue(n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isReservedSetting(name string) bool {
	return name == "ssl" || strings.HasPrefix(name, "ssl_") || strings.HasPrefix(name, "unix_socket_") || slices.Contains([]string{
		"port", "listen_addresses", "restart_after_crash", "data_directory", "config_file", "hba_file", "ident_file", "external_pid_file",
	}, name)
}

func settingValue(n *node) (string, error) {
	switch n.kind {
	case unstable.String:
		return argument(n)
	case unstable.Bool:
		return map[string]string{"true": "on", "false": "off"}[n.text], nil
	case unstable.Integer:
		number, _ := strconv.ParseInt(n.text, 0, 64) // The file is well formed.
		return strconv.FormatInt(number, 10), nil
	case unstable.Float:
		return strings.ReplaceAll(n.text, "_", ""), nil
	}
	return "", n.wrongType("a string, a number or a boolean").WithHelp(`Write a list as one string: shared_preload_libraries = "a,b".`)
}
