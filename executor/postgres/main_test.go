package postgres_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/programs"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/sandbox"
)

// The tests share a store, so that initdb runs once, and a sandbox.
var (
	root     string
	teardown []func()
	openBox  = sync.OnceValues(func() (*sandbox.Sandbox, error) {
		scratch, err := os.MkdirTemp(root, "sandbox")
		if err != nil {
			return nil, err
		}
		box, err := sandbox.Open(sandbox.Namespaces, scratch)
		if err == nil {
			teardown = append(teardown, func() { _ = box.Close() })
		}
		return box, err
	})
)

func TestMain(m *testing.M) {
	sandbox.Init()
	if options := os.Getenv(victimVariable); options != "" {
		victim(options)
	}
	var err error
	if root, err = os.MkdirTemp("", "postgres-test"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if _, err := programs.Find(""); err != nil && os.Getenv("CI") != "true" {
		fmt.Println("skipping the example:", err)
		_ = flag.Set("test.skip", "^Example") // An example cannot skip itself.
	}
	m.Run()
	for _, step := range teardown {
		step()
	}
	_ = os.RemoveAll(root)
}

// lacks skips a test, except in CI, where everything must be there.
func lacks(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

func needPrograms(t testing.TB) programs.Bin {
	t.Helper()
	bin, err := programs.Find("")
	if err != nil {
		lacks(t, err.Error())
	}
	return bin
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type mode string

const (
	private    mode = "private"
	disposable mode = "disposable"
	named      mode = "named"
)

func (m mode) options(t testing.TB) postgres.Options {
	t.Helper()
	needPrograms(t)
	options := postgres.Options{Dir: filepath.Join(root, "store"), Jobs: 1}
	switch m {
	case named:
		options.URL = namedServer(t).url(owner)
	case private:
		box, err := openBox()
		check(t, err)
		if box.Level() != sandbox.Namespaces {
			t.Skip("private servers need namespaces: " + box.Reason())
		}
		options.Sandbox = openBox
	}
	return options
}

// withSchema gives the options of the template that most tests share.
func (m mode) withSchema(t testing.TB) postgres.Options {
	t.Helper()
	options := m.options(t)
	options.Migrations = write(t, map[string]string{"1_items.up.sql": "CREATE TABLE items (id int PRIMARY KEY, note text);"})
	return options
}

func inModes(t *testing.T, test func(*testing.T, mode), modes ...mode) {
	if len(modes) == 0 {
		modes = []mode{private, disposable, named}
	}
	for _, m := range modes {
		t.Run(string(m), func(t *testing.T) { test(t, m) })
	}
}

func write(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
	}
	return dir
}

func open(t testing.TB, options postgres.Options) *postgres.Provider {
	provider := postgres.Open(options)
	t.Cleanup(func() { check(t, provider.Close()) })
	return provider
}

// action stands for a test with the host's network.
type action struct {
	*postgres.Lease
	t   testing.TB
	url string
}

func attach(lease *postgres.Lease) (url string, err error) {
	command := sandbox.Command{Args: []string{"{database_url}"}}
	err = lease.Attach(&command, sandbox.None)
	return command.Args[0], err
}

func begin(t testing.TB, provider *postgres.Provider) action {
	t.Helper()
	a := action{Lease: provider.Lease(), t: t}
	var err error
	a.url, err = attach(a.Lease)
	check(t, err)
	return a
}

// dial adds parameters, each of the form name=value, to the action's URL.
func (a action) dial(parameters ...string) (*pgconn.PgConn, error) {
	conn, err := pgconn.Connect(a.t.Context(), strings.Join(append([]string{a.url}, parameters...), "&"))
	if err == nil {
		a.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}

func (a action) connect(parameters ...string) *pgconn.PgConn {
	a.t.Helper()
	conn, err := a.dial(parameters...)
	check(a.t, err)
	return conn
}

// finish ends a lease whose result could be stored.
func (a action) finish() postgres.Result {
	a.t.Helper()
	result := a.End(a.t.Context(), "")
	if result.Broken != nil || result.Migration != nil || result.GaveUp {
		a.t.Fatalf("the lease ended with %+v", result)
	}
	return result
}

func run(t testing.TB, conn *pgconn.PgConn, statements ...string) {
	t.Helper()
	check(t, admin.Exec(t.Context(), conn, statements...))
}

// ask returns a row on each line, with a space between the columns.
func ask(t testing.TB, conn *pgconn.PgConn, sql string) string {
	t.Helper()
	rows, err := admin.Query(t.Context(), conn, sql)
	check(t, err)
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Join(row, " "))
	}
	return strings.Join(lines, "\n")
}

func expect(t testing.TB, conn *pgconn.PgConn, sql, want string) {
	t.Helper()
	if got := ask(t, conn, sql); got != want {
		t.Errorf("%s gave %q, want %q", sql, got, want)
	}
}

// diagnosed checks an error's code, and that its message and help hold the texts.
func diagnosed(t testing.TB, err error, code event.Code, texts ...string) {
	t.Helper()
	var d event.Diagnostic
	if !errors.As(err, &d) || d.Code != code {
		t.Fatalf("got %#v, want the code %s", err, code)
	}
	for _, text := range texts {
		if !strings.Contains(d.Message+d.Help, text) {
			t.Errorf("%#v does not say %q", d, text)
		}
	}
	if strings.Contains(d.Message+d.Help, secret) {
		t.Errorf("%#v holds the password", d)
	}
}
