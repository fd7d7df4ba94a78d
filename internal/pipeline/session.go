// Package pipeline orders the stages of one run, and emits its events: plan, look up,
// build, run, record. It knows no language. Front ends start runs on a Session.
package pipeline

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"
	"time"

	"github.com/assay-build/assay/internal/cluster"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/discover"
	"github.com/assay-build/assay/internal/engine"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/machine"
	"github.com/assay-build/assay/internal/plan"
	"github.com/assay-build/assay/internal/steps"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/detect"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/internal/upkeep"
	"github.com/assay-build/assay/internal/workspace"
)

// clusterRest is how long a session goes without a cluster that failed, so that
// a watch does not wait for it on every save.
const clusterRest = 5 * time.Minute

// Request says which tests to take and how to run them.
type Request = plan.Request

// Session is one workspace, with the source that its runs have read.
type Session struct {
	Workspace *workspace.Workspace

	toolchains *discover.Toolchains
	keeper     upkeep.Keeper
	// clusterFailed is when the remote cluster last failed while a run was planned.
	clusterFailed time.Time
}

// Open finds the workspace that dir belongs to.
func Open(dir string, isolation workspace.Isolation) (*Session, error) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if err != nil || !workspace.IsFolder(absolute) {
		return nil, event.Errorf(event.UsageInvalid, "%s is not a folder", dir)
	}
	w, err := workspace.Open(detect.FindRoot(absolute), absolute, isolation)
	if err != nil {
		return nil, err
	}
	return &Session{Workspace: w, toolchains: discover.New(w)}, nil
}

// Sibling opens another session like s, which can run while s does.
func (s *Session) Sibling() (*Session, error) { return Open(s.Workspace.Dir, s.Workspace.Isolation) }

// Close ends the helpers and removes the scratch folder. No run may be active.
func (s *Session) Close() error { return s.Workspace.Close() }

// Diagnose gives any error the form that front ends report.
func Diagnose(err error) event.Diagnostic { return explain(event.Diagnose(err)) }

// explain replaces an error by the limit of the machine that caused it, if one did.
func explain(d event.Diagnostic) event.Diagnostic {
	if d.Severity != event.Error {
		return d
	}
	return machine.Explain(d, machine.Scratch())
}

// begin reads the configuration, and readies the engine for one command. It has no cluster yet.
func (s *Session) begin(request Request, tell func(...event.Diagnostic)) (plan.Planner, error) {
	w := s.Workspace
	options, err := toolchain.ParseFlags(request.Flags)
	if err != nil {
		return plan.Planner{}, err
	}
	c, err := config.Load(w.Root)
	if err != nil {
		return plan.Planner{}, err
	}
	remote, _ := c.Remote.Resolve(w.Root, w.Dir, request.Remote) // A command that uses the cluster reports an error.
	e := &engine.Engine{
		Workspace: w, Tell: tell, Saw: request.Series.NoteView, Facts: cluster.Facts(remote, c.Postgres),
		Scope: trace.Scope{Root: w.Root, Memo: w.Memo, LeftOut: w.OwnFolders(), IsCode: detect.IsCode},
	}
	e.Warn(w.StoreError)
	return plan.Planner{Toolchains: s.toolchains, Options: options, Runner: &steps.Runner{
		Engine: e, Config: c, Overrides: environ.Overrides{Passed: request.Env, Tokens: cluster.Tokens(remote)}, Toolchain: s.toolchains.Tools,
		Jobs: cmp.Or(request.Jobs, options.Jobs, runtime.GOMAXPROCS(0)), Fresh: request.NoCache,
	}}, nil
}

// openCluster returns nil if none is named.
func (s *Session) openCluster(ctx context.Context, section config.Remote, overrides []config.Override, tell func(...event.Diagnostic)) (*cluster.Cluster, error) {
	settings, err := section.Resolve(s.Workspace.Root, s.Workspace.Dir, overrides)
	if err != nil {
		return nil, err
	}
	return cluster.Open(ctx, s.Workspace, settings, tell)
}

// keepWithinCap follows every command. worked says that it may have built or run something.
func (s *Session) keepWithinCap(worked bool) []event.Diagnostic {
	notices, err := s.keeper.AfterRun(s.Workspace.Store.Dir(), s.Workspace.Cache, worked)
	if err != nil {
		return []event.Diagnostic{workspace.StoreWarning(err)}
	}
	return notices
}
