package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

const (
	defaultRemoteJobs = 8
	// gathering is how long a built package waits for others to share batches with.
	gathering = 500 * time.Millisecond
	// batchTime is the least work that is worth an action's overhead.
	batchTime = 2 * time.Second
	// batchSize bounds a worker's answer, and what one fault loses.
	batchSize = 500
	// A batch gets jobOverhead and its tests' timeouts, up to jobLimit.
	jobOverhead = time.Minute
	jobLimit    = time.Hour
)

// Executes reports whether workers are to be had. c may be nil.
func (c *Cluster) Executes() bool { return c != nil && c.settings.Executor != "" && !c.noWork.Load() }

// MaySend reports whether an environment may go to the cluster, whose cache would keep it.
func (c *Cluster) MaySend(env *environ.Environment, public map[string]string) bool {
	return !env.HoldsSecret(public, Tokens(c.settings))
}

// stopWork keeps further work from a cluster that failed some, and reports whether it did.
func (c *Cluster) stopWork(ctx context.Context, err error) bool {
	if err != nil && !c.noWork.Swap(true) {
		c.report(ctx, err)
	}
	return err != nil
}

// Meet asks what the workers are. It reports false if they cannot take the tests of this machine, which has some level.
func (c *Cluster) Meet(ctx context.Context, here sandbox.Level) (Machine, bool) {
	if here == sandbox.None {
		return Machine{}, !c.stopWork(ctx, fmt.Errorf("%s: it takes tests only from Linux with the sandbox on, and this is %s at sandbox level none", c.client.Address(), runtime.GOOS))
	}
	answer, err := c.greet(ctx, jobOverhead)
	if c.stopWork(ctx, err) {
		return Machine{}, false
	}
	if level := answer.Machine.Level; level != sandbox.Namespaces {
		weakness := fmt.Sprintf("%s: its worker lacks namespaces, and gives sandbox level %s", c.client.Address(), level)
		if level == sandbox.None || c.workspace.Isolation == workspace.Strict {
			return Machine{}, !c.stopWork(ctx, errors.New(weakness+": "+answer.Weakness))
		}
		c.tell(event.Warnf(event.SandboxWeaker, "the remote cluster at %s", weakness).WithHelp(answer.Weakness))
	}
	c.repeats = !c.mayRelay() && c.leavesToWorkers(ctx)
	c.remembers = c.repeats && c.nobodyWrites(ctx)
	return answer.Machine, true
}

// RunAction runs one action on a worker, which also gets some folders and files from the root.
// If it cannot, the receipt is nil, and why is "" for a fault that has been told.
func (c *Cluster) RunAction(ctx context.Context, action executor.Action, more []string, scope trace.Scope) (_ *Receipt, why string) {
	paths, err := c.sharedFiles(ctx)
	if c.stopWork(ctx, err) {
		return nil, ""
	}
	for _, name := range more {
		paths = append(paths, filesBelow(scope.Root, name, func(string) bool { return false })...)
	}
	outcome, err := remote.Executor{Cluster: c.client, Workspace: scope.Root, Paths: slices.Compact(slices.Sorted(slices.Values(paths)))}.Run(ctx, action)
	if problem, ok := errors.AsType[remote.WorkerError](err); ok {
		return nil, string(problem)
	} else if c.stopWork(ctx, err) {
		return nil, ""
	}
	return &Receipt{Outcome: outcome, View: scope.View()}, ""
}

// Shipment is a test's process on its way to a worker.
type Shipment struct {
	Process servers.Process
	// Name is empty unless an earlier run of the same batch may answer for it. It orders such shipments.
	Name string
	// Cost is how long it is expected to take.
	Cost time.Duration
	// Back is called once, with nil if the cluster failed.
	Back func(*Receipt)
}

// Dispatcher gathers shipments into batches, and keeps some number of those on workers at once.
type Dispatcher struct {
	Cluster *Cluster
	// Worker is what Meet answered.
	Worker   Machine
	Postgres config.Postgres
	Scope    trace.Scope

	mu      sync.Mutex
	waiting []Shipment
	// named waits for Wait, so that the timing of builds does not shape its batches.
	named  []Shipment
	timer  *time.Timer
	slots  chan struct{}
	files  func() ([]string, error)
	active sync.WaitGroup
}

// Send returns at once. No batch leaves after ctx has ended.
func (d *Dispatcher) Send(ctx context.Context, shipments ...Shipment) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range shipments {
		if s.Name != "" {
			d.named = append(d.named, s)
		} else {
			d.waiting = append(d.waiting, s)
		}
	}
	if len(d.waiting) > 0 && d.timer == nil {
		d.timer = time.AfterFunc(gathering, func() { d.sendWaiting(ctx) })
	}
}

