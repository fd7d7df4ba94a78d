package actions

import (
	"bytes"
	"slices"
)

// Run is one finished run of an action, as caches exchange it.
type Run struct {
	Key Key
	// Trace is nil if none can vouch for the run.
	Trace  *Trace
	Result Result
}

// Key returns the key of the action that was looked up.
func (a Answer) Key() Key { return a.query.Action.Key() }

// Runs returns what Add has recorded.
func (b *Batch) Runs() []Run {
	runs := make([]Run, len(b.runs))
	for i, run := range b.runs {
		runs[i] = Run{run.answer.Key(), run.trace, run.result}
	}
	return runs
}

// Agrees reports whether both traces can hold at once: they give no name two
// digests. Two runs whose traces agree saw nothing that tells them apart.
func (t Trace) Agrees(other Trace) bool {
	return agree(t.Paths, other.Paths) && agree(t.Code, other.Code)
}

func agree(a, b []Input) bool {
	byName := make(map[string]*Input, len(a))
	for i := range a {
		byName[a[i].Name] = &a[i]
	}
	return !slices.ContainsFunc(b, func(input Input) bool {
		known := byName[input.Name]
		return known != nil && known.Digest != input.Digest
	})
}

// Traces reports whether the failure that last records is stored under a's key with a
// trace. Admits then refuses the passes that it contradicts.
func (a Answer) Traces(last Last) bool {
	return len(last.Result.Report) > 0 && slices.ContainsFunc(a.entries, func(n entry) bool {
		return n.result.Failed && bytes.Contains(n.result.Report, last.Result.Report)
	})
}

// Admits reports whether a pass from another cache may answer a's query: its
// trace holds, and no failure that is stored here agrees with it.
func (c *Cache) Admits(a Answer, trace Trace) bool {
	state := a.query.State
	if trace.Snapshot != state.Snapshot() && !hold(trace.Code, state.Code) || !hold(unsealed(slices.Clone(trace.Paths), state), state.Path) {
		return false
	}
	return !slices.ContainsFunc(a.entries, func(n entry) bool {
		if !n.result.Failed {
			return false
		}
		// What cannot be read is empty, and so agrees.
		code, _ := c.inputs(n.code)
		paths, _ := c.inputs(n.paths)
		return trace.Agrees(Trace{Code: code, Paths: paths})
	})
}
