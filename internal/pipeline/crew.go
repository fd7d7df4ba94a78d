package pipeline

import (
	"context"
	"sync"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/toolchain"
)

// crews hands out the jobs that can share a command.
type crews struct {
	plan.Roster[*job]
	// suspects may have failed only because they ran alone.
	mu       sync.Mutex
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

// enlist returns a job's place in the queue. A job that can share a command waits for a crew too.
func (r *run) enlist(j *job) executor.Job {
	queued, t := r.queued(j), j.task
	if r.plan.MayShareCommand(t) {
		r.crews.Add(t, j, queued.Rank)
		queued.Run = func() { r.performCrew(r.crews.Take(t)) }
	}
	return queued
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
	launch := r.launch(j.task)
	return r.judge(ctx, j, j.work.program.Read(launch, outcome), run.used)
}

func (r *run) runCrew(ctx context.Context, j *job) error {
	c := j.crew
	seats := toolchain.Crew{Turns: c.turns}
	for _, t := range c.tasks {
		launch := r.launch(t)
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
