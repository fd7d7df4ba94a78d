// Package server starts and stops PostgreSQL servers of assay's own. Each
// listens only on a Unix socket in a private folder, and none outlives the
// process that started it, however that ends.
package server

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/folder"
	"github.com/assay-build/assay/executor/postgres/internal/programs"
)

// Superuser is the role that initdb makes.
const Superuser = "postgres"

const port = 5432

// Machine starts the servers of one run. It is safe for concurrent use.
type Machine struct {
	Bin programs.Bin
	// Faketime, if not empty, is the library that lets the time of servers on overlays be set.
	Faketime string

	settings map[string]string
	scratch  *folder.Scratch
	config   *pgconn.Config
	count    atomic.Int64

	mu      sync.Mutex
	account *account
}

// ScratchParent is the folder in which runs keep their servers. A socket's path
// must be short, and root's servers must be able to reach it.
func ScratchParent() string {
	if path, err := filepath.EvalSymlinks(os.TempDir()); err == nil && filepath.IsAbs(path) && len(path) <= 58 && os.Geteuid() != 0 {
		return path
	}
	return "/tmp"
}

// NewMachine removes what killed runs left, and makes this run's folder.
func NewMachine(bin programs.Bin, settings map[string]string) (*Machine, error) {
	folder.Sweep(ScratchParent())
	scratch, err := folder.NewScratch(ScratchParent())
	if err != nil {
		return nil, err
	}
	config, err := isolatedConfig(scratch.Path)
	if err != nil {
		_ = scratch.Remove()
		return nil, err
	}
	return &Machine{Bin: bin, settings: settings, scratch: scratch, config: config}, nil
}

// Templates holds, for this run only, the templates that the store cannot take.
func (m *Machine) Templates() folder.Templates {
	return folder.Templates(filepath.Join(m.scratch.Path, "run-templates"))
}

// Close comes after every server has stopped.
func (m *Machine) Close() error { return m.scratch.Remove() }

// isolatedConfig overrides each of the user's PG* variables that pgconn reads.
// Only a service of our own overrides PGSERVICE.
func isolatedConfig(scratch string) (*pgconn.Config, error) {
	services := filepath.Join(scratch, "services")
	if err := os.WriteFile(services, []byte("[assay]\n"), 0o600); err != nil {
		return nil, err
	}
	config, err := pgconn.ParseConfig(fmt.Sprintf("service=assay servicefile=%s host=%s port=%d user=%s password=none "+
		"sslmode=disable sslnegotiation=postgres sslcertmode=allow channel_binding=disable require_auth='' connect_timeout=0 "+
		"target_session_attrs=any min_protocol_version=3.0 max_protocol_version=3.0", quote(services), quote(scratch), port, Superuser))
	if err != nil {
		return nil, err
	}
	clear(config.RuntimeParams)
	return config, nil
}

// quote makes any text one value of a connection string.
func quote(value string) string {
	return "'" + strings.NewReplacer(`'`, `\'`, `\`, `\\`).Replace(value) + "'"
}

// newHome makes the folder for one server's socket and data.
func (m *Machine) newHome() (string, error) {
	home := filepath.Join(m.scratch.Path, strconv.FormatInt(m.count.Add(1), 36))
	return home, os.Mkdir(home, 0o700)
}

// InitArguments are the same on every machine of a kind, so that no test sees
// the user's locale. Small WAL segments are quick to copy.
func InitArguments() []string {
	args := []string{"--username=" + Superuser, "--auth=trust", "--encoding=UTF8", "--wal-segsize=1", "--no-sync", "--lc-messages=C"}
	if runtime.GOOS == "darwin" {
		return append(args, "--locale=C", "--lc-ctype=en_US.UTF-8")
	}
	return append(args, "--locale=C.UTF-8")
}

// Settings gives up durability, which no test can see, and background work,
// which would touch tables that the test does not.
func Settings(chosen map[string]string) []string {
	settings := map[string]string{
		"fsync": "off", "full_page_writes": "off", "autovacuum": "off", "jit": "off",
		"shared_buffers": "16MB", "max_connections": "100", "max_wal_size": "1GB", "wal_init_zero": "off",
		"dynamic_shared_memory_type": "mmap", "log_checkpoints": "off", "log_min_error_statement": "panic",
	}
	maps.Copy(settings, chosen)
	// A crash must end the server, so that it is not taken for the test's fault.
	maps.Copy(settings, map[string]string{"listen_addresses": "", "port": strconv.Itoa(port), "restart_after_crash": "off"})
	var args []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		args = append(args, "-c", name+"="+settings[name])
	}
	return args
}

func (m *Machine) command(data, home string, settings map[string]string) []string {
	return slices.Concat([]string{m.Bin.Path("postgres"), "-D", data}, Settings(settings), []string{"-k", `"` + home + `"`})
}

// Environment is all that PostgreSQL's programs get of the user's.
func Environment() []string {
	env := []string{"TZ=UTC", "LC_ALL=C", "PATH=/usr/bin:/bin"}
	for _, name := range []string{"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "LOCALE_ARCHIVE"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Init makes a new data folder, hands it to use, and removes it.
func (m *Machine) Init(ctx context.Context, use func(data string) error) error {
	account, err := m.findAccount(ctx)
	if err != nil {
		return err
	}
	home, err := m.newHome()
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(home) }()
	if err := account.owner.Give(home); err != nil {
		return err
	}
	data := filepath.Join(home, "data")
	p, err := account.start(append([]string{m.Bin.Path("initdb"), "-D", data}, InitArguments()...))
	if err != nil {
		return err
	}
	defer p.end()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-p.done:
	}
	if p.err != nil {
		return p.failure("initdb failed")
	}
	return use(data)
}
