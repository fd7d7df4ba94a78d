package pipeline

import (
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/toolchain"
)

// work is what a run does for one part of its plan.
type work struct {
	part *plan.Part
	// jobs has one for each task. Those that are not held are hits or misses.
	jobs, hits, misses []*job
	// together holds the stored results of its parallel tests, if all its tests are hits.
	together []*job
	// checked says that its check is cached. earlier is a check in the same surroundings, if those are known.
	checked bool
	earlier *engine.Entry
	program toolchain.Program
	// broken says that it was found not to build, and limited that a limit of the machine is why.
	broken, limited bool

	mu sync.Mutex
	// left counts the misses that have not ended.
	left int
	// spent sums their durations, and setUp is the least time that any spent outside its test.
	spent, setUp time.Duration
	// suspects may have failed only because they ran alone.
	suspects []*attempt
}

// job is a task on its way through a run.
type job struct {
	task *plan.Task
	work *work
	// tests are the task's, or those that an open unit's process found.
	tests []selection.Test
	// reports are the newest on its present inputs, or nil.
	reports []history.Report
	// receipt is a worker's outcome, until it has been judged.
	receipt *cluster.Receipt
	// crew, if not nil, runs it in one command with others.
	crew *crew
	// seesMachine says that it runs without the sandbox's stand-ins for the machine's files.
	seesMachine bool
	// pool, if not nil, takes the place of its task's.
	pool *servers.Pool
	// live says that its output has been told as it was printed.
	live bool
	// stopped holds what each of its tests had printed when the run was interrupted.
	stopped []string
	// rounds counts the attempts that divided its test before it. replaced says that other jobs took its place.
	rounds   int
	replaced bool
	// origin is the attempt that showed its subtest. It is nil for one that was planned.
	origin *attempt
}

func (w *work) newJob(t *plan.Task) *job {
	return &job{task: t, work: w, tests: t.Tests, reports: t.Stored}
}

func (r *run) newWork(part *plan.Part) *work {
	w := &work{part: part, checked: !part.Compiled() || part.Check.Hit() && r.recallCoverage(part, part.Check)}
	for _, t := range part.Tasks {
		j := w.newJob(t)
		switch w.jobs = append(w.jobs, j); {
		case r.suites.Held[t] != nil:
		case t.Reusable && r.recallCoverage(part, &t.Entry):
			w.hits = append(w.hits, j)
		default:
			w.misses = append(w.misses, j)
		}
	}
	if len(w.misses) == 0 {
		for _, j := range r.parallelJobs(w) {
			if j.task.Reusable {
				w.together = append(w.together, j)
			} else {
				w.misses = append(w.misses, j)
			}
		}
	}
	w.left = len(w.misses)
	return w
}

// recallCoverage adds a stored result's coverage to the run's. It reports false if that is wanted and lost.
func (r *run) recallCoverage(part *plan.Part, entry *engine.Entry) bool {
	if !part.Info.Options.Cover || !part.Compiled() {
		return true
	}
	profile, err := r.workspace.Cache.Read(entry.Answer.Result, history.CoverageFile)
	r.tally.cover(profile)
	return err == nil
}

// reuseWhatIsChecked reports the hits of the parts that are known to build, and returns
// the parts that need a check or a program.
func (r *run) reuseWhatIsChecked() (unready []*work) {
	for _, w := range r.works {
		if len(w.part.Errors) > 0 {
			r.reportBroken(w, w.part.Errors)
			continue
		}
		sound := w.checked || r.request.Early && len(w.misses) == 0 && !w.part.Info.Options.Cover && w.part.Group.Code().TypeChecks()
		if sound {
			r.reuse(w)
		}
		if !sound || len(w.misses) > 0 {
			unready = append(unready, w)
		}
		for _, j := range w.misses {
			r.markUnfinished(j)
			j.task.Entry.State.Prime(j.task.Level)
		}
	}
	return unready
}

// reportBroken says why a part could not be built.
func (r *run) reportBroken(w *work, errs []event.Diagnostic) {
	// What a build says after it met a limit is no news of the code.
	if i := slices.IndexFunc(errs, func(d event.Diagnostic) bool { return explain(d).Code == event.MachineLimit }); i >= 0 {
		w.limited, errs = true, errs[i:i+1]
	}
	w.broken = true
	r.tally.diagnose(errs...)
}

// slowTest is the duration from which a test starts ahead of the others, so
// that no core is left to finish it alone.
const slowTest = 100 * time.Millisecond

// queued ranks a job: the last failures first, then the slow tests, longest first, then
// the rest by the seed. A given seed alone sets the order.
func (r *run) queued(j *job) executor.Job {
	const firstSlow, firstOther = 1 << 32, 1 << 48
	id, rank := j.tests[0].ID, selection.Rank(r.seed, j.task.Entry.Action.Name)
	switch last, ok := r.plan.History.Report(id); {
	case r.request.Seed == nil && ok && r.plan.History.Lasts[id].Result.Failed:
		rank %= firstSlow
	case r.request.Seed == nil && ok && last.Verdict.DurationMS >= slowTest.Milliseconds():
		rank = firstOther - uint64(last.Verdict.DurationMS)
	default:
		rank |= firstOther
	}
	return executor.Job{Rank: rank, Run: func() { r.perform(j) }}
}

// ended notes that one of a part's misses is over, and winds up after the last.
func (r *run) ended(w *work) {
	w.mu.Lock()
	w.left--
	last := w.left == 0
	w.mu.Unlock()
	if !last || !w.part.Compiled() {
		return
	}
	if r.trySuspectsTogether(w); !w.misses[0].task.Together {
		for _, j := range r.parallelJobs(w) {
			r.runParallel(j)
		}
	}
	r.suggestSharing(w)
	w.program.Discard()
}
