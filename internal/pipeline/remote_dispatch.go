package pipeline

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/secret"
)

const (
	defaultRemoteJobs = 8
	// gathering is how long a built package waits for others to share batches with.
	gathering = 500 * time.Millisecond
	// batchTime is the least work that is worth an action's overhead, and
	// unknownTime is assumed of a test that has never run.
	batchTime   = 2 * time.Second
	unknownTime = 100 * time.Millisecond
	// batchSize bounds a worker's answer, and what one fault loses.
	batchSize = 500
	// A batch gets jobOverhead and its tests' timeouts, up to a limit that servers accept.
	jobOverhead = time.Minute
	jobLimit    = time.Hour
)

// errand is a miss on its way through the cluster.
type errand struct {
	work *work
	task *task
	// job performs the task, with the worker's outcome or without.
	job  executor.Job
	cost time.Duration
}

// dispatcher sends a run's misses to the cluster. Each comes back to the run's
// own queue, which judges the worker's outcome or else runs the test here.
type dispatcher struct {
	mu      sync.Mutex
	waiting []errand
	timer   *time.Timer
	// broken keeps further batches from a cluster that failed one.
	broken bool
	// limited says that a limit of the machine broke it, and not its code.
	limited bool
	slots   chan struct{}
	files   func() ([]string, error)
	active  sync.WaitGroup
}

// dispatch takes the jobs of a package's misses, and returns those that stay here.
func (r *run) dispatch(w *work, jobs []executor.Job) (staying []executor.Job) {
	d := &r.dispatcher
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, job := range jobs {
		t := w.misses[i]
		if t.away == nil || !t.rules.Sandbox || t.rules.Network || w.binary.Probed && !t.wantsProbes() {
			staying = append(staying, job)
		} else if why := r.heldBack(t); why != "" {
			r.ranHere(t, why)
			staying = append(staying, job)
		} else {
			d.waiting = append(d.waiting, errand{w, t, job, r.expectedTime(t)})
		}
	}
	if len(d.waiting) > 0 && d.timer == nil {
		d.timer = time.AfterFunc(gathering, r.sendWaiting)
	}
	return staying
}

// heldBack says why a task must not go to the cluster, whose cache would keep
// its variables, or is "".
func (r *run) heldBack(t *task) string {
	if r.cluster.holdsSecret(t.env, t.rules.Env) {
		return "secrets among a test's variables are not sent to the cluster"
	}
	return ""
}

// holdsSecret does not count the values that the configuration spells out.
func (c *cluster) holdsSecret(env *environment, public map[string]string) bool {
	tokens := c.tokens()
	for name, value := range env.values {
		if secret.In(name, value) && public[name] != value || holdsAny(value, tokens) {
			return true
		}
	}
	return false
}

func (r *run) ranHere(t *task, why string) {
	r.notice(event.Warnf(event.RanLocally, "ran on this machine, because %s", why), t.tests[0].id)
}

// expectedTime takes a task's last duration in this checkout, or else in the cluster.
func (r *run) expectedTime(t *task) (total time.Duration) {
	for _, test := range t.tests {
		if reports := decodeReports(r.lasts[test.id].Result.Report, 1); reports != nil {
			total += time.Duration(reports[0].verdict.DurationMS+1) * time.Millisecond
		} else {
			total += cmp.Or(r.cluster.durations[test.id], unknownTime)
		}
	}
	return total
}

// balance deals errands into batches of about equal time, each longest first.
func balance(errands []errand, jobs int) [][]errand {
	var total time.Duration
	for _, e := range errands {
		total += e.cost
	}
	count := max(min(int(total/batchTime)+1, jobs, len(errands)), (len(errands)+batchSize-1)/batchSize)
	batches, loads := make([][]errand, count), make([]time.Duration, count)
	slices.SortStableFunc(errands, func(a, b errand) int { return cmp.Compare(b.cost, a.cost) })
	for _, e := range errands {
		i := slices.Index(loads, slices.Min(loads))
		if batches[i], loads[i] = append(batches[i], e), loads[i]+e.cost; len(batches[i]) == batchSize {
			loads[i] = total + 1
		}
	}
	return batches
}

func (r *run) sendWaiting() {
	d := &r.dispatcher
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.waiting) == 0 {
		return
	}
	if d.slots == nil {
		d.slots = make(chan struct{}, cmp.Or(r.cluster.settings.Jobs, defaultRemoteJobs))
		d.files = sync.OnceValues(func() ([]string, error) { return r.sharedFiles(r.pending) })
		r.beginRunning()
	}
	for _, batch := range balance(d.waiting, cap(d.slots)) {
		d.active.Go(func() {
			d.slots <- struct{}{}
			defer func() { <-d.slots }()
			r.sendBatch(batch)
			jobs := make([]executor.Job, len(batch))
			for i, e := range batch {
				jobs[i] = e.job
			}
			r.queue.Add(jobs...)
		})
	}
	d.timer.Stop()
	d.waiting, d.timer = nil, nil
}

// beginRunning starts the clock of the run stage.
func (t *tally) beginRunning() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.firstRun.IsZero() {
		t.firstRun = time.Now()
	}
}

// awaitDispatched returns once every errand's job is in the queue.
func (r *run) awaitDispatched() {
	r.sendWaiting()
	r.dispatcher.active.Wait()
}

// sendBatch leaves each task with its receipt, unless the cluster fails.
func (r *run) sendBatch(batch []errand) {
	d := &r.dispatcher
	d.mu.Lock()
	broken := d.broken
	d.mu.Unlock()
	if broken || r.pending.Err() != nil {
		return
	}
	job, request := r.formBatch(batch)
	sent := time.Now()
	var (
		answer *batchAnswer
		err    error
	)
	if job.Paths, err = d.files(); err == nil {
		answer, err = r.cluster.send(r.pending, job, request)
	}
	if err != nil {
		d.mu.Lock()
		broken, d.broken = d.broken, true
		d.mu.Unlock()
		if !broken && r.pending.Err() == nil {
			r.reportFault(err)
		}
		return
	}
	after := r.newLook()
	for i, e := range batch {
		e.task.receipt = &receipt{answer: answer, batchOutcome: &answer.Outcomes[i], sent: sent, look: after}
	}
}

func (r *run) formBatch(batch []errand) (remote.Job, *batchRequest) {
	job := remote.Job{Root: r.Root, Timeout: jobOverhead}
	request := &batchRequest{Root: r.Root, Postgres: r.config.Postgres, Cache: r.cluster.settings.WorkerCache}
	for _, e := range batch {
		t := e.task
		_, _, action := r.command(t, e.work.binary)
		if !slices.Contains(job.Programs, action.Program) {
			job.Programs = append(job.Programs, action.Program)
		}
		process := batchProcess{Action: action, Program: slices.Index(job.Programs, action.Program), Database: t.database, Services: map[string]batchService{}}
		for name, section := range r.config.Services {
			process.Services[name] = batchService{section.Port, r.sideCommand(t.group.tools, t.env, section.Run)}
		}
		request.Processes = append(request.Processes, process)
		job.Timeout = min(job.Timeout+cmp.Or(action.Timeout, jobLimit), jobLimit)
	}
	return job, request
}
