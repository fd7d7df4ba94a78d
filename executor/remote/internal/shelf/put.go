package shelf

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/remote/internal/reapi"
)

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
	var known []reapi.Digest
	for _, e := range before {
		known = append(known, e.packs...)
	}
	if err := s.load(ctx, known); err != nil && !errors.Is(err, reapi.ErrDamaged) {
		return err
	}
	packs, homes := packAll(runs)
	if err := s.client.Upload(ctx, packs); err != nil {
		return err
	}

	var names []reapi.Blob
	after := map[actions.Key]entry{}
	for i, run := range runs {
		list := s.survivors(run, before[i].packs)
		if passed(run) {
			list = slices.Insert(list[:min(len(list), kept-1)], 0, homes[run.Key])
		}
		if slices.Equal(list, before[i].packs) {
			continue
		}
		version, err := s.nextVersion(ctx, run.Key, before[i], list)
		if err != nil {
			return err
		}
		name, command := action(run.Key, version)
		after[run.Key], names = entry{packs: list, versions: version + 1}, append(names, name, command)
	}
	if err := s.client.Upload(ctx, names); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(calls)
	for key, e := range after {
		s.remember(key, entry{}) // It is read again if it is needed again.
		group.Go(func() error { return s.writeVersion(ctx, key, e.versions-1, e.packs) })
	}
	return group.Wait()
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
