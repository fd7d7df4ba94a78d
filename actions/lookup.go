package actions

import (
	"iter"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

// Query asks for an action's result in the present state.
type Query struct {
	Action Action
	State  State
}

// Answer is what the cache knows of one query.
type Answer struct {
	// Found says that a trace holds. Result is that of a failure among those that
	// do, or else the newest. It may be reused unless it Failed.
	Found  bool
	Result Result

	query   Query
	entries []entry
	// holding lists the entries whose traces hold, and found is Result's.
	holding []int
	found   int
}

// Lookup answers each query. It reads the store in short transactions and
// computes digests after those. With an error, it may miss what the store holds.
func (c *Cache) Lookup(queries []Query) ([]Answer, error) {
	// A transaction is worth opening only for many queries.
	const least = 1024
	answers := make([]Answer, len(queries))
	share := max(least, 1+len(queries)/runtime.GOMAXPROCS(0))
	var group errgroup.Group
	for start := 0; start < len(queries); start += share {
		end := min(start+share, len(queries))
		group.Go(func() error { return c.lookUp(queries[start:end], answers[start:end]) })
	}
	err := group.Wait()
	c.forget(answers)
	return answers, err
}

func (c *Cache) lookUp(queries []Query, answers []Answer) error {
	snapshots := make([]cas.Digest, len(queries))
	for i, query := range queries {
		answers[i].query, snapshots[i] = query, query.State.Snapshot()
	}
	changed := map[comparison]func() (rows, bool){}
	err := c.store.View(func(tx *store.Tx) {
		for i, query := range queries {
			key := query.Action.Key()
			answers[i].entries = decodeEntries(tx.Get(store.Traces, key[:]))
			for _, n := range answers[i].entries {
				k := comparison{n.code.table, snapshots[i]}
				if _, ok := changed[k]; ok || n.snapshot == k.snapshot {
					continue
				}
				if stored, ok := k.read(tx); ok {
					changed[k] = func() (rows, bool) { return stored, true }
				} else {
					changed[k] = sync.OnceValues(func() (rows, bool) { return c.compare(k, query.State) })
				}
			}
		}
	})
	if err != nil {
		for i := range answers {
			answers[i].entries = nil
		}
		return err
	}

	// Neighbouring queries share their state, so each worker takes a run of them.
	const run = 64
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for start := 0; start < len(answers); start += run {
		group.Go(func() error {
			for i := start; i < min(start+run, len(answers)); i++ {
				c.decide(&answers[i], snapshots[i], changed)
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *Cache) decide(a *Answer, snapshot cas.Digest, changed map[comparison]func() (rows, bool)) {
	for i, n := range a.entries {
		if n.snapshot != snapshot && len(n.code.rows) > 0 {
			if rows, ok := changed[comparison{n.code.table, snapshot}](); !ok || rows.meets(n.code.rows) {
				continue
			}
		}
		if paths, ok := c.inputs(n.paths); !ok || !hold(unsealed(paths, a.query.State), a.query.State.Path) {
			continue
		}
		if a.holding = append(a.holding, i); !a.Found || n.result.Failed && !a.Result.Failed {
			a.Found, a.Result, a.found = true, n.result, i
		}
	}
}

func hold(inputs []Input, now func(string) cas.Digest) bool {
	for _, input := range inputs {
		if now(input.Name) != input.Digest {
			return false
		}
	}
	return true
}

// compare finds the rows of a table that no longer hold.
func (c *Cache) compare(k comparison, state State) (rows, bool) {
	table, ok := c.table(k.table)
	if !ok {
		return nil, false
	}
	var changed rows
	for i, input := range table {
		if state.Code(input.Name) != input.Digest {
			changed.add(i)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.compared == nil {
		c.compared = map[comparison]rows{}
	}
	c.compared[k] = changed
	return changed, true
}

// Trace returns the trace that holds, or else the newest. It reports false if
// the action has none that can be read.
func (c *Cache) Trace(a Answer) (Trace, bool) {
	if len(a.entries) == 0 {
		return Trace{}, false
	}
	return c.trace(a, a.entries[a.found])
}

// Stored yields each result under an answer's key with its trace, the newest first, whether or not that holds.
func (c *Cache) Stored(a Answer) iter.Seq2[Trace, Result] {
	return func(yield func(Trace, Result) bool) {
		for _, n := range a.entries {
			if t, ok := c.trace(a, n); ok && !yield(t, n.result) {
				return
			}
		}
	}
}

func (c *Cache) trace(a Answer, n entry) (Trace, bool) {
	code, haveCode := c.inputs(n.code)
	paths, havePaths := c.inputs(n.paths)
	return Trace{Code: code, Snapshot: n.snapshot, Paths: unsealed(paths, a.query.State)}, haveCode && havePaths
}
