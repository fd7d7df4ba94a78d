package actions

import (
	"iter"
	"math/bits"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

// The traces of one package's tests name much the same inputs. So the inputs
// are stored once, in a table that is a blob, and a trace is a set of its rows.
// After an edit each table is compared with the source once, and a trace holds
// if it has none of the rows that changed.

// rows is a set of row numbers.
type rows []byte

func (r *rows) add(i int) {
	if missing := i/8 + 1 - len(*r); missing > 0 {
		*r = append(*r, make([]byte, missing)...)
	}
	(*r)[i/8] |= 1 << (i % 8)
}

func (r rows) all() iter.Seq[int] { return r.common(r) }

func (r rows) common(other rows) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range min(len(r), len(other)) {
			for both := r[i] & other[i]; both != 0; both &= both - 1 {
				if !yield(i*8 + bits.TrailingZeros8(both)) {
					return
				}
			}
		}
	}
}

func (r rows) meets(other rows) bool {
	for range r.common(other) {
		return true
	}
	return false
}

// excerpt is some rows of one table. An empty one names no table.
type excerpt struct {
	table cas.Digest
	rows  rows
}

// tableBuilder gathers the inputs of several traces.
type tableBuilder struct {
	inputs []Input
	index  map[Input]int
	digest cas.Digest
}

func (t *tableBuilder) add(inputs []Input) rows {
	if t.index == nil {
		t.index = map[Input]int{}
	}
	var set rows
	for _, input := range inputs {
		i, ok := t.index[input]
		if !ok {
			i = len(t.inputs)
			t.index[input], t.inputs = i, append(t.inputs, input)
		}
		set.add(i)
	}
	return set
}

func encodeTable(inputs []Input) []byte {
	var e store.Encoder
	for _, input := range inputs {
		e.Text(input.Name)
		e.Digest(input.Digest)
	}
	return e
}

func decodeTable(data []byte) ([]Input, bool) {
	var inputs []Input
	d := store.NewDecoder(data)
	for d.More() {
		inputs = append(inputs, Input{d.Text(), d.Digest()})
	}
	return inputs, d.OK()
}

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