// Wait follows the last Send, and returns once every shipment is back.
func (d *Dispatcher) Wait(ctx context.Context) {
	d.sendWaiting(ctx)
	d.mu.Lock()
	slices.SortStableFunc(d.named, func(a, b Shipment) int { return cmp.Compare(a.Name, b.Name) })
	d.waiting, d.named = d.named, nil
	d.mu.Unlock()
	d.sendWaiting(ctx)
	d.active.Wait()
}

// balance deals shipments into batches of about equal time, each longest first.
func balance(shipments []Shipment, jobs int) [][]Shipment {
	var total time.Duration
	for _, e := range shipments {
		total += e.Cost
	}
	count := max(min(int(total/batchTime)+1, jobs, len(shipments)), (len(shipments)+batchSize-1)/batchSize)
	batches, loads := make([][]Shipment, count), make([]time.Duration, count)
	slices.SortStableFunc(shipments, func(a, b Shipment) int { return cmp.Compare(b.Cost, a.Cost) })
	for _, e := range shipments {
		i := slices.Index(loads, slices.Min(loads))
		if batches[i], loads[i] = append(batches[i], e), loads[i]+e.Cost; len(batches[i]) == batchSize {
			loads[i] = total + 1
		}
	}
	return batches
}

func (d *Dispatcher) sendWaiting(ctx context.Context) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.waiting) == 0 {
		return
	}
	if d.slots == nil {
		d.slots = make(chan struct{}, cmp.Or(d.Cluster.settings.Jobs, defaultRemoteJobs))
		d.files = sync.OnceValues(func() ([]string, error) { return d.Cluster.sharedFiles(ctx) })
	}
	for _, batch := range balance(d.waiting, cap(d.slots)) {
		d.active.Go(func() {
			d.slots <- struct{}{}
			defer func() { <-d.slots }()
			d.carry(ctx, batch)
		})
	}
	if d.timer != nil {
		d.timer.Stop()
	}
	d.waiting, d.timer = nil, nil
}

// carry hands back a batch's receipts. What failed for an earlier run is sent again.
func (d *Dispatcher) carry(ctx context.Context, batch []Shipment) {
	var again []Shipment
	for i, r := range d.sendBatch(ctx, batch) {
		if s := batch[i]; r != nil && r.Reused && (r.Problem != "" || r.Outcome.ExitCode != 0) {
			s.Name = ""
			again = append(again, s)
		} else {
			s.Back(r)
		}
	}
	if again != nil {
		d.carry(ctx, again)
	}
}

// sendBatch returns a receipt for each shipment. All are nil if the cluster fails.
func (d *Dispatcher) sendBatch(ctx context.Context, batch []Shipment) []*Receipt {
	c, receipts := d.Cluster, make([]*Receipt, len(batch))
	if !c.Executes() || ctx.Err() != nil {
		return receipts
	}
	job := remote.Job{Root: d.Scope.Root, Timeout: jobOverhead, Repeatable: batch[0].Name != ""}
	request := &batchRequest{Root: job.Root, Postgres: d.Postgres, Migration: c.migration, Cache: c.settings.WorkerCache}
	for _, s := range batch {
		action := s.Process.Action
		if !slices.Contains(job.Programs, action.Program) {
			job.Programs = append(job.Programs, action.Program)
		}
		s.Process.Action.Program = "" // It lies in this run's scratch folder. The worker has its own copy.
		request.Processes = append(request.Processes, batchProcess{s.Process, slices.Index(job.Programs, action.Program)})
		job.Timeout = min(job.Timeout+cmp.Or(action.Timeout, jobLimit), jobLimit)
	}
	var (
		answer *batchAnswer
		err    error
		sent   = time.Now()
	)
	if job.Paths, err = d.files(); err == nil {
		answer, err = c.send(ctx, job, request)
	}
	if c.stopWork(ctx, err) {
		return receipts
	}
	after := d.Scope.View()
	for i := range receipts {
		if receipts[i] = answer.receipt(i, sent, after); answer.Machine != d.Worker {
			receipts[i].Problem = "the cluster's workers differ in sandbox level or user"
		} else if answer.Migrated != nil && receipts[i].Used.Database.Connected {
			outcome := executor.Outcome{Outcome: *answer.Migrated, Started: sent}
			outcome.Accesses = slices.Clone(outcome.Accesses) // Verify amends them.
			receipts[i].Migration = []trace.Observation{c.migration.Observe(outcome)}
		}
	}
	return receipts
}
