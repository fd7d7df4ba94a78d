package fakes

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// crash is one call of assaytest's CrashAtEachStep. Moment 2i is just before the action's
// changing call i, which then never arrives. Moment 2i+1 is just after it, and loses its answer.
type crash struct {
	// start is what each round begins with.
	start state
	// changes are the calls of the first run, which is under way while counting is set.
	changes  []string
	counting bool
	// armed says that the action is to be cut off at moment. seen counts its changing calls.
	armed        bool
	moment, seen int
	// down says that it has been.
	down bool
}

// pass decides the fate of a call. change names one that changes something, and is "" for a read.
func (w *World) pass(change string) (arrives, answered bool) {
	c := w.crash
	switch {
	case c == nil:
	case c.down:
		return false, false
	case change == "":
	case c.counting:
		c.changes = append(c.changes, change)
	case c.armed:
		c.down, c.seen = c.seen == c.moment/2, c.seen+1
		if arrives = !c.down || c.moment%2 == 1; !arrives {
			w.noteCrash()
		}
		return arrives, !c.down
	}
	return true, true
}

func (w *World) noteCrash() { w.note(Call{What: "the crash", Outcome: "the action runs again"}) }

// gate is pass for the database.
func (w *World) gate(change string) (arrives, answered bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if arrives, answered = w.pass(change); arrives && change != "" {
		w.note(Call{What: change, Outcome: "sent"})
	}
	if arrives && !answered {
		w.noteCrash()
	}
	return arrives, answered
}

func (w *World) beginCrashes() error {
	if w.unserved != "" && len(w.Fakes) > 0 {
		return errors.New(w.unserved) // Its requests would be no steps, and be repeated at the real hosts.
	}
	w.mu.Lock()
	busy := w.crash != nil
	if !busy {
		w.crash = &crash{start: w.clone(), counting: true}
	}
	w.mu.Unlock()
	if busy {
		return errors.New("another CrashAtEachStep is under way in this process: do not nest them, or run them in parallel")
	} else if w.Database == nil {
		return nil
	}
	err := w.Database.Checkpoint(w.ctx, w.gate)
	if err != nil {
		_ = w.endCrashes("", "") // The first error is the one that tells.
	}
	return err
}

// moments ends the count, and names each place for a crash.
func (w *World) moments() (names []string) {
	if w.crash == nil {
		return nil
	}
	w.crash.counting = false
	changes := slices.Clone(w.crash.changes)
	total, seen := map[string]int{}, map[string]int{}
	for _, change := range changes {
		total[change]++
	}
	for i, change := range changes {
		if seen[change]++; total[change] > 1 {
			changes[i] = fmt.Sprintf("%s (%d of %d)", change, seen[change], total[change])
		}
	}
	for i, change := range changes {
		before, after := "before "+change, "after "+change
		if i > 0 {
			before = "after " + changes[i-1] + ", " + before
		}
		if i+1 < len(changes) {
			after += ", before " + changes[i+1]
		}
		names = append(names, before, after+", with the answer to "+change+" lost")
	}
	return names
}

// turn starts or ends a round: first in the database, which takes long, and then in the rest.
func (w *World) turn(database func(Database, context.Context) error, rest func(*crash) error) error {
	if w.Database != nil {
		if err := database(w.Database, w.ctx); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.crash == nil {
		return errors.New("no CrashAtEachStep is under way")
	}
	return rest(w.crash)
}

// arm puts everything back, and has the next run of the action cut off at a moment.
func (w *World) arm(moment int) error {
	return w.turn(Database.Restore, func(c *crash) error {
		// Putting a script back must not forgive that the last round overran it.
		for _, s := range w.scripts {
			if message := w.judge(s, true); message != "" {
				return errors.New(message)
			}
		}
		w.state, c.armed, c.moment, c.seen = c.start.clone(), true, moment, 0
		return nil
	})
}

// disarm lets the action run again, once nothing is left of the run that was cut off.
func (w *World) disarm() error {
	return w.turn(Database.Interrupt, func(c *crash) error {
		reached := c.down
		if c.armed, c.down = false, false; !reached {
			return fmt.Errorf("the action ended after %s, where its first run made %d: it must keep no state but in the database and the fakes",
				count(c.seen, "changing call"), len(c.changes))
		}
		return nil
	})
}

func (w *World) endCrashes(test, failure string) error {
	w.mu.Lock()
	if w.crash = nil; failure != "" {
		w.fail("", test, failure)
	}
	w.mu.Unlock()
	if w.Database == nil {
		return nil
	}
	return w.Database.Checkpoint(w.ctx, nil)
}
