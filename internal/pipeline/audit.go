package pipeline

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/assay-build/assay/internal/event"
)

// auditRetries is how often a test that fails its audit is tried again, to tell
// a flaky test from a wrong key.
const auditRetries = 4

// Audit reruns a share, from 0 to 1, of the selection's cached results. Each
// that does not reproduce is replaced by the new result, and is an error.
func (s *Session) Audit(ctx context.Context, request Request, share float64, emit func(event.Event)) event.Summary {
	request.audit, request.Retries = share, auditRetries
	return s.Test(ctx, request, emit)
}

// narrowToSample keeps a random share of the tasks that would be reused.
func (p *plan) narrowToSample() {
	var cached []*task
	for _, g := range p.groups {
		for _, t := range g.tasks {
			if p.reusable(t) {
				cached = append(cached, t)
			}
		}
		g.tasks = nil
	}
	for _, i := range rand.Perm(len(cached))[:int(math.Ceil(p.request.audit*float64(len(cached))))] {
		t := cached[i]
		t.audited, t.group.tasks = true, append(t.group.tasks, t)
	}
}

// compare reports a cached verdict that its audit did not reproduce.
func (r *run) compare(t *task, i int, now event.Status) {
	before := event.NotRun
	if j := slices.IndexFunc(t.stored, func(r report) bool { return r.verdict.Name == t.tests[i].Name }); j >= 0 {
		before = t.stored[j].verdict.Status
	}
	d := event.Errorf(event.AuditStale, "%s was cached as %s, and is now %s", t.tests[i].id, before, now)
	switch now {
	case before:
		return
	case event.Flaky:
		d.Code, d.Help = event.AuditFlaky, "it both fails and passes on the same inputs, so the test is flaky and its key is not at fault"
	default:
		d.Help = "it depends on something that its key lacks. If that is the date or a server, " + ruleHelp(t, "max_age or cache = false") +
			"; if it is neither, please report it as a bug in assay"
	}
	d.File, d.Line = t.tests[i].File, t.tests[i].Line
	r.diagnose(d)
}
