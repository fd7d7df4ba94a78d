package shelf

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor/remote/internal/reapi"
	"github.com/assay-build/assay/internal/store"
)

// Relay keeps results where only workers may write the action cache. An action's result
// is filed under its inputs, which a reader would have to know. So one action leaves an
// index in a folder that the worker keeps, and another, which has no inputs but a version's
// number, gives that index as its output. Readers search for the last version.
//
// Whoever can write to that folder can add results. It is safe for concurrent use.
type Relay struct {
	Shelf    *Shelf
	Instance string
	Platform map[string]string
	// Folder is on the workers, or "" for the default.
	Folder string

	mu    sync.Mutex
	known *index
}

// The commands are the shell's, so that their digests are the same for every build of assay.
// Each gets the folder, the file's name and a version. The file's first line is its version.
const (
	relayStart = `PATH=/usr/bin:/bin:$PATH; umask 077; dir=${1:-/var/tmp/assay-worker-$(id -u)}; file=$dir/$2; mkdir -p "$dir"
[ -n "$(find "$dir" -prune -type d -user "$(id -u)" ! -perm -020 ! -perm -002)" ]
`
	leaveIndex   = `new=$(mktemp "$file.XXXXXX"); cat given >"$new"; mv -f "$new" "$file"`
	publishIndex = `umask 022; cat "$file" >copy; read -r version <copy; [ "$version" = "$3" ]; mv copy index`
	indexOutput  = "index"
)

// ErrNotKept says that no worker still had the index when it was asked for it.
var ErrNotKept = errors.New("only its workers may write results, and they kept none from one action to the next")

var errNotCached = errors.New("it takes no results from this client, nor from its workers")

func (r *Relay) action(script string, version int, inputs *reapi.Tree) (reapi.Action, []reapi.Blob) {
	name := "results-" + cas.Join(format, strconv.Itoa(store.Format), r.Instance).String()[:16]
	root, blobs := inputs.Encode()
	a := reapi.Action{
		Args:  []string{"/bin/sh", "-ec", relayStart + script, "assay-results", strings.ToValidUTF8(r.Folder, "?"), name, strconv.Itoa(version)},
		Input: root, Outputs: []string{indexOutput}, Platform: r.Platform,
	}
	if script != publishIndex {
		a.DoNotCache, a.Salt = true, []byte(rand.Text())
	}
	return a, blobs
}

func (r *Relay) run(ctx context.Context, script string, version int, inputs *reapi.Tree) (reapi.Exit, error) {
	action, blobs := r.action(script, version, inputs)
	return r.Shelf.client.Execute(ctx, action, blobs)
}

// published returns the index that the action cache has as some version.
func (r *Relay) published(ctx context.Context, version int) (reapi.Digest, bool, error) {
	action, _ := r.action(publishIndex, version, &reapi.Tree{})
	name, _ := action.Encode()
	files, err := r.Shelf.client.Result(ctx, name.Digest)
	digest, found := files[indexOutput]
	return digest, found, err
}

// read returns the newest index, and how many versions the action cache has. It never
// takes a worker's own copy, which may hold a pass that was withdrawn through another worker.
func (r *Relay) read(ctx context.Context) (*index, int, error) {
	var newest reapi.Digest
	versions, err := countVersions(func(version int) (bool, error) {
		digest, found, err := r.published(ctx, version)
		if found {
			newest = digest
		}
		return found, err
	})
	if err != nil || versions == 0 {
		return newIndex(), 0, err
	}
	data, err := r.Shelf.download(ctx, newest)
	_, data, _ = bytes.Cut(data, []byte("\n"))
	return decodeIndex(data), versions, err
}

// Load reads the index, once.
func (r *Relay) Load(ctx context.Context) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.known, _, err = r.read(ctx)
	}
	return err
}

// Find is that of Shelf. It must follow a Load.
func (r *Relay) Find(ctx context.Context, keys []actions.Key, accept func(int, actions.Run) bool) error {
	entries := make([]entry, len(keys))
	for i, key := range keys {
		entries[i].packs = r.known.rows[key].blobs
	}
	return r.Shelf.offer(ctx, keys, entries, accept)
}

// Put is that of Shelf. A client cannot choose a worker, so each round leaves the index
// with more of them, until one that has it is asked to publish it.
func (r *Relay) Put(ctx context.Context, runs []actions.Run) error {
	const rounds, spread = 6, 4
	homes, err := r.Shelf.upload(ctx, runs)
	if err != nil {
		return err
	}
	for round := 0; ; round++ {
		x, version, err := r.read(ctx)
		if err != nil {
			return err
		}
		if changed, err := r.update(ctx, x, runs, homes); err != nil || !changed {
			return err
		} else if round == rounds {
			return ErrNotKept
		}
		if err := r.leave(ctx, x, version, min(1+round*spread, spread)); err != nil {
			return err
		}
		switch exit, err := r.run(ctx, publishIndex, version, &reapi.Tree{}); {
		case err != nil:
			return err
		case exit.Code != 0:
			continue
		}
		if _, found, err := r.published(ctx, version); err != nil || !found {
			return cmp.Or(err, errNotCached)
		}
	}
}

func (r *Relay) update(ctx context.Context, x *index, runs []actions.Run, homes map[actions.Key]reapi.Digest) (changed bool, _ error) {
	before := make([]entry, len(runs))
	for i, run := range runs {
		before[i].packs = x.rows[run.Key].blobs
	}
	lists, err := r.Shelf.revise(ctx, runs, homes, before)
	for i, list := range lists {
		changed = x.set(runs[i].Key, list...) || changed
	}
	return changed, err
}

// leave gives an index to up to some number of workers.
func (r *Relay) leave(ctx context.Context, x *index, version, workers int) error {
	inputs := &reapi.Tree{}
	inputs.Add("given", reapi.NewBlob(append(fmt.Appendln(nil, version), x.encode()...)), false)
	var group errgroup.Group
	for range workers {
		group.Go(func() error {
			exit, err := r.run(ctx, leaveIndex, version, inputs)
			if err == nil && exit.Code != 0 {
				return fmt.Errorf("%w: their folder must be writable by their user alone. %s", ErrNotKept, exit.Printed)
			}
			return err
		})
	}
	return group.Wait()
}
