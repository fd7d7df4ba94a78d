package servers

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/store"
)

// DropVersionTable removes the one that assay writes for golang-migrate and dbmate.
const DropVersionTable = "DROP TABLE IF EXISTS schema_migrations;"

// siblings holds the pools that differ from one only in their [postgres] section. They are closed with it.
type siblings struct {
	mu sync.Mutex
	// dir is the store's folder for PostgreSQL.
	dir   string
	open  func(config.Config) *Pool
	pools map[string]*Pool
}

// WithPrograms returns the pool whose databases use the programs in another folder.
func (p *Pool) WithPrograms(programs string) *Pool {
	other := p.config
	other.Postgres.Programs = programs
	return p.siblings.named("programs "+programs, other)
}

// WithoutVersionTable returns the pool whose databases have no schema_migrations.
func (p *Pool) WithoutVersionTable() (*Pool, error) {
	other, seed := p.config, filepath.Join(p.siblings.dir, "drop-version-table.sql")
	other.Postgres.Seed = append(slices.Clip(other.Postgres.Seed), seed)
	if err := errors.Join(os.MkdirAll(p.siblings.dir, 0o700), store.WriteFile(seed, []byte(DropVersionTable))); err != nil {
		return nil, err
	}
	return p.siblings.named("no version table", other), nil
}

func (s *siblings) named(name string, c config.Config) *Pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pools == nil {
		s.pools = map[string]*Pool{}
	}
	if s.pools[name] == nil {
		s.pools[name] = s.open(c)
	}
	return s.pools[name]
}

func (s *siblings) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pool := range s.pools {
		err = errors.Join(err, pool.Close())
	}
	return err
}
