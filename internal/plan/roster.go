package plan

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/sandbox"
)

const (
	// crewLimit bounds the units that take turns after one start-up.
	crewLimit = 16
	// slowUnit is the duration from which a unit's start-up is not worth sharing.
	slowUnit = 5 * time.Second
	// quickCrew is the work for which a second start-up would cost more than it saves.
	quickCrew = time.Second
)

// MayShareCommand reports whether a task has peers, or would have the same verdicts in a sandbox that others have used before it.
func (p *Plan) MayShareCommand(t *Task) bool {
	if t.Peers != nil {
		return true
	} else if c := t.Company(); c.Company == nil || !c.Turns || t.Level != sandbox.Namespaces || t.Rules.Network ||
		p.Request.Write || p.Request.Seed != nil || t.Part.Info.Options.FailFast {
		return false
	}
	if last, ran := p.History.Report(t.Tests[0].ID); ran {
		return last.Kind != "db" && last.Kind != "http" && (last.Verdict.DurationMS < slowUnit.Milliseconds() || t.Earlier != nil)
	}
	return !t.Pool.WantsDatabase()
}

// expectedTurn leaves out the start-up, which a crew pays once.
func (p *Plan) expectedTurn(t *Task) time.Duration {
	const loading = 50 * time.Millisecond
	if len(t.Tests) == 1 {
		return quickCrew // Its tests are not known.
	}
	total := loading
	for _, test := range t.Tests[1:] {
		last, _ := p.History.Report(test.ID)
		total += time.Duration(last.Verdict.DurationMS) * time.Millisecond
	}
	return total
}

// Roster divides a run's jobs that may share a command into crews. It is safe for concurrent use.
type Roster[Job any] struct {
	Plan *Plan
	// Slots is how many crews run at once.
	Slots int

	mu      sync.Mutex
	waiting map[Company][]applicant[Job]
}

type applicant[Job any] struct {
	job      Job
	task     *Task
	rank     uint64
	expected time.Duration
}

// Add lets a task's job wait for a crew. rank is its place in the queue.
func (r *Roster[Job]) Add(t *Task, job Job, rank uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = map[Company][]applicant[Job]{}
	}
	r.waiting[t.Company()] = append(r.waiting[t.Company()], applicant[Job]{job, t, rank, r.Plan.expectedTurn(t)})
}

// Take returns a task's job with those that are to share its command, or nil if another crew has it.
func (r *Roster[Job]) Take(first *Task) (crew []Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	company := first.Company()
	others := r.waiting[company]
	at := slices.IndexFunc(others, func(a applicant[Job]) bool { return a.task == first })
	if at < 0 {
		return nil
	}
	var total time.Duration
	for _, a := range others {
		total += a.expected
	}
	slots := max(r.Slots, 1)
	if total < quickCrew {
		slots = 1
	}
	crew, r.waiting[company] = []Job{others[at].job}, nil
	others = slices.Delete(others, at, at+1)
	slices.SortFunc(others, func(a, b applicant[Job]) int { return cmp.Compare(a.rank, b.rank) })
	// The slow ones come first, so each slot's crew gets its share of those.
	for i, a := range others {
		if first.Peers != nil || (i+1)%slots == 0 && len(crew) < crewLimit {
			crew = append(crew, a.job)
		} else {
			r.waiting[company] = append(r.waiting[company], a)
		}
	}
	return crew
}
