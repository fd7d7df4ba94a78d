package pipeline

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/toolchain"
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

// crews hands out the jobs that can share a command.
type crews struct {
	mu sync.Mutex
	// waiting holds those that no crew has taken. slots is how many crews run at once.
	waiting map[plan.Company][]*job
	slots   int
	// suspects may have failed only because they ran alone.
	suspects []*attempt
}

// crew is the tasks of one command, with the outcomes of each time that it ran.
type crew struct {
	tasks []*plan.Task
	turns bool
	runs  []crewRun
}

type crewRun struct {
	seesMachine bool
	// outcomes holds those that no attempt has taken yet.
	outcomes map[*plan.Task]executor.Outcome
	used     servers.Used
}

// mayTakeTurn reports whether a job's verdicts would be the same in a sandbox that others have used before it.
func (r *run) mayTakeTurn(j *job) bool {
	t := j.task
	if c := t.Company(); c.Company == nil || !c.Turns || t.Level != sandbox.Namespaces || t.Rules.Network ||
		r.request.Write || r.request.Seed != nil || t.Part.Info.Options.FailFast {
		return false
	}
	if last, ran := r.plan.History.Report(j.tests[0].ID); ran {
		return last.Kind != "db" && last.Kind != "http" && (last.Verdict.DurationMS < slowUnit.Milliseconds() || t.Earlier != nil)
	}
	return !t.Pool.WantsDatabase()
}

// enlist returns a job's place in the queue. A job that can share a command waits for a crew too.
func (r *run) enlist(j *job) executor.Job {
	queued := r.queued(j)
	if j.task.Peers == nil && !r.mayTakeTurn(j) {
		return queued
	}
	c, company := &r.crews, j.task.Company()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		c.waiting = map[plan.Company][]*job{}
	}
	j.rank, j.expected = queued.Rank, r.expectedTurn(j)
	c.waiting[company] = append(c.waiting[company], j)
	queued.Run = func() { r.performCrew(c.take(j)) }
	return queued
}

// expectedTurn leaves out the start-up, which a crew pays once.
func (r *run) expectedTurn(j *job) time.Duration {
	const loading = 50 * time.Millisecond
	if len(j.tests) == 1 {
		return quickCrew // Its tests are not known.
	}
	total := loading
	for _, test := range j.tests[1:] {
		last, _ := r.plan.History.Report(test.ID)
		total += time.Duration(last.Verdict.DurationMS) * time.Millisecond
	}
	return total
}

// take returns a job with those that are to share its command, or nil if another crew has it.
func (c *crews) take(first *job) (taken []*job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	company := first.task.Company()
	if !slices.Contains(c.waiting[company], first) {
		return nil
	}
	others := slices.DeleteFunc(c.waiting[company], func(j *job) bool { return j == first })
	slices.SortFunc(others, func(a, b *job) int { return cmp.Compare(a.rank, b.rank) })
	taken, c.waiting[company] = []*job{first}, nil
	total, slots := first.expected, c.slots
	for _, j := range others {
		total += j.expected
	}
	if total < quickCrew {
		slots = 1
	}
	// The slow ones come first, so each slot's crew gets its share of those.
	for i, j := range others {
		if first.task.Peers != nil || (i+1)%slots == 0 && len(taken) < crewLimit {
			taken = append(taken, j)
		} else {
			c.waiting[company] = append(c.waiting[company], j)
		}
	}
	return taken
}

// performCrew lets the first job start the command. A job that it did not get to waits for another crew.
func (r *run) performCrew(jobs []*job) {
	if jobs == nil {
		return
	}
	c := &crew{tasks: jobs[0].task.Peers}
	if c.turns = c.tasks == nil; c.turns {
		for _, j := range jobs {
			c.tasks = append(c.tasks, j.task)
		}
	}
	for i, j := range jobs {
		switch _, has := c.outcome(j); {
		case len(c.tasks) == 1:
			r.perform(j)
		case i == 0 || has || !c.turns:
			j.crew = c
			r.perform(j)
		case len(c.runs) == 0 || reachedAny(c.runs[0].used):
			r.queue.Add(r.queued(j))
		default:
			r.queue.Add(r.enlist(j))
		}
	}
}

func reachedAny(used servers.Used) bool {
	return used.Database.Connected || len(used.Services) > 0 || used.Outside.Reached
}

// outcome returns the earliest run that has one left for a job's next attempt.
func (c *crew) outcome(j *job) (*crewRun, bool) {
	for i, run := range c.runs {
		if _, ok := run.outcomes[j.task]; ok && run.seesMachine == j.seesMachine {
			return &c.runs[i], true
		}
	}
	return nil, false
}

// executeInCrew returns nil, and no error, if the job is to run alone after all. A
// command with turns runs once. One that shares a process runs again for a further attempt.
func (r *run) executeInCrew(ctx context.Context, j *job) (*attempt, error) {
	c := j.crew
	if _, has := c.outcome(j); !has && (!c.turns || c.runs == nil) {
		if err := r.runCrew(ctx, j); err != nil {
			return nil, err
		}
	}
	run, has := c.outcome(j)
	if !has {
		return nil, nil
	}
	outcome := run.outcomes[j.task]
	delete(run.outcomes, j.task)
	_, launch := r.launch(j.task)
	return r.judge(ctx, j, j.work.program.Read(launch, outcome), run.used)
}

func (r *run) runCrew(ctx context.Context, j *job) error {
	c := j.crew
	seats := toolchain.Crew{Turns: c.turns}
	for _, t := range c.tasks {
		_, launch := r.launch(t)
		seats.Seats = append(seats.Seats, toolchain.Seat{Group: t.Part.Group, Launch: launch})
	}
	outcome, used, err := r.start(ctx, j, seats.Action(), nil)
	if err != nil {
		return err
	}
	run := crewRun{seesMachine: j.seesMachine, outcomes: map[*plan.Task]executor.Outcome{}, used: used}
	for i, own := range seats.Split(outcome) {
		// Each member that has a turn is owed a database and services of its own.
		if !c.turns || !reachedAny(used) {
			run.outcomes[c.tasks[i]] = own
		}
	}
	c.runs = append(c.runs, run)
	return nil
}
