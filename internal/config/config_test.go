package config

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/assay-build/assay/internal/event"
)

const everything = `[test]
env = { TZ = "UTC", EMPTY = "", PEM = """a
b""" }
pass_env = ["AWS_REGION"]

[[test.rule]]
match = "./legacy/..."
name = '^TestV\d'
process = "package"
keys = "function"
kind = "e2e"
network = true
cache = false
sandbox = false
may_not_start = true
postgres = false
timeout = "5m"
max_age = "24h"
clock = "2024-02-29T12:00:00Z"
pass_env = ["HOME"]

[[test.rule]]
clock = 2024-02-29 13:00:00+01:00
[test.rule.env]
A = "b"

[postgres]
migrations = "db/migrations"
seed = ["db/seed.sql"]
database = "app_test"
programs = "/opt/pg/bin"
ports = [5432, 15_432]

[service.redis]
port = 6379
run = ["redis-server", "--save", ""]
`

var sameRegexp = cmp.Transformer("source", func(re *regexp.Regexp) string {
	if re == nil {
		return ""
	}
	return re.String()
})

func load(t *testing.T, text string) (Config, error) {
	t.Helper()
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, Name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(root)
}

func TestLoad(t *testing.T) {
	noon := time.Date(2024, time.February, 29, 12, 0, 0, 0, time.UTC)
	full := Config{
		Test: Test{
			Env:     map[string]string{"TZ": "UTC", "EMPTY": "", "PEM": "a\nb"},
			PassEnv: []string{"AWS_REGION"},
			Rules: []Rule{{
				Line: 6, Match: "./legacy/...", Name: regexp.MustCompile(`^TestV\d`), Kind: "e2e",
				Process: "package", PackageKeys: new(false), Network: new(true), Cache: new(false),
				Sandbox: new(false), MayNotStart: new(true), Postgres: new(false),
				Timeout: 5 * time.Minute, MaxAge: 24 * time.Hour, Clock: &noon, PassEnv: []string{"HOME"},
			}, {Line: 22, Clock: &noon, Env: map[string]string{"A": "b"}}},
		},
		Postgres: Postgres{
			Line: 27, Migrations: "db/migrations", Seed: []string{"db/seed.sql"},
			Database: "app_test", Programs: "/opt/pg/bin", Ports: []int{5432, 15432},
		},
		Services: map[string]Service{"redis": {Line: 34, Port: 6379, Run: []string{"redis-server", "--save", ""}}},
	}
	for _, c := range []struct {
		name, text string
		want       Config
	}{
		{"empty", "", Config{}},
		{"everything", everything, full},
		{"BOM and CRLF", "\ufeff" + strings.ReplaceAll(everything, "\n", "\r\n"), full},
		{"bare section", "\n[postgres]", Config{Postgres: Postgres{Line: 2}}},
		{"server settings", "[postgres.settings]\nTimeZone = 'CET'\njit = true\nmax_connections = 1_000\nauto_explain.sample_rate = 0.5", Config{Postgres: Postgres{
			Line: 1, Settings: map[string]string{"timezone": "CET", "jit": "on", "max_connections": "1000", "auto_explain.sample_rate": "0.5"},
		}}},
		{"dotted keys", `postgres.migrate = ["make"]`, Config{Postgres: Postgres{Line: 1, Migrate: []string{"make"}}}},
		{"inline rules", "test.rule = [\n{ kind = 'a' },\n{ kind = 'b' },\n]", Config{Test: Test{Rules: []Rule{{Line: 2, Kind: "a"}, {Line: 3, Kind: "b"}}}}},
		{"at the size limit", strings.Repeat("\n", sizeLimit), Config{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := load(t, c.text)
			if diff := cmp.Diff(c.want, got, sameRegexp); err != nil || diff != "" {
				t.Errorf("error %v, (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestMissingFile(t *testing.T) {
	if got, err := Load(t.TempDir()); err != nil || !cmp.Equal(got, Config{}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestUnreadableFile(t *testing.T) {
	root := t.TempDir()
	if err := os.Mkdir(filepath.Join(root, Name), 0o700); err != nil {
		t.Fatal(err)
	}
	_, err := Load(root)
	if got, want := diagnostic(t, err).Message, "cannot read assay.toml: is a directory"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func diagnostic(t *testing.T, err error) event.Diagnostic {
	t.Helper()
	d, ok := errors.AsType[event.Diagnostic](err)
	if !ok || d.Code != event.ConfigInvalid || d.Severity != event.Error || d.File != Name || d.Help == "" || strings.Contains(d.Message, "\n") {
		t.Fatalf("got %#v, want a complete diagnostic of one line", err)
	}
	return d
}

func TestErrors(t *testing.T) {
	const rule, action = "[[test.rule]]\n", "[action.a]\nrun = ['a']\n"
	for _, c := range []struct {
		text    string
		line    int
		message string
	}{
		{"[tests]", 1, `unknown key "tests" at the top level; the nearest known key is "test"`},
		{"[test]\npassenv = []", 2, `unknown key "passenv" in [test]; the nearest known key is "pass_env"`},
		{"[[test.rules]]", 1, `unknown key "rules" in [test]; the nearest known key is "rule"`},
		{rule + rule + "netwerk = true", 3, `unknown key "netwerk" in [[test.rule]]; the nearest known key is "network"`},
		{rule + "Timeout = '1s'", 2, `unknown key "Timeout" in [[test.rule]]; the nearest known key is "timeout"`},
		{"[service.a]\nprot = 1", 2, `unknown key "prot" in [service.a]; the nearest known key is "port"`},
		{"test = 1", 1, "test takes a table, not a number"},
		{"[[test]]", 1, "test takes a table, not a list"},
		{"[test.rule]", 1, "rule takes a list of tables, not a table"},
		{rule + "network = 'true'", 2, "network takes true or false, not a string"},
		{rule + "match = ['a']", 2, "match takes a string, not a list"},
		{rule + "match = ''", 2, "match has an empty value"},
		{rule + "process = 'module'", 2, `process takes "test", "package" or "subtest", not "module"`},
		{rule + "keys = true", 2, `keys takes "function" or "package", not a boolean`},
		{rule + "kind = 'a,b'", 2, `kind takes one word, not "a,b"`},
		{rule + "name = 'Test('", 2, "name is not a regular expression: missing closing ) in `Test(`"},
		{rule + "timeout = 30", 2, "timeout takes a duration above zero, not a number"},
		{rule + "timeout = '0s'", 2, `timeout takes a duration above zero, not "0s"`},
		{rule + "max_age = '1d'", 2, `max_age takes a duration above zero, not "1d"`},
		{rule + "clock = 2024-02-29", 2, "clock takes an RFC 3339 time: a date, a time with seconds and a zone"},
		{rule + "cache = true\ncache = false", 3, "key cache is already defined"},
		{"[test]\n[test]", 2, "table test already exists"},
		{"[test]\nenv = { A = 'a', A = 'b' }", 2, "key A is already defined"},
		{"[test]\npass_env = 'A'", 2, "pass_env takes a list, not a string"},
		{"[test]\npass_env = [\n'A',\n'AWS_*_ID',\n]", 4, `"AWS_*_ID" is not a valid name for a variable`},
		{"[test.env]\n1A = ''", 2, `"1A" is not a valid name for a variable`},
		{"[postgres]\nmigrate = ['a']\nmigrations = 'b'", 3, "[postgres] has both migrations and migrate"},
		{"[postgres]\nsettings = 'a=b'", 2, "settings takes a table, not a string"},
		{"[postgres.settings]\n'wal level' = 1", 2, `"wal level" is not the name of a PostgreSQL setting`},
		{"[postgres.settings]\nPort = 1", 2, "port cannot be set: assay decides how its servers start and are reached"},
		{"[postgres.settings]\njit = 1\nJIT = 0", 3, "settings has jit twice"},
		{"[postgres.settings]\nsearch_path = ['a']", 2, "search_path takes a string, a number or a boolean, not a list"},
		{"[postgres]\nmigrate = []", 2, "migrate names no program"},
		{"[postgres]\nports = [1,\n65536]", 3, "65536 is not a port number"},
		{"[postgres]\nports = [1, 1]", 2, "ports lists 1 twice"},
		{"[service]\nport = 1", 2, "port takes a table, not a number"},
		{"[service.'a/b']", 1, `"a/b" is not a valid service name`},
		{"[service.a]\nport = '1'", 2, "port takes a port number, not a string"},
		{"[service.a]\nport = 0", 2, "0 is not a port number"},
		{"[service.a]\nrun = ['a']", 1, "[service.a] has no port"},
		{"[service.a]\nport = 1", 1, "[service.a] has no command"},
		{"[action.a]", 1, "[action.a] has no command"},
		{action + "outputs = ['../x']", 3, `"../x" cannot be an output`},
		{action + "outputs = ['.git/x']", 3, `".git/x" cannot be an output`},
		{action + "needs = ['b']", 1, `needs names "b", and there is no such action`},
		{action + "needs = ['a']", 1, "these actions need each other: a"},
		{action + "outputs = ['x']\n[action.b]\nrun = ['b']\noutputs = ['./x']", 4, "x is an output of both a and b"},
		{action + "outputs = ['x']\n[action.b]\nrun = ['b']\noutputs = ['x/y']", 4, "x/y lies in x, which is an output of a"},
		{"[suite.a]\ndefault = false", 1, "[suite.a] does not say which tests it has"},
		{rule + "timeout = 5m", 2, "invalid TOML: strings must be quoted"},
		{"\xff\xfe[\x00t\x00", 0, "assay.toml is not UTF-8 text: it may be UTF-16 or another encoding"},
		{"[\x00t\x00", 0, "assay.toml is not UTF-8 text: it may be UTF-16 or another encoding"},
		{"# caf\xe9", 0, "assay.toml is not UTF-8 text: it may be UTF-16 or another encoding"},
		{strings.Repeat("\n", sizeLimit+1), 0, "assay.toml is larger than 1 MiB"},
	} {
		t.Run(c.message, func(t *testing.T) {
			for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n")} {
				_, err := load(t, text)
				if d := diagnostic(t, err); d.Line != c.line || d.Message != c.message {
					t.Errorf("got line %d: %s\nwant line %d: %s", d.Line, d.Message, c.line, c.message)
				}
			}
		})
	}
}

func TestMisplacedKeyNamesItsSection(t *testing.T) {
	_, err := load(t, "[test]\ntimeout = '1s'")
	if help := diagnostic(t, err).Help; !strings.HasPrefix(help, "timeout belongs under [[test.rule]].") {
		t.Errorf("got %q", help)
	}
}

func TestErrorsHideValuesOfVariables(t *testing.T) {
	for _, setting := range []string{
		`env = { A = 777 }`, `env = { A = ["777"] }`, `env = { A = 777e777 }`, `env = { A = 77777777777777777777777 }`,
		`env = { A = Z777 }`, `env.A = 7Z`, `env = { A = "777\Z" }`, `env = { A = "777\u0000" }`, `env = { A = "777 }`,
		`env = { A = "777", A = "777" }`, `env = "A=777"`, `env = ["A=777"]`, `env = { "A=777" = "" }`,
		`pass_env = ["A=777"]`, `evn = { A = "777" }`,
	} {
		_, err := load(t, "[test]\n"+setting)
		if d := diagnostic(t, err); d.Line != 2 || strings.ContainsAny(d.Message+d.Help, "7Z") {
			t.Errorf("%s: got %#v", setting, d)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everything)
	f.Add("test.rule = [{ env.A = 'b', name = '(' }, [1], 2024-01-01]\n[[a.b]]\n[a.b.c]\n\"\\n\" = 1.5")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parse([]byte(text))
		if err == nil {
			c.Settings(func(int) bool { return true })
		} else if d := diagnostic(t, err); d.Line > strings.Count(text, "\n")+1 {
			t.Errorf("line %d is past the end", d.Line)
		}
	})
}
