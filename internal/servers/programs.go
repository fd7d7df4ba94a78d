package servers

import (
	"errors"
	"sync"
)

// siblings holds the pools that differ from one only in PostgreSQL's programs.
type siblings struct {
	mu    sync.Mutex
	open  func(programs string) *Pool
	pools map[string]*Pool
}

// WithPrograms returns the pool whose databases use the programs in another folder. It is closed with p.
func (p *Pool) WithPrograms(programs string) *Pool {
	s := &p.siblings
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pools == nil {
		s.pools = map[string]*Pool{}
	}
	if s.pools[programs] == nil {
		s.pools[programs] = s.open(programs)
	}
	return s.pools[programs]
}

func (s *siblings) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pool := range s.pools {
		err = errors.Join(err, pool.Close())
	}
	return err
}
