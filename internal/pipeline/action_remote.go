package pipeline

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/sandbox"
)

func (b *builder) connect() (err error) {
	b.cluster, err = b.openCluster(b.config.Remote, b.request.Remote)
	return err
}

func (b *builder) disconnect() {
	b.closeCluster()
	b.cluster = nil
}

func (b *builder) connected() bool { return b.cluster != nil && !b.clusterFault.Load() }

// fault tells of the cluster's first error, which fails the run if that needs a cluster.
func (b *builder) fault(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !b.clusterFault.Swap(true) {
		b.Warn(b.cluster.fault(err))
	}
}

// fetch reports whether the cluster had a result that holds, which is now in the store.
func (b *builder) fetch(ctx context.Context, answer actions.Answer) (found bool) {
	if !b.connected() {
		return false
	}
	b.fault(ctx, b.cluster.Find(ctx, []actions.Key{answer.Key()}, func(_ int, run actions.Run) bool {
		var batch actions.Batch
		batch.Add(answer, run.Trace, run.Result)
		found = b.cache.Admits(answer, *run.Trace) && b.cache.Commit(&batch) == nil
		return found
	}))
	return found
}

func (b *builder) share(ctx context.Context, batch *actions.Batch) {
	if b.connected() && !b.cluster.settings.ReadOnly {
		b.fault(ctx, b.cluster.Share(ctx, batch.Runs()))
	}
}

// produceAway returns a product with no receipt if the action must run here.
func (b *builder) produceAway(ctx context.Context, a *declared) product {
	if !b.connected() || b.cluster.settings.Executor == "" || b.request.Series != nil || b.request.CheckDeterminism {
		return product{}
	}
	made, why := b.send(ctx, a)
	if why != "" {
		b.Warn(a.at(event.Warnf(event.RanLocally, "%s ran on this machine, because %s", a.name, why)))
	}
	return made
}

func (b *builder) send(ctx context.Context, a *declared) (_ product, why string) {
	if a.box.Level() == sandbox.None {
		return product{}, "the sandbox is off"
	} else if b.cluster.holdsSecret(a.env, a.Env) {
		return product{}, "secrets among its variables are not sent to the cluster"
	}
	action, sent := b.actionOf(a, a.Command), time.Now()
	paths, err := b.sharedFiles(ctx)
	for _, need := range b.withNeeds(a.Needs) {
		for _, output := range b.config.Actions[need].Outputs {
			paths = append(paths, filesBelow(b.Root, output, func(string) bool { return false })...)
		}
	}
	var answer *batchAnswer
	if err == nil {
		job := remote.Job{Root: b.Root, Paths: slices.Compact(slices.Sorted(slices.Values(paths))), Timeout: min(jobOverhead+action.Timeout, jobLimit)}
		answer, err = b.cluster.send(ctx, job, &batchRequest{Root: b.Root, Processes: []batchProcess{{Action: action}}, Cache: b.cluster.settings.WorkerCache})
	}
	if b.fault(ctx, err); err != nil {
		return product{}, ""
	}
	c := &receipt{answer: answer, batchOutcome: &answer.Outcomes[0], sent: sent, look: b.freshLook(a.outputs)}
	made := product{Outcome: c.Outcome, receipt: c}
	made.Started, made.Files, made.Output = sent, c.files(), []byte(a.env.secrets.Redact(string(c.Outcome.Output)))
	if made.Archive, err = a.judge(made.Outcome); c.Problem != "" {
		return product{}, c.Problem
	}
	made.Accesses = a.inputs(made.Accesses)
	switch tool := lackingTool(made.Accesses, filepath.SplitList(a.env.values["PATH"])); {
	case answer.Machine.Level != sandbox.Namespaces || answer.Root != b.Root:
		return product{}, "the worker lacks namespaces"
	case made.Unobserved != "":
		return product{}, "the worker could not see all its reads"
	case tool != "":
		return product{}, "the worker lacks the program " + tool
	}
	for i := range made.Accesses {
		if why := c.compare(a.env, a.tools.Trusted(), &made.Accesses[i], true); why != "" {
			return product{}, why
		}
	}
	if err != nil {
		return product{}, "it failed on the worker"
	}
	a.report.Where = "remote"
	return made, ""
}
