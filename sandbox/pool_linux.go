package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// pool runs commands through helpers, one at a time in each. It keeps them,
// because starting one costs more than all the rest of a run.
type pool struct {
	level         Level
	users         users
	scratch, home string

	mu   sync.Mutex
	idle map[users][]*helper
}

// openPool returns a pool that has been seen to work.
func openPool(level Level, u users, scratch string) (*pool, error) {
	p := &pool{level: level, users: u, scratch: scratch, home: realHome(), idle: map[users][]*helper{}}
	if err := p.probe(); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// probe takes every step of a run, up to a program that is not there. That
// the observer saw the attempt shows that it can read the tree's memory.
func (p *pool) probe() error {
	outcome, err := p.run(context.Background(), Command{Args: []string{"absent"}, Dir: p.scratch, Workspace: p.scratch})
	if f, ok := errors.AsType[*failure](err); !ok || !f.AtExec || !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if outcome.Unobserved != "" {
		return errors.New(outcome.Unobserved)
	}
	if !slices.ContainsFunc(outcome.Accesses, func(a Access) bool { return a.Path == p.scratch+"/absent" }) {
		return errors.New("the observer missed a lookup")
	}
	return nil
}

func (p *pool) run(ctx context.Context, c Command) (Outcome, error) {
	j, err := p.describe(ctx, c)
	if err != nil {
		return Outcome{}, err
	}
	u := p.users
	if c.Server && j.Isolated && os.Geteuid() == 0 {
		u = rootAsNobody
	}
	j.InUserNamespace = u != ownUsers
	output, err := startOutput(c.Output)
	if err != nil {
		return Outcome{}, err
	}
	defer output.finish()

	h, err := p.begin(u, j, output.writer)
	if err != nil {
		return Outcome{}, err
	}
	r, err := h.await(ctx, c.Endpoints)
	if err != nil {
		return Outcome{}, fmt.Errorf("the sandbox's helper broke: %w", errors.Join(err, h.stop()))
	}
	p.mu.Lock()
	p.idle[u] = append(p.idle[u], h)
	p.mu.Unlock()
	switch {
	case r.Cancelled:
		return r.Outcome, ctx.Err()
	case r.Failure != nil:
		return r.Outcome, r.Failure
	}
	return r.Outcome, nil
}

// begin hands j to an idle helper that is still alive, or else to a new one.
func (p *pool) begin(u users, j *job, output *os.File) (*helper, error) {
	for h := p.takeIdle(u, j); h != nil; h = p.takeIdle(u, j) {
		if h.begin(j, output) == nil {
			return h, nil
		}
		_ = h.stop()
	}
	h, err := startHelper(u)
	if err != nil {
		return nil, fmt.Errorf("cannot start the sandbox's helper: %w", err)
	}
	if err := h.begin(j, output); err != nil {
		return nil, fmt.Errorf("the sandbox's helper broke: %w", errors.Join(err, h.stop()))
	}
	return h, nil
}

// takeIdle prefers a helper whose mounts may fit j, and else the longest idle.
func (p *pool) takeIdle(u users, j *job) *helper {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[u]
	if len(idle) == 0 {
		return nil
	}
	i := max(slices.IndexFunc(idle, func(h *helper) bool { return slices.Equal(h.shared, j.Shared) }), 0)
	h := idle[i]
	p.idle[u] = slices.Delete(idle, i, i+1)
	return h
}

func (p *pool) close() {
	var stopping sync.WaitGroup
	for _, helpers := range p.idle {
		for _, h := range helpers {
			// How an idle helper ends affects no result.
			stopping.Go(func() { _ = h.stop() })
		}
	}
	stopping.Wait()
}

func (p *pool) describe(ctx context.Context, c Command) (*job, error) {
	if c.Network && slices.ContainsFunc(c.Endpoints, func(e Endpoint) bool { return len(e.Ports) > 0 }) {
		return nil, errors.New("an endpoint's ports cannot be opened in the host's network")
	}
	c.Output = nil // The helper gets a pipe instead.
	j := &job{Command: c, Isolated: p.level == Namespaces, Scratch: p.scratch, Home: p.home, Attended: c.Streams != nil}
	for _, address := range c.Reachable {
		if strings.HasPrefix(address, "/") || strings.HasPrefix(address, "@") {
			j.ReachableSockets = append(j.ReachableSockets, address)
			continue
		}
		found, err := lookUp(ctx, address)
		if err != nil {
			return nil, fmt.Errorf("cannot make %s reachable: %w", address, err)
		}
		j.ReachableAddresses = append(j.ReachableAddresses, found...)
	}
	return j, nil
}

func lookUp(ctx context.Context, address string) ([]netip.AddrPort, error) {
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil {
		return nil, err
	}
	hosts := loopbacks[:]
	if host != "localhost" {
		if hosts, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	var found []netip.AddrPort
	for _, h := range hosts {
		found = append(found, netip.AddrPortFrom(h.Unmap().WithZone(""), uint16(port)))
	}
	return found, nil
}

// realHome asks the user database if there is no HOME, as on a cluster's worker.
func realHome() string {
	if home := os.Getenv("HOME"); home != "" {
		return home
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return ""
}
