package plan

import (
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/selection"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/workspace"
	"github.com/assay-build/assay/sandbox"
)

// defaultTimeout is that of `go test`.
const defaultTimeout = 10 * time.Minute

// Profile is what the tests of a project under the same rules have in common.
type Profile struct {
	Rules   config.Settings
	Env     *environ.Environment
	Level   sandbox.Level
	Timeout time.Duration
	// Variant is the label of its combination in a matrix, or "". Pool holds its servers.
	Variant string
	Pool    *servers.Pool

	facts trace.Facts
	// dimensions holds its combination's variables, as NAME=VALUE.
	dimensions []string
	// quarantined names the first-level subtests that rules quarantine by themselves.
	quarantined []string

	inputs []actions.Input
}

type profileKey struct {
	// project stands for the tools and flags that groups share.
	project *toolchain.Options
	rules   selection.Applying
	variant string
}

// profileOf shares profiles between compiled groups. A unit's process has variables of its own.
func (p *Plan) profileOf(t *Task, applying selection.Applying, v config.Variant, shared map[profileKey]*Profile) *Profile {
	key := profileKey{t.Part.Info.Options, applying, v.Label}
	if shared[key] == nil || !t.Part.Compiled() {
		pr := Profile{Rules: p.planner.Runner.Config.Settings(applying.Has).Under(v), Variant: v.Label}
		pr.Pool, pr.facts = p.poolFor(v)
		pr.Rules.Quarantine, pr.quarantined = p.quarantine(applying, pr.Rules)
		for name, value := range v.Values {
			if name != config.ProgramsDimension {
				pr.dimensions = append(pr.dimensions, name+"="+value)
			}
		}
		shared[key] = p.newProfile(t, pr)
	}
	return shared[key]
}

// newProfile completes one that has its rules, variant and servers.
func (p *Plan) newProfile(t *Task, pr Profile) *Profile {
	info, rules, overrides := t.Part.Info, pr.Rules, p.planner.Runner.Overrides
	// A test's id says which values it got, so nothing may replace those.
	overrides.Passed = slices.Concat(overrides.Passed, pr.dimensions)
	variables := slices.Concat(info.Tools.Variables, t.Part.Group.Form(p.Launch(t)).Variables)
	pr.Env, pr.Timeout = environ.New(variables, rules, overrides), defaultTimeout
	switch {
	case p.Options.Timeout != nil:
		pr.Timeout = max(*p.Options.Timeout, 0)
	case rules.Timeout > 0:
		pr.Timeout = rules.Timeout
	case info.Options.Timeout != nil:
		pr.Timeout = max(*info.Options.Timeout, 0)
	}
	return pr.on(p.machine(), pr.Pool.Key(rules), p.Request.Args)
}

// Launch says what a task's process is to run.
func (p *Plan) Launch(t *Task) toolchain.Launch {
	l := toolchain.Launch{Tests: t.Names(), Piece: t.Piece, Only: t.Only, Args: p.Request.Args}
	if t.Profile != nil && t.Part.Compiled() {
		l.Args = slices.Concat(t.Rules.Args, l.Args) // A unit's command has them already.
	}
	return l
}

func (p *Plan) machine() cluster.Machine {
	return cluster.Machine{Level: p.Level, AsRoot: os.Geteuid() == 0}
}

// on returns the profile as it is on some machine, with its part of the key.
func (pr Profile) on(m cluster.Machine, endpoints cas.Digest, args []string) *Profile {
	rules := pr.Rules
	if pr.Level = m.Level; !rules.Sandbox {
		pr.Level = sandbox.None
	}
	pr.inputs = slices.Concat(pr.Env.Inputs, workspace.Conditions(pr.Level))
	for name, value := range map[string]string{
		"the set of servers":        endpoints.String(),
		"the timeout":               pr.Timeout.String(),
		"running as root":           strconv.FormatBool(m.AsRoot),
		"the tests' arguments":      cas.Join(slices.Concat(rules.Args, args)...).String(),
		"the rule for caching":      strconv.FormatBool(rules.Cache),
		"the rule for keys":         strconv.FormatBool(rules.PackageKeys),
		"the rule for the network":  strconv.FormatBool(rules.Network),
		"the rule for the sandbox":  strconv.FormatBool(rules.Sandbox),
		"the rule for max_age":      rules.MaxAge.String(),
		"the rule for not starting": strconv.FormatBool(rules.MayNotStart),
	} {
		pr.inputs = append(pr.inputs, actions.Input{Name: name, Digest: cas.Join(value)})
	}
	return &pr
}

// key gives a task its entry. shared, which may be nil, holds the settings of its part's
// tasks that add nothing of their own: a large suite has thousands of those. An error
// says that its process cannot start.
func (p *Plan) key(t *Task, shared map[*Profile]*actions.Settings) (err error) {
	part := t.Part
	form := part.Group.Form(p.Launch(t))
	t.Entry = engine.Entry{
		Action: actions.Action{Name: "test " + form.Name + t.Variant, Settings: shared[t.Profile]},
		State:  trace.State{Source: trace.Opaque{}, View: p.view, Env: t.Env, Facts: t.facts},
	}
	if part.Compiled() {
		t.Entry.State.Source = part.Group.Code()
	} else if part.Info.Functions != nil {
		t.Entry.State.Source = part.Info.Functions
	}
	if t.Together {
		t.Entry.Action.Name = "parallel tests " + form.Name + t.Variant
	}
	if t.Entry.Action.Settings != nil && form.Inputs == nil {
		return nil
	}
	inputs := slices.Concat(t.inputs, part.Group.Inputs())
	if part.Compiled() && (t.Rules.SharedProcess || t.Together) && part.Info.Options.Shuffle {
		// A pass in some order says nothing of the usual one.
		inputs = append(inputs, actions.Input{Name: "the flag -shuffle", Digest: cas.Join("on")})
	}
	if form.Inputs != nil {
		var own []actions.Input
		own, err = form.Inputs(t.Env)
		inputs = append(inputs, own...)
	}
	if t.Entry.Action.Settings = actions.NewSettings(inputs); form.Inputs == nil && shared != nil {
		shared[t.Profile] = t.Entry.Action.Settings
	}
	return err
}
