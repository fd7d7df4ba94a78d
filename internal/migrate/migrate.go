// Package migrate runs a project's migrate command as an action, whose result is the
// key of the database template that it made.
package migrate

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/sandbox"
)

// timeout is that of a test.
const timeout = 10 * time.Minute

// Command is the one that a project's assay.toml names.
type Command struct {
	runner *steps.Runner
	tools  environ.Tools
	level  sandbox.Level
}

// New starts nothing.
func New(runner *steps.Runner, tools environ.Tools, level sandbox.Level) *Command {
	return &Command{runner, tools, level}
}

// Migrator runs it on this machine. It is nil if m is.
func (m *Command) Migrator() *postgres.Migrator {
	if m == nil {
		return nil
	}
	return &postgres.Migrator{Key: m.key, Run: m.run}
}

// AddTo makes the fact of a worker's database cover the command's key. m may be nil.
func (m *Command) AddTo(facts trace.Facts) {
	if database := facts[trace.WorkerDatabase]; m != nil && database != nil {
		facts[trace.WorkerDatabase] = sync.OnceValue(func() cas.Digest {
			return cas.Join(database().String(), cas.Digest(m.keyed().Entry.Action.Key()).String())
		})
	}
}

// SendTo has a cluster's workers run it, unless it must stay here. m may be nil.
func (m *Command) SendTo(c *cluster.Cluster) {
	if m == nil {
		return
	}
	if k := m.keyed(); c.MaySend(k.Env, k.Rules.Env) {
		// PATH is in no action's key. A worker checks only the files that the last run looked at.
		key := cas.Join(append([]string{cas.Digest(k.Entry.Action.Key()).String()}, k.Env.Path()...)...)
		c.SetMigration(&cluster.Migration{
			Key: key, Action: action(k),
			Observe: func(outcome executor.Outcome) trace.Observation { return observation(k, outcome) },
		})
	}
}

func action(k *steps.Keyed) executor.Action {
	a := k.Action()
	a.Timeout = timeout
	return a
}

func observation(k *steps.Keyed, outcome executor.Outcome) trace.Observation {
	o := k.Observation(outcome)
	o.ByTool = false
	return o
}

func (m *Command) keyed() *steps.Keyed {
	// The shell's own search for the program is observed. The words stay words.
	args := append([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, m.runner.Config.Postgres.Migrate...)
	k := &steps.Keyed{Command: toolchain.Command{Args: args, Dir: m.runner.Engine.Workspace.Root}, Tools: m.tools, Rules: m.runner.Config.Defaults(), Level: m.level}
	_ = m.runner.Key(k, "migrate") // Without a shell, running it says so.
	return k
}

func (m *Command) key(ctx context.Context) (string, error) {
	if k := m.keyed(); m.runner.Engine.Find(ctx, &k.Entry) {
		return string(k.Entry.Answer.Result.Report), nil
	}
	return "", nil
}

// run returns no key for a template that serves this run, and no later one.
func (m *Command) run(ctx context.Context, lease *postgres.Lease) (template string, err error) {
	k, section := m.keyed(), m.runner.Config.Postgres
	err = m.runner.Engine.Do(ctx, engine.Job{Entry: &k.Entry, Run: func() (*engine.Run, error) {
		outcome, err := m.runner.Execute(ctx, k, action(k), func(command *sandbox.Command) error { return lease.Attach(command, m.level) })
		if err != nil {
			return nil, err
		}
		if outcome.ExitCode != 0 {
			output := k.Env.Secrets.Redact(strings.TrimSpace(string(outcome.Output)))
			d := event.Errorf(event.MigrationFailed, "%s: %s\n%s", strings.Join(section.Migrate, " "), toolchain.Ending(outcome.Outcome), output)
			return nil, d.At(config.Name, section.Line)
		}
		run := &engine.Run{Processes: []trace.Observation{observation(k, outcome)}}
		run.Complete = func(t *actions.Trace, _ trace.State) error {
			run.Result.Report = []byte(templateKey(k.Entry.Action.Key(), t.Paths))
			return nil
		}
		run.Decided = func(why string) {
			if why == "" {
				template = string(run.Result.Report)
			}
		}
		return run, nil
	}})
	return template, err
}

func templateKey(action actions.Key, paths []actions.Input) string {
	parts := []string{cas.Digest(action).String()}
	for _, input := range paths {
		// Temporary names come and go, and say nothing of the schema.
		if input.Digest != (cas.Digest{}) {
			parts = append(parts, input.Name, input.Digest.String())
		}
	}
	return cas.Join(parts...).String()
}
