package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
)

// nobody is the uid and gid of a Server that root starts. Nearly every user
// database has it, and servers look their user up.
const nobody = 65534

// runner runs commands at one level.
type runner interface {
	run(ctx context.Context, c Command) (Outcome, error)
	close()
}

// Sandbox runs commands at one level. It is safe for concurrent use.
type Sandbox struct {
	level  Level
	reason string
	runner runner

	// open is held for reading by each Run, so that Close waits for them.
	open   sync.RWMutex
	closed bool
}

// Init must be called first in main and in TestMain. A sandbox runs commands
// through copies of the calling program: in such a copy Init never returns,
// and elsewhere it returns at once.
func Init() { takeOver() }

// Open finds the best level up to limit by trying. The sandbox keeps its files
// in scratch, an existing empty folder that the caller removes after Close.
func Open(limit Level, scratch string) (*Sandbox, error) {
	if limit != Namespaces && limit != Observed && limit != None {
		return nil, fmt.Errorf("unknown sandbox level %q", limit)
	}
	scratch, err := filepath.Abs(scratch)
	if err == nil {
		scratch, err = filepath.EvalSymlinks(scratch)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the sandbox's scratch folder: %w", err)
	}
	if limit == None {
		return &Sandbox{level: None, reason: "the sandbox is turned off", runner: plain{scratch}}, nil
	}
	return openBest(limit, scratch)
}

// Level is the level at which every command runs.
func (s *Sandbox) Level() Level { return s.level }

// Reason says why the level is below Namespaces and how to mend that. It is
// empty at level Namespaces.
func (s *Sandbox) Reason() string { return s.reason }

// Run runs c and ends its whole process tree before it returns. An error says
// that the sandbox broke, that the program could not start, or that ctx ended.
func (s *Sandbox) Run(ctx context.Context, c Command) (Outcome, error) {
	s.open.RLock()
	defer s.open.RUnlock()
	switch {
	case s.closed:
		return Outcome{}, errors.New("the sandbox is closed")
	case len(c.Args) == 0:
		return Outcome{}, errors.New("the command names no program")
	case len(c.Endpoints) > 0 && s.level != Namespaces:
		return Outcome{}, fmt.Errorf("endpoints need sandbox level %s, and the level is %s", Namespaces, s.level)
	case ctx.Err() != nil:
		return Outcome{}, ctx.Err()
	}
	return s.runner.run(ctx, c)
}

// Close waits for the commands that are running, then ends the sandbox's own
// processes.
func (s *Sandbox) Close() error {
	s.open.Lock()
	defer s.open.Unlock()
	if !s.closed {
		s.closed = true
		s.runner.close()
	}
	return nil
}
