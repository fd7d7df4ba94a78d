// Package shelf keeps assay's results in a cluster's action cache.
//
// Each key stands for an action that is never executed. Its outputs, named 0 to
// 7 from the newest, are packs: blobs with the traces and results of many keys.
// So a lookup costs one call for each key and a few downloads in all, machines
// that run different tests never write the same entry, and nothing is believed
// that did not come in a verified blob which names the key.
package shelf

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/remote/internal/reapi"
)

const (
	// format changes with the form of a pack.
	format = "1"
	// kept is enough for a few branches and kinds of machine.
	kept = 8
	// calls is how many entries are read or written at once.
	calls = 200
	// fresh is how long an entry that was read may stand in for reading it again.
	// The protocol has no atomic update, so a write in between is lost.
	fresh = 20 * time.Second
)

// Shelf remembers what it has read. It is safe for concurrent use.
type Shelf struct {
	client *reapi.Client

	mu      sync.Mutex
	entries map[actions.Key]entry
	// packs holds an empty pack for a blob that is evicted or damaged.
	packs map[reapi.Digest]*pack

	asking sync.Mutex
	// versioned is nil until an entry has been found. tried says that an update
	// has been read back.
	versioned *bool
	tried     bool
}

// New takes a client that is connected before the shelf is used.
func New(client *reapi.Client) *Shelf {
	return &Shelf{client: client, entries: map[actions.Key]entry{}, packs: map[reapi.Digest]*pack{}}
}

// Find offers each key's runs, newest first, until accept takes one.
func (s *Shelf) Find(ctx context.Context, keys []actions.Key, accept func(int, actions.Run) bool) error {
	entries, err := s.list(ctx, keys, fresh)
	if err != nil {
		return err
	}
	return s.offer(ctx, keys, entries, accept)
}

func (s *Shelf) offer(ctx context.Context, keys []actions.Key, entries []entry, accept func(int, actions.Run) bool) error {
	// The newest run usually holds, and then the older packs are not downloaded.
	var damage error
	for _, depth := range []int{1, kept} {
		round := make([][]reapi.Digest, len(keys))
		for i, e := range entries {
			n := min(depth, len(e.packs))
			round[i], entries[i].packs = e.packs[:n], e.packs[n:]
		}
		if err := s.load(ctx, slices.Concat(round...)); errors.Is(err, reapi.ErrDamaged) {
			damage = err
		} else if err != nil {
			return err
		}
		for i, list := range round {
			for _, digest := range list {
				if run, ok := s.run(digest, keys[i]); ok && accept(i, run) {
					entries[i].packs = nil
					break
				}
			}
		}
	}
	return damage
}

// list returns each key's entry, as it was at most maxAge ago.
func (s *Shelf) list(ctx context.Context, keys []actions.Key, maxAge time.Duration) ([]entry, error) {
	entries := make([]entry, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(calls)
	for i, key := range keys {
		s.mu.Lock()
		entries[i] = s.entries[key]
		s.mu.Unlock()
		if time.Since(entries[i].read) < maxAge {
			continue
		}
		group.Go(func() (err error) {
			if entries[i], err = s.readEntry(ctx, key); err == nil {
				s.remember(key, entries[i])
			}
			return err
		})
	}
	return entries, group.Wait()
}

func (s *Shelf) remember(key actions.Key, e entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries[key] = e
}

// load downloads the packs that have not been read yet.
func (s *Shelf) load(ctx context.Context, digests []reapi.Digest) error {
	wanted := map[reapi.Digest]bool{}
	s.mu.Lock()
	for _, digest := range digests {
		if s.packs[digest] == nil {
			wanted[digest] = true
		}
	}
	s.mu.Unlock()
	blobs, err := s.client.Download(ctx, slices.Collect(maps.Keys(wanted)))
	if err != nil && !errors.Is(err, reapi.ErrDamaged) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for digest := range wanted {
		s.packs[digest] = unpack(blobs[digest])
	}
	return err
}

func (s *Shelf) run(digest reapi.Digest, key actions.Key) (actions.Run, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.packs[digest], &pack{}).run(key)
}

func passed(run actions.Run) bool { return run.Trace != nil && !run.Result.Failed }

// Put files each pass under its key, and withdraws what the other runs
// contradict. No key may occur twice.
func (s *Shelf) Put(ctx context.Context, runs []actions.Run) error {
	keys, maxAge := make([]actions.Key, len(runs)), fresh
	for i, run := range runs {
		if keys[i] = run.Key; !passed(run) {
			maxAge = 0 // A pass may have come meanwhile.
		}
	}
	before, err := s.list(ctx, keys, maxAge)
	if err != nil {
		return err
	}
	homes, err := s.upload(ctx, runs)
	if err != nil {
		return err
	}
	lists, err := s.revise(ctx, runs, homes, before)
	if err != nil {
		return err
	}
	return s.writeEntries(ctx, keys, before, lists)
}

// upload sends the passes, and returns the pack of each key.
func (s *Shelf) upload(ctx context.Context, runs []actions.Run) (map[actions.Key]reapi.Digest, error) {
	packs, homes := packAll(runs)
	return homes, s.client.Upload(ctx, packs)
}

// revise returns the packs that each run's entry is to list.
func (s *Shelf) revise(ctx context.Context, runs []actions.Run, homes map[actions.Key]reapi.Digest, before []entry) ([][]reapi.Digest, error) {
	var known []reapi.Digest
	for _, e := range before {
		known = append(known, e.packs...)
	}
	if err := s.load(ctx, known); err != nil && !errors.Is(err, reapi.ErrDamaged) {
		return nil, err
	}
	lists := make([][]reapi.Digest, len(runs))
	for i, run := range runs {
		if lists[i] = s.survivors(run, before[i].packs); passed(run) {
			lists[i] = slices.Insert(lists[i][:min(len(lists[i]), kept-1)], 0, homes[run.Key])
		}
	}
	return lists, nil
}

// survivors drops the packs that are gone, and the runs that a new one replaces.
// A pass replaces only its like: one that agrees may hold where it does not.
func (s *Shelf) survivors(run actions.Run, packs []reapi.Digest) []reapi.Digest {
	return slices.DeleteFunc(slices.Clone(packs), func(digest reapi.Digest) bool {
		old, ok := s.run(digest, run.Key)
		switch {
		case !ok || run.Trace == nil:
			return true
		case run.Result.Failed:
			return run.Trace.Agrees(*old.Trace)
		}
		return slices.Equal(run.Trace.Code, old.Trace.Code) && slices.Equal(run.Trace.Paths, old.Trace.Paths)
	})
}

// packAll returns the packs of the passes, and the pack of each key.
func packAll(runs []actions.Run) ([]reapi.Blob, map[actions.Key]reapi.Digest) {
	bySource := map[cas.Digest][]actions.Run{}
	for _, run := range runs {
		if passed(run) {
			bySource[run.Trace.Snapshot] = append(bySource[run.Trace.Snapshot], run)
		}
	}
	var blobs []reapi.Blob
	homes := map[actions.Key]reapi.Digest{}
	for _, left := range bySource {
		for len(left) > 0 {
			p, n := newPacker(), 0
			for ; n < len(left) && len(p.data) < packLimit; n++ {
				p.add(left[n])
			}
			blob := reapi.NewBlob(p.data)
			for _, run := range left[:n] {
				homes[run.Key] = blob.Digest
			}
			blobs, left = append(blobs, blob), left[n:]
		}
	}
	return blobs, homes
}
