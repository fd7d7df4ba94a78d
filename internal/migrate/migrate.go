// Package migrate runs a project's migrate command as an action, whose result is the
// key of the database template that it made.
package migrate

import (
	"context"
	"strings"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres"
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

type migration struct {
	runner *steps.Runner
	tools  environ.Tools
	level  sandbox.Level
}

// New returns the migrator of a project whose assay.toml names a command.
func New(runner *steps.Runner, tools environ.Tools, level sandbox.Level) *postgres.Migrator {
	m := migration{runner, tools, level}
	return &postgres.Migrator{Key: m.key, Run: m.run}
}

func (m migration) keyed() *steps.Keyed {
	// The shell's own search for the program is observed. The words stay words.
	args := append([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, m.runner.Config.Postgres.Migrate...)
	k := &steps.Keyed{Command: toolchain.Command{Args: args, Dir: m.runner.Engine.Workspace.Root}, Tools: m.tools, Rules: m.runner.Config.Defaults(), Level: m.level}
	_ = m.runner.Key(k, "migrate") // Without a shell, running it says so.
	return k
}

func (m migration) key(ctx context.Context) (string, error) {
	if k := m.keyed(); m.runner.Engine.Find(ctx, &k.Entry) {
		return string(k.Entry.Answer.Result.Report), nil
	}
	return "", nil
}

// run returns no key for a template that serves this run, and no later one.
func (m migration) run(ctx context.Context, lease *postgres.Lease) (template string, err error) {
	k, section := m.keyed(), m.runner.Config.Postgres
	err = m.runner.Engine.Do(ctx, engine.Job{Entry: &k.Entry, Run: func() (*engine.Run, error) {
		action := k.Action()
		action.Timeout = timeout
		outcome, err := m.runner.Execute(ctx, k, action, func(command *sandbox.Command) error { return lease.Attach(command, m.level) })
		if err != nil {
			return nil, err
		}
		if outcome.ExitCode != 0 {
			output := k.Env.Secrets.Redact(strings.TrimSpace(string(outcome.Output)))
			d := event.Errorf(event.MigrationFailed, "%s: %s\n%s", strings.Join(section.Migrate, " "), toolchain.Ending(outcome.Outcome), output)
			return nil, d.At(config.Name, section.Line)
		}
		run := &engine.Run{Processes: []trace.Observation{k.Observation(outcome)}}
		run.Processes[0].ByTool = false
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
