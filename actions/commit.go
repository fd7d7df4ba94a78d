package actions

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

const (
	// tracesKept is enough for an undo and a few branches.
	tracesKept = 8
	// inlineLimit is the size up to which a file lies in its result's record.
	inlineLimit = 256
)

// Batch gathers writes for one transaction. The zero Batch is empty.
type Batch struct {
	runs   []finishedRun
	reused []Answer
	lasts  []lastWrite
}

type finishedRun struct {
	answer Answer
	trace  *Trace
	result Result
}

// Add records a run of the action that answer was given for. The run replaces
// the results whose traces held at the lookup, so a failure masks just those
// passes. With a nil trace it removes them and stores nothing.
func (b *Batch) Add(answer Answer, trace *Trace, result Result) {
	b.runs = append(b.runs, finishedRun{answer, sealed(trace, answer.query.State), result})
}

// Reuse notes that an answer's result was used, so that a trace which keeps
// holding, such as the default branch's, outlives newer ones. It adds a write
// only for a trace that is halfway out.
func (b *Batch) Reuse(answer Answer) {
	if answer.Found && answer.found >= tracesKept/2 {
		b.reused = append(b.reused, answer)
	}
}

// Commit stores the batch. With nothing to store it writes and syncs nothing.
func (c *Cache) Commit(b *Batch) error {
	c.mu.Lock()
	compared := c.compared
	c.compared = nil
	c.mu.Unlock()
	if len(b.runs)+len(b.reused)+len(b.lasts)+len(compared) == 0 {
		return c.store.Refresh()
	}
	// Where blobs cannot be written, a failure must still remove the passes that it contradicts.
	entries, noEntries := c.prepare(b.runs)
	if noEntries != nil {
		entries = make([][]byte, len(b.runs))
	}
	lasts, noLasts := c.prepareLasts(b.lasts)
	err := c.store.Update(func(tx *store.Tx) {
		for _, answer := range b.reused {
			key, used := answer.query.Action.Key(), answer.entries[answer.found].encoded
			// Another process may have removed it since, and for a reason.
			if stored := decodeEntries(tx.Get(store.Traces, key[:])); slices.ContainsFunc(stored, func(n entry) bool { return bytes.Equal(n.encoded, used) }) {
				answer.holding = []int{answer.found}
				tx.Put(store.Traces, key[:], merge(used, stored, answer))
			}
		}
		for i, run := range b.runs {
			key := run.answer.query.Action.Key()
			tx.Put(store.Traces, key[:], merge(entries[i], decodeEntries(tx.Get(store.Traces, key[:])), run.answer))
		}
		for i, last := range lasts {
			tx.Put(store.Last, b.lasts[i].key, last)
		}
		for k, changed := range compared {
			k.write(tx, changed)
		}
	})
	return cmp.Or(noEntries, noLasts, err, c.store.Refresh())
}

// prepare writes the blobs of the runs and returns their encoded entries.
func (c *Cache) prepare(runs []finishedRun) ([][]byte, error) {
	type tables struct{ code, paths tableBuilder }
	bySnapshot := map[cas.Digest]*tables{}
	entries := make([]entry, len(runs))
	for i, run := range runs {
		if run.trace == nil {
			continue
		}
		t := bySnapshot[run.trace.Snapshot]
		if t == nil {
			t = &tables{}
			bySnapshot[run.trace.Snapshot] = t
		}
		entries[i].code.rows, entries[i].paths.rows = t.code.add(run.trace.Code), t.paths.add(run.trace.Paths)
	}
	var err error
	for _, t := range bySnapshot {
		for _, table := range []*tableBuilder{&t.code, &t.paths} {
			if len(table.inputs) == 0 {
				continue
			}
			if table.digest, err = c.blobs.Put(encodeTable(table.inputs)); err != nil {
				return nil, err
			}
		}
	}
	encoded := make([][]byte, len(runs))
	for i, run := range runs {
		if run.trace == nil {
			continue
		}
		n, t := entries[i], bySnapshot[run.trace.Snapshot]
		n.snapshot, n.code.table, n.paths.table = run.trace.Snapshot, t.code.digest, t.paths.digest
		if n.result, err = c.spill(run.result); err != nil {
			return nil, err
		}
		encoded[i] = n.encode()
	}
	return encoded, nil
}

// spill moves a result's large files to blobs.
func (c *Cache) spill(r Result) (Result, error) {
	r.Files = slices.Clone(r.Files)
	for i, file := range r.Files {
		if len(file.Data) > inlineLimit {
			digest, err := c.blobs.Put(file.Data)
			if err != nil {
				return Result{}, err
			}
			r.Files[i] = File{Name: file.Name, blob: digest}
		}
	}
	return r, nil
}

// merge puts a new entry before the stored ones that it does not replace.
func merge(fresh []byte, stored []entry, answer Answer) []byte {
	var e store.Encoder
	room := tracesKept
	if fresh != nil {
		e.Bytes(fresh)
		room--
	}
	for _, n := range stored {
		replaced := slices.ContainsFunc(answer.holding, func(i int) bool { return bytes.Equal(answer.entries[i].encoded, n.encoded) })
		if !replaced && room > 0 {
			e.Bytes(n.encoded)
			room--
		}
	}
	return e
}
