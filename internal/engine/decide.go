package engine

import (
	"slices"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/sandbox"
)

// Run is one finished run of an entry's action.
type Run struct {
	Entry  *Entry
	Result actions.Result
	// Processes holds the action's own process tree, then those of the servers that it used.
	Processes []trace.Observation
	// Complete, if not nil, adds to the trace what no process shows. It gets the state
	// after the run. An error says that something which the run used is not known.
	Complete func(t *actions.Trace, after trace.State) error
	// Network says that its rules let it reach other machines.
	Network bool
	// Objection, if not empty, is the caller's own reason not to reuse the result.
	Objection string
	// Remembered stores even a result that may not be reused, marked as failed. It then
	// masks the passes that it contradicts, and says why the action runs again.
	Remembered bool
	// Decided, if not nil, gets Decide's answer once the result is recorded.
	Decided func(why string)

	// private keeps a failure that may be this machine's own out of the cluster.
	private bool
}

// Trace digests what the run used, by a view that began after it ended. It fails if
// any of that may have differed while it ran.
func (r *Run) Trace(after *trace.View) (*actions.Trace, error) {
	now, t := r.Entry.State, &actions.Trace{}
	now.View = after
	for _, process := range r.Processes {
		paths, err := process.Paths(r.Entry.State, now)
		if err != nil {
			return nil, err
		}
		t.Paths = append(t.Paths, paths...)
	}
	if r.Complete != nil {
		if err := r.Complete(t, now); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Decide is the one answer to "may this be cached?". It says why a run in the workspace
// at root can depend on more than its trace, or gives "". untraced is the error of Trace.
func Decide(root string, r *Run, untraced error) (why string) {
	if r.Objection != "" {
		return r.Objection
	}
	for _, p := range r.Processes {
		elsewhere := p.Workspace != "" && p.Workspace != root
		switch {
		case p.Unobserved != "":
			return "its reads could not all be seen: " + p.Unobserved
		case p.Level == sandbox.None && elsewhere:
			return "its module lies outside the workspace, where nothing covers its files at sandbox level none"
		case p.Level == sandbox.Observed && !p.KeepsWrites && (p.Written(root) != nil || elsewhere && p.Written(p.Workspace) != nil):
			return "it wrote to the workspace, which this sandbox level cannot prevent"
		case !r.Network && slices.ContainsFunc(p.Dials, func(d sandbox.Dial) bool { return !d.Own && !d.Blocked }):
			return "it reached a server outside the sandbox"
		}
	}
	if untraced != nil {
		return untraced.Error()
	}
	return ""
}
