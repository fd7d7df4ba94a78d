package direct

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
)

// fault is why a step gave nothing: the user's problems, or else a doubt, which
// leaves the package to the go command.
type fault struct {
	problems []event.Diagnostic
	doubt    string
}

func doubt(format string, args ...any) []*fault {
	return []*fault{{doubt: fmt.Sprintf(format, args...)}}
}

// sumUp returns the first doubt, and all the problems.
func sumUp(faults []*fault) (doubt string, problems []event.Diagnostic) {
	for _, f := range faults {
		doubt, problems = cmp.Or(doubt, f.doubt), append(problems, f.problems...)
	}
	return doubt, problems
}

// stepID names a step within a session.
type stepID struct {
	tool string
	unit int
	form form
}

// step is a run of a tool, or the finding of its result in the cache.
type step struct {
	// done is closed once the other fields are set.
	done chan struct{}
	// faults are its own, or those of a step that it needs.
	faults []*fault
	result
}

// result is what a step made.
type result struct {
	// archive is a compiled package's file.
	archive string
	// facts is what vet learnt of a package, for its importers. findings fail the package alone.
	facts    []byte
	findings []*fault
	// outward covers all that an importer's step can see of it.
	outward cas.Digest
}

// await returns the faults of some steps, each once.
func await(steps []*step) (faults []*fault) {
	for _, step := range steps {
		<-step.done
		for _, f := range step.faults {
			if !slices.Contains(faults, f) {
				faults = append(faults, f)
			}
		}
	}
	return faults
}

// begin starts a step that needs others. Of those that are ready, the one begun first runs first.
func (s *session) begin(id stepID, needs []*step, do func() (result, []*fault)) *step {
	made, rank := &step{done: make(chan struct{})}, len(s.steps)+1
	s.steps[id] = made
	s.running.Go(func() {
		defer close(made.done)
		if made.faults = await(needs); made.faults == nil {
			defer s.slots.take(rank)()
			if made.faults = s.interrupted(); made.faults == nil {
				made.result, made.faults = do()
			}
		}
	})
	return made
}

func (s *session) interrupted() []*fault {
	if err := s.ctx.Err(); err != nil {
		return doubt("%v", err)
	}
	return nil
}

// slots bounds how many tools run at once.
type slots struct {
	mu   sync.Mutex
	free int
	// waiting is sorted by rank.
	waiting []waiter
}

type waiter struct {
	rank int
	turn chan struct{}
}

// take waits for a slot, which goes to the lowest rank.
func (s *slots) take(rank int) (release func()) {
	s.mu.Lock()
	w := waiter{rank, make(chan struct{})}
	at, _ := slices.BinarySearchFunc(s.waiting, rank+1, func(w waiter, rank int) int { return w.rank - rank })
	s.waiting = slices.Insert(s.waiting, at, w)
	s.handOut()
	<-w.turn
	return func() {
		s.mu.Lock()
		s.free++
		s.handOut()
	}
}

// crowded reports whether others wait for a slot. A tool then does best on one core.
func (s *slots) crowded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting) > 0
}

// handOut gives away the free slots, and unlocks.
func (s *slots) handOut() {
	defer s.mu.Unlock()
	for ; s.free > 0 && len(s.waiting) > 0; s.free, s.waiting = s.free-1, s.waiting[1:] {
		close(s.waiting[0].turn)
	}
}

// collector makes a tool trade memory for time. It comes before the user's own variables, which win.
var collector = []string{"GOGC=off", "GOMEMLIMIT=1500MiB"}

// run runs a tool for the package or binary of that name, and returns all that it printed.
func (s *session) run(name, note string, variables []string, tool string, args ...string) (string, error) {
	defer s.Timer.Since(time.Now(), tool, name, note)
	if s.slots.crowded() {
		variables = append(variables, "GOMAXPROCS=1")
	} else if tool == "compile" {
		args = slices.Insert(args, 0, "-c="+strconv.Itoa(runtime.GOMAXPROCS(0)))
	}
	cmd := s.m.Env.Tool(s.ctx, tool, args...)
	cmd.Env = slices.Concat(collector, cmd.Env, []string{"TMPDIR=" + s.dir}, variables)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// inFolder gives do a new folder. Only what it moves out is left afterwards.
func (s *session) inFolder(do func(dir string) (result, []*fault)) (result, []*fault) {
	dir, err := os.MkdirTemp(s.dir, "step")
	if err != nil {
		return result{}, doubt("%v", err)
	}
	defer func() { _ = os.RemoveAll(dir) }() // The session's folder goes too, but later.
	return do(dir)
}
