package shelf

import (
	"context"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/executor/remote/internal/reapi"
	"github.com/assay-build/assay/internal/store"
)

// Some servers, Bazel's reference worker among them, accept an update of the
// action cache and keep the old entry. The first client to notice files an entry
// under the zero key. From then on each update is a further version of its
// entry, under an action of its own, and readers search for the last.

// entry lists a key's packs, newest first.
type entry struct {
	packs []reapi.Digest
	// versions counts those that exist.
	versions int
	read     time.Time
}

func action(key actions.Key, version int) (action, command reapi.Blob) {
	outputs := make([]string, kept)
	for i := range outputs {
		outputs[i] = strconv.Itoa(i)
	}
	return reapi.Action{
		Args: []string{"assay-results", format, strconv.Itoa(store.Format)}, Input: reapi.NewBlob(nil).Digest, Outputs: outputs,
		Salt: strconv.AppendInt(key[:], int64(version), 10),
	}.Encode()
}

func (s *Shelf) readVersion(ctx context.Context, key actions.Key, version int) (packs []reapi.Digest, found bool, err error) {
	name, _ := action(key, version)
	files, err := s.client.Result(ctx, name.Digest)
	for n := range kept {
		if digest, ok := files[strconv.Itoa(n)]; ok {
			packs = append(packs, digest)
		}
	}
	return packs, files != nil, err
}

// writeVersion needs the blobs of action to be in the cluster.
func (s *Shelf) writeVersion(ctx context.Context, key actions.Key, version int, packs []reapi.Digest) error {
	files := reapi.Files{}
	for i, digest := range packs {
		files[strconv.Itoa(i)] = digest
	}
	name, _ := action(key, version)
	return s.client.SetResult(ctx, name.Digest, files)
}

// countVersions doubles its step until a version is missing, and then halves it.
// The last version that has reports is the newest.
func countVersions(has func(version int) (bool, error)) (count int, _ error) {
	for version, missing := 0, -1; count != missing; {
		if found, err := has(version); err != nil {
			return 0, err
		} else if found {
			count = version + 1
		} else {
			missing = version
		}
		if version = 2*count - 1; missing >= 0 {
			version = (count + missing) / 2
		}
	}
	return count, nil
}

func (s *Shelf) readEntry(ctx context.Context, key actions.Key) (e entry, err error) {
	e.read = time.Now()
	e.versions, err = countVersions(func(version int) (bool, error) {
		if version > 0 {
			if versioned, err := s.keepsVersions(ctx); !versioned {
				return false, err
			}
		}
		packs, found, err := s.readVersion(ctx, key, version)
		if found {
			e.packs = packs
		}
		return found, err
	})
	return e, err
}

// writeEntries gives each key a list in place of the entry that was read, where they differ.
func (s *Shelf) writeEntries(ctx context.Context, keys []actions.Key, before []entry, lists [][]reapi.Digest) error {
	var names []reapi.Blob
	versions := map[int]int{}
	for i, key := range keys {
		if slices.Equal(lists[i], before[i].packs) {
			continue
		}
		version, err := s.nextVersion(ctx, key, before[i], lists[i])
		if err != nil {
			return err
		}
		name, command := action(key, version)
		versions[i], names = version, append(names, name, command)
	}
	if err := s.client.Upload(ctx, names); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(calls)
	for i, version := range versions {
		s.remember(keys[i], entry{}) // It is read again if it is needed again.
		group.Go(func() error { return s.writeVersion(ctx, keys[i], version, lists[i]) })
	}
	return group.Wait()
}

func (s *Shelf) keepsVersions(ctx context.Context) (bool, error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	if s.versioned == nil {
		_, found, err := s.readVersion(ctx, actions.Key{}, 0)
		if err != nil {
			return false, err
		}
		s.versioned = &found
	}
	return *s.versioned, nil
}

// nextVersion returns the version under which packs replace an entry. The first
// time that is in doubt, it tries an update and reads it back.
func (s *Shelf) nextVersion(ctx context.Context, key actions.Key, old entry, packs []reapi.Digest) (int, error) {
	if old.versions == 0 {
		return 0, nil
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	if !*s.versioned && !s.tried {
		name, command := action(key, 0)
		mark, _ := action(actions.Key{}, 0)
		if err := s.client.Upload(ctx, []reapi.Blob{name, mark, command}); err != nil {
			return 0, err
		}
		if err := s.writeVersion(ctx, key, 0, packs); err != nil {
			return 0, err
		}
		now, found, err := s.readVersion(ctx, key, 0)
		if err == nil && found && slices.Equal(now, old.packs) {
			*s.versioned, err = true, s.writeVersion(ctx, actions.Key{}, 0, nil)
		}
		if s.tried = true; err != nil {
			return 0, err
		}
	}
	if *s.versioned {
		return old.versions, nil
	}
	return 0, nil
}
