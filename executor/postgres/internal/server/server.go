package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/folder"
	"github.com/assay-build/assay/sandbox"
)

const (
	startWait = time.Minute
	// startPoll serves settings that keep the server from saying it is ready.
	startPoll = 250 * time.Millisecond
)

// Server is a running server, which trusts every login.
type Server struct {
	// Config leads to the database that was named at the start, as Superuser.
	Config *pgconn.Config
	// Data is the server's data folder, if it runs on a copy.
	Data    string
	home    string
	process *process
}

// Start runs a server on a copy of a data folder, and waits until database
// takes connections. The defaults apply where the user has no setting.
func (m *Machine) Start(ctx context.Context, template, database string, defaults map[string]string) (*Server, error) {
	account, err := m.findAccount(ctx)
	if err != nil {
		return nil, err
	}
	home, err := m.newHome()
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	maps.Copy(settings, defaults)
	maps.Copy(settings, m.settings)
	s := &Server{home: home, Data: filepath.Join(home, "data")}
	err = errors.Join(folder.Copy(ctx, s.Data, template, account.owner), account.owner.Give(home))
	if err == nil {
		s.process, err = account.start(m.command(s.Data, home, settings))
	}
	if err != nil {
		_ = os.RemoveAll(home)
		return nil, err
	}
	return s.await(ctx, m, database)
}

// StartOverlay is Start on a copy-on-write view of the data folder, which only
// the server sees. readable lists the folders of its installation.
func (m *Machine) StartOverlay(ctx context.Context, box *sandbox.Sandbox, template, database string, readable []string) (*Server, error) {
	home, err := m.newHome()
	if err != nil {
		return nil, err
	}
	clock, err := m.clockEnvironment(home)
	if err != nil {
		return nil, err
	}
	p := newProcess()
	life, quit := context.WithCancel(context.Background())
	p.interrupt, p.quit = quit, quit
	go func() {
		defer close(p.done)
		outcome, err := box.Run(life, sandbox.Command{
			Args: m.command(template, home, m.settings), Dir: template, Env: append(Environment(), clock...), Output: &p.log,
			Workspace: template, Readable: readable, Shared: []string{home}, Server: true,
		})
		switch p.err = err; {
		case err != nil:
		case outcome.Signal != "":
			p.err = errors.New(outcome.Signal)
		case outcome.ExitCode != 0:
			p.err = fmt.Errorf("exit status %d", outcome.ExitCode)
		}
	}()
	return (&Server{home: home, process: p}).await(ctx, m, database)
}

// await also leaves the server warm: the first session of each database builds
// a cache of the catalogue that later ones load.
func (s *Server) await(ctx context.Context, m *Machine, database string) (*Server, error) {
	s.Config = admin.To(m.config, database)
	s.Config.Host = s.home
	limit := time.After(startWait)
	for refusal := error(nil); ; {
		select {
		case <-s.process.log.ready:
		case <-time.After(startPoll):
		case <-ctx.Done():
			s.Stop()
			return nil, ctx.Err()
		case <-s.process.done:
			s.Stop()
			return nil, cmp.Or(m.blameSetting(s.process.log.tail()), s.process.failure("PostgreSQL did not start"))
		case <-limit:
			s.Stop()
			return nil, s.process.failure(fmt.Sprintf("PostgreSQL took no connection for %v: %v", startWait, refusal))
		}
		if refusal = admin.Run(ctx, s.Config); refusal == nil {
			return s, nil
		}
		// Some settings are first looked at when a session starts. Class 57 says "not yet".
		if said, ok := errors.AsType[*pgconn.PgError](refusal); ok && !strings.HasPrefix(said.Code, "57") {
			if err := m.blameSetting(said.Error()); err != nil {
				s.Stop()
				return nil, err
			}
		}
	}
}

// Check says why the server no longer takes connections, if it does not. With
// probe false it only looks whether the process has ended.
func (s *Server) Check(ctx context.Context, probe bool) error {
	const stopped = "PostgreSQL stopped while it was in use"
	select {
	case <-s.process.done:
		return s.process.failure(stopped)
	default:
	}
	if !probe {
		return nil
	}
	err := admin.Run(ctx, admin.To(s.Config, "template1"))
	// Only a server that is up can refuse in words, but for this class of them.
	if state := admin.State(err); err == nil || state != "" && state[:2] != "57" {
		return nil
	}
	select {
	case <-s.process.done:
		return s.process.failure(stopped)
	case <-time.After(time.Second):
		return fmt.Errorf("the server stopped answering: %w\n%s", err, s.process.log.tail())
	}
}

// Shutdown stops the server cleanly, so that Data needs no recovery.
func (s *Server) Shutdown(ctx context.Context) error {
	s.process.interrupt()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.process.done:
	}
	if s.process.err != nil {
		return s.process.failure("PostgreSQL did not stop cleanly")
	}
	return nil
}

// Stop ends the server at once and removes its files.
func (s *Server) Stop() {
	s.process.end()
	_ = os.RemoveAll(s.home) // The run's folder goes in the end anyway.
}
