package postgres_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/executor/postgres/internal/admin"
)

const victimVariable = "POSTGRES_TEST_VICTIM"

type victimOptions struct {
	Dir, URL, Migrations, Scratch string
	Private                       bool
}

// whereabouts gives a session's database, and its socket's folder if it may.
const whereabouts = `SELECT current_database(),
	(SELECT btrim(setting, '"') FROM pg_settings WHERE name = 'unix_socket_directories')`

// victim is a run that connects, says where, and waits to be killed.
func victim(encoded string) {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	var v victimOptions
	must(json.Unmarshal([]byte(encoded), &v))
	root = v.Scratch
	options := postgres.Options{Dir: v.Dir, URL: v.URL, Migrations: v.Migrations, Jobs: 1}
	if v.Private {
		options.Sandbox = openBox
	}
	url, err := attach(postgres.Open(options).Lease())
	must(err)
	conn, err := pgconn.Connect(ctx, url)
	must(err)
	rows, err := admin.Query(ctx, conn, whereabouts)
	must(err)
	fmt.Println(strings.Join(rows[0], " "))
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("still waiting until " + what)
		}
	}
}

func listens(home string) bool {
	conn, err := dialSocket(home)
	return err == nil && conn.Close() == nil
}

func TestKilledRun(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		options := m.withSchema(t)
		encoded, err := json.Marshal(victimOptions{options.Dir, options.URL, options.Migrations, t.TempDir(), m == private})
		check(t, err)
		self, err := os.Executable()
		check(t, err)
		cmd := exec.Command(self)
		cmd.Env, cmd.Stderr = append(os.Environ(), victimVariable+"="+string(encoded)), os.Stderr
		_, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		check(t, errors.Join(inErr, outErr, cmd.Start()))
		line, err := bufio.NewReader(out).ReadString('\n')
		database, home, _ := strings.Cut(strings.TrimSpace(line), " ")
		alive := m == named || listens(home)
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if err != nil || !alive {
			t.Fatalf("the run said %q: %v", line, err)
		}

		if m == named {
			superuser := namedServer(t).superuser(t)
			eventually(t, "the run's sessions end", func() bool {
				return ask(t, superuser, "SELECT 1 FROM pg_stat_activity WHERE usename = 'owner'") == ""
			})
			expect(t, superuser, "SELECT count(*) FROM pg_database WHERE datname = '"+database+"'", "1")
			once(t, options, "SELECT 1", "1")
			expect(t, superuser, "SELECT datname FROM pg_database WHERE datname LIKE 'assay_run%'", "")
			return
		}
		eventually(t, "the server stops", func() bool { return !listens(home) })
		eventually(t, "a run sweeps", func() bool {
			once(t, options, "SELECT 1", "1")
			_, err := os.Stat(filepath.Dir(home))
			return err != nil
		})
	})
}

// Close follows ctrl-c, with leases at every stage.
func TestCloseLeavesNothing(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		provider := open(t, m.withSchema(t))
		busy, interrupted := begin(t, provider), begin(t, provider)
		begin(t, provider)
		conn := busy.connect()
		_, home, _ := strings.Cut(ask(t, conn, whereabouts), " ")
		conn.Exec(t.Context(), "SELECT pg_sleep(600)")
		interrupted.connect()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		interrupted.End(ctx, "")
		check(t, provider.Close())

		late := begin(t, provider)
		if _, err := late.dial(); err == nil || late.End(t.Context(), "").Broken == nil {
			t.Error("a closed provider gave a database")
		}
		if m == named {
			expect(t, namedServer(t).superuser(t), "SELECT datname FROM pg_database WHERE datname LIKE 'assay_run%'", "")
		} else if _, err := os.Stat(filepath.Dir(home)); err == nil {
			t.Errorf("%s is left", home)
		}
	})
}

func TestCloseDuringAMigration(t *testing.T) {
	inModes(t, func(t *testing.T, m mode) {
		namedServer(t)
		options := m.options(t)
		began := make(chan struct{})
		options.Migrator = migrator("", "key", func() { close(began) })
		options.Seed = []string{filepath.Join(write(t, map[string]string{"s": "SELECT pg_sleep(600)"}), "s")}
		before := templatesIn(t, m, options)
		provider := open(t, options)
		a := begin(t, provider)
		refused := make(chan error)
		go func() {
			_, err := pgconn.Connect(t.Context(), a.url)
			refused <- err
		}()
		<-began
		check(t, provider.Close())
		if <-refused == nil || a.End(t.Context(), "").Broken == nil {
			t.Error("the action got a database")
		}
		if after := templatesIn(t, m, options); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
	}, disposable, named)
}

// Root's servers start in other ways than an ordinary user's.
func TestAsAnOrdinaryUser(t *testing.T) {
	needPrograms(t)
	if os.Geteuid() != 0 {
		t.Skip("every other test already runs as one")
	}
	const nobody = 65534
	home, err := os.MkdirTemp("/tmp", "postgres-user")
	check(t, err)
	defer func() { _ = os.RemoveAll(home) }()
	if err := os.Chown(home, nobody, nobody); err != nil {
		t.Skip("this root cannot become another user: ", err)
	}
	self, err := os.Executable()
	check(t, err)
	program, err := os.ReadFile(self)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(home, "postgres.test"), program, 0o755))
	cmd := exec.CommandContext(t.Context(), filepath.Join(home, "postgres.test"), "-test.run=^(TestInsideTheSandbox|TestKilledRun)$/^(private|disposable)$")
	cmd.Dir, cmd.Env = home, append(os.Environ(), "HOME="+home, "TMPDIR="+home)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
