package actions

import (
	"bytes"
	"slices"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

// Last is what one checkout last saw of a test, whether or not it can be
// reused.
type Last struct {
	Result Result
	// Reason says why the test was last executed.
	Reason string
	// Seed is the seed of that run.
	Seed int64
	// Unfinished says that a later run selected the test and gave no verdict.
	Unfinished bool

	settings cas.Digest
}

type lastWrite struct {
	key      []byte
	last     Last
	settings *Settings
}

func lastPrefix(checkout string) []byte {
	digest := cas.Join(checkout)
	return digest[:16:16]
}

// SetLast records a test's last result in the checkout at the given path.
// settings are those of the action that gave it; nil keeps the earlier ones.
func (b *Batch) SetLast(checkout, test string, last Last, settings *Settings) {
	b.lasts = append(b.lasts, lastWrite{append(lastPrefix(checkout), test...), last, settings})
}

// Shows reports whether l is already the record of that result and settings.
func (l Last) Shows(r Result, settings *Settings) bool {
	return !l.Unfinished && l.settings == settings.digest && bytes.Equal(l.Result.Report, r.Report)
}

func (c *Cache) prepareLasts(writes []lastWrite) ([][]byte, error) {
	encoded := make([][]byte, len(writes))
	stored := map[cas.Digest]bool{}
	for i, write := range writes {
		if s := write.settings; s != nil {
			write.last.settings = s.digest
			if !stored[s.digest] {
				if _, err := c.blobs.Put(s.encoded); err != nil {
					return nil, err
				}
				stored[s.digest] = true
			}
		}
		result, err := c.spill(write.last.Result)
		if err != nil {
			return nil, err
		}
		var e store.Encoder
		encodeResult(&e, result)
		e.Text(write.last.Reason)
		e.Int(write.last.Seed)
		e.Bool(write.last.Unfinished)
		e.Digest(write.last.settings)
		encoded[i] = e
	}
	return encoded, nil
}

// Lasts returns the last results of the checkout at the given path, by test.
func (c *Cache) Lasts(checkout string) (map[string]Last, error) {
	lasts := map[string]Last{}
	err := c.store.View(func(tx *store.Tx) {
		tx.Scan(store.Last, lastPrefix(checkout), func(test string, record []byte) {
			if last, ok := decodeLast(record); ok {
				lasts[test] = last
			}
		})
	})
	return lasts, err
}

func decodeLast(record []byte) (Last, bool) {
	d := store.NewDecoder(record)
	last := Last{Result: decodeResult(d), Reason: d.Text(), Seed: d.Int(), Unfinished: d.Bool(), settings: d.Digest()}
	return last, d.OK()
}

// ChangedSettings names the settings that differ from those of a last result.
func (c *Cache) ChangedSettings(last Last, now *Settings) []string {
	if last.settings == now.digest {
		return nil
	}
	before, ok := c.table(last.settings)
	if !ok {
		return nil
	}
	count := map[Input]int{}
	for _, input := range slices.Concat(before, now.inputs) {
		count[input]++
	}
	var names []string
	for input, n := range count {
		if n == 1 {
			names = append(names, input.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
