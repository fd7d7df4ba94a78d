package actions

import (
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

// comparisonsKept is how many snapshots are remembered for each table: enough for
// an undo and a second checkout. Each edit brings a snapshot and may bring a table,
// so all pairs would grow with the square of the edits.
const comparisonsKept = 4

// comparison is one table of code set against one snapshot of the source.
type comparison struct{ table, snapshot cas.Digest }

// read returns the table's rows that the snapshot contradicts, if those are stored.
func (k comparison) read(tx *store.Tx) (rows, bool) {
	for d := store.NewDecoder(tx.Get(store.Changes, k.table[:])); d.More(); {
		if snapshot, changed := d.Digest(), d.Bytes(); snapshot == k.snapshot {
			return changed, d.OK()
		}
	}
	return nil, false
}

// write puts a comparison before the latest others of its table.
func (k comparison) write(tx *store.Tx, changed rows) {
	var e store.Encoder
	e.Digest(k.snapshot)
	e.Bytes(changed)
	d := store.NewDecoder(tx.Get(store.Changes, k.table[:]))
	for kept := 1; kept < comparisonsKept && d.More(); {
		if snapshot, earlier := d.Digest(), d.Bytes(); snapshot != k.snapshot && d.OK() {
			e.Digest(snapshot)
			e.Bytes(earlier)
			kept++
		}
	}
	tx.Put(store.Changes, k.table[:], e)
}
