package pipeline

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang"
	"github.com/assay-build/assay/sandbox"
)

// migration is the project's migrate command, as an action whose result is the
// key of the template that it made.
type migration struct {
	*plan
	tools tools
	env   *environment
	// batch holds its result, once it has run.
	batch actions.Batch
}

// migrator returns nil unless assay.toml names a command.
func (p *plan) migrator(ctx context.Context, packages []*golang.Package) *postgres.Migrator {
	if p.config.Postgres.Migrate == nil {
		return nil
	}
	m := &migration{plan: p}
	if len(packages) > 0 {
		m.tools = packages[0] // It knows the modules that replace others.
	} else {
		m.tools = p.generalTools(ctx)
	}
	m.env = newEnvironment(m.tools.Variables(), p.config.Settings(func(int) bool { return false }), p.request.Env)
	p.migration = m
	return &postgres.Migrator{Key: m.key, Run: m.run}
}

func (m *migration) lookUp() (actions.Answer, cas.Digest) {
	inputs := slices.Concat(m.env.inputs, m.tools.ToolchainInputs(), []actions.Input{
		{Name: "the command", Digest: cas.Join(m.config.Postgres.Migrate...)}, {Name: "the sandbox level", Digest: cas.Join(string(m.level))},
	})
	action := actions.Action{Name: "migrate", Settings: actions.NewSettings(inputs)}
	// With an error it is a miss, and the run's own lookup has told of it.
	answers, _ := m.cache.Lookup([]actions.Query{{Action: action, State: state{noCode{}, m.look, m.env}}})
	return answers[0], cas.Digest(action.Key())
}

func (m *migration) key(context.Context) (string, error) {
	answer, _ := m.lookUp()
	return string(answer.Result.Report), nil
}

func (m *migration) run(ctx context.Context, lease *postgres.Lease) (string, error) {
	answer, key := m.lookUp()
	box, err := m.sandbox()
	if err != nil {
		return "", err
	}
	var output bytes.Buffer
	command := m.sideCommand(m.tools, m.env, m.config.Postgres.Migrate)
	command.Output, command.Timeout = &limited{&output, 1 << 20}, defaultTimeout
	// The shell's own search for the program is observed. The words stay words.
	command.Args = append([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, command.Args...)
	if err := lease.Attach(&command, m.level); err != nil {
		return "", err
	}
	if m.level == sandbox.None {
		m.look.tree()
		m.look.git()
	}
	seen := observation{level: m.level, env: m.env, trusted: m.tools.Trusted(), seesPath: true, started: time.Now()}
	outcome, err := box.Run(ctx, command)
	if err != nil {
		return "", err
	}
	if outcome.ExitCode != 0 {
		d := event.Errorf(event.MigrationFailed, "%s: %s\n%s", strings.Join(m.config.Postgres.Migrate, " "), ending(outcome), m.env.secrets.Redact(strings.TrimSpace(output.String())))
		d.File, d.Line = config.Name, m.config.Postgres.Line
		return "", d
	}
	seen.accesses = outcome.Accesses
	after := m.newLook()
	paths, err := seen.digest(state{noCode{}, m.look, m.env}, after)
	if m.request.Series.noteLook(after); err != nil || outcome.Unobserved != "" {
		return "", nil //nolint:nilerr // The template serves this run, and no later one.
	}
	parts := []string{key.String()}
	for _, input := range paths {
		// Temporary names come and go, and say nothing of the schema.
		if input.Digest != (cas.Digest{}) {
			parts = append(parts, input.Name, input.Digest.String())
		}
	}
	made := cas.Join(parts...).String()
	m.batch.Add(answer, &actions.Trace{Paths: paths}, actions.Result{Report: []byte(made)})
	_ = m.cache.Commit(&m.batch) // Without it the next run migrates again.
	return made, nil
}

func ending(outcome sandbox.Outcome) string {
	switch {
	case outcome.TimedOut:
		return "timed out"
	case outcome.Signal != "":
		return "ended by " + outcome.Signal
	}
	return "exit status " + strconv.Itoa(outcome.ExitCode)
}

// limited drops what is written past a size.
type limited struct {
	*bytes.Buffer
	size int
}

func (l *limited) Write(p []byte) (int, error) {
	l.Buffer.Write(p[:min(len(p), l.size-l.Len())])
	return len(p), nil
}
