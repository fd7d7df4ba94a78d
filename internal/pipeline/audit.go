package pipeline

import (
	"context"
	"slices"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/selection"
)

// auditRetries is how often a test that fails its audit is tried again, to tell
// a flaky test from a wrong key.
const auditRetries = 4

// Audit reruns a share, from 0 to 1, of the selection's cached results. Each
// that does not reproduce is replaced by the new result, and is an error. It builds the
// plain way, so that it also checks assay's own way.
func (s *Session) Audit(ctx context.Context, request Request, share float64, emit func(event.Event)) event.Summary {
	request.Audit, request.Retries, request.PlainBuild = share, auditRetries, true
	return s.Test(ctx, request, emit)
}

// compareWithCached reports a cached verdict that its audit did not reproduce.
func (r *run) compareWithCached(t *plan.Task, test selection.Test, now event.Status) {
	before := event.NotRun
	if i := slices.IndexFunc(t.Stored, func(r history.Report) bool { return r.Verdict.Name == test.Name }); i >= 0 {
		before = t.Stored[i].Verdict.Status
	}
	d := event.Errorf(event.AuditStale, "%s was cached as %s, and is now %s", test.ID, before, now)
	switch now {
	case before:
		return
	case event.Flaky:
		d.Code, d.Help = event.AuditFlaky, "it both fails and passes on the same inputs, so the test is flaky and its key is not at fault"
	default:
		d.Help = "it depends on something that its key lacks. If that is the date or a server, " + t.RuleHelp("max_age or cache = false") +
			"; if it is neither, please report it as a bug in assay"
	}
	r.tally.diagnose(d.At(test.File, test.Line))
}
