package pipeline

import (
	"strings"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/secret"
)

// liveAfter is how long a process's output is held back. A test that ends sooner is told in one piece.
const liveAfter = 100 * time.Millisecond

// follow returns what tells of a job's output as it is printed, and the function to call at its end.
func (r *run) follow(j *job, read func(string) []event.Line) (live *secret.Lines, end func()) {
	t := j.task
	// The verdict of a test's rest may yet be set aside.
	if t.Piece != nil && t.Piece.Only == "" && r.request.Live {
		return nil, func() {}
	}
	if alone := r.request.LiveIfAlone && r.plan.Count() == 1 && plan.Count(j.tests) == 1; read == nil || t.Together || !r.request.Live && !alone {
		return nil, func() {}
	}
	live = t.Env.Secrets.Lines(!j.live, func(text string) {
		for _, line := range read(text) {
			test, owned := j.tests[0], false
			for _, other := range j.tests {
				if strings.HasPrefix(line.Owner+"/", other.Name+"/") {
					test, owned = other, true
				}
			}
			if !owned {
				line.Owner, line.Action = "", ""
			}
			if test.Listed() {
				r.tally.tell(event.Printed{Test: t.Describe(test), Line: line})
			}
		}
	})
	timer := time.AfterFunc(liveAfter, live.Release)
	return live, func() {
		timer.Stop()
		j.live = live.End()
	}
}
