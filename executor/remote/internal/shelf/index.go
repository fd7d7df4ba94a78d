package shelf

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor/remote/internal/reapi"
	"github.com/assay-build/assay/executor/remote/internal/stage"
	"github.com/assay-build/assay/internal/store"
)

// indexLimit keeps an index to a few megabytes. The keys that were set longest ago go first.
const indexLimit = 50_000

// index is the entries of many keys in one blob.
type index struct {
	rows map[actions.Key]row
	// clock is above the time of every row.
	clock int64
}

type row struct {
	blobs []reapi.Digest
	time  int64
}

func newIndex() *index { return &index{rows: map[actions.Key]row{}} }

// set reports whether that changed the key's blobs.
func (x *index) set(key actions.Key, blobs ...reapi.Digest) bool {
	changed := !slices.Equal(x.rows[key].blobs, blobs)
	if x.rows[key], x.clock = (row{blobs, x.clock}), x.clock+1; len(blobs) == 0 {
		delete(x.rows, key)
	}
	return changed
}

// encode makes the blob unlike any other, as newPacker does.
func (x *index) encode() []byte {
	var e store.Encoder
	e.Text(rand.Text())
	keys := slices.SortedFunc(maps.Keys(x.rows), func(a, b actions.Key) int { return cmp.Compare(x.rows[a].time, x.rows[b].time) })
	for _, key := range keys[max(len(keys)-indexLimit, 0):] {
		e.Digest(key)
		e.Int(int64(len(x.rows[key].blobs)))
		for _, blob := range x.rows[key].blobs {
			e.Digest(blob.Hash)
			e.Int(blob.Size)
		}
	}
	return stage.Seal(e)
}

// decodeIndex returns an empty index for data that is not one.
func decodeIndex(sealed []byte) *index {
	data, err := stage.Unseal(sealed)
	x, d := newIndex(), store.NewDecoder(data)
	for d.Text(); d.More(); {
		key, blobs := d.Digest(), []reapi.Digest(nil)
		for n := d.Int(); n > 0 && d.OK(); n-- {
			blobs = append(blobs, reapi.Digest{Hash: d.Digest(), Size: max(d.Int(), 0)})
		}
		x.set(key, blobs...)
	}
	if err != nil || !d.OK() {
		return newIndex()
	}
	return x
}

// download returns nil for a blob that is evicted or damaged, which the next writer replaces.
func (s *Shelf) download(ctx context.Context, digest reapi.Digest) ([]byte, error) {
	blobs, err := s.client.Download(ctx, []reapi.Digest{digest})
	if errors.Is(err, reapi.ErrDamaged) {
		return nil, nil
	}
	return blobs[digest], err
}
