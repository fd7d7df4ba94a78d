// Package watch reruns a selection whenever files are saved. It decides only
// when to run: what a save reaches is for the pipeline and its cache to say.
package watch

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/graph"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/series"
	"github.com/assay-build/assay/internal/workspace"
)

const (
	// oneSave is the silence that ends a save, and manySaves that after a burst
	// of more than a few files.
	oneSave, manySaves = 12 * time.Millisecond, 120 * time.Millisecond
	few                = 4
	// longestWait bounds the wait for silence, and for git to finish.
	longestWait = 5 * time.Second
	// renewEvery is how soon a folder that was deleted and restored is watched again.
	renewEvery = 500 * time.Millisecond
)

// Listener is told of a watch's progress, one call at a time.
type Listener struct {
	// Event gets the events of each run, also of one that a later save cancels.
	Event func(event.Event)
	// Cancelled says that the run in progress will have no answer.
	Cancelled func()
	// Answer gets each run's summary, with Watch set.
	Answer func(summary event.Summary, elapsed time.Duration)
}

// Run runs the request, and then again after each save, until ctx ends. Changes
// to the ignored files and folders are not saves. It returns an error only if
// it cannot watch.
func Run(ctx context.Context, s *pipeline.Session, request pipeline.Request, ignored []string, listener Listener) error {
	f, err := newFiles(s.Workspace.Root, append(s.Workspace.OwnFolders(), ignored...))
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // Nothing is left to lose.
	request.Series = &series.Series{}
	w := &watcher{files: f, rounds: rounds{session: s, request: request, listener: listener}, wanted: map[string]bool{}}
	defer w.cancel()
	w.start(ctx)
	timer, renewal := time.NewTimer(longestWait), time.NewTicker(renewEvery)
	defer renewal.Stop()
	for timer.Stop(); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case e := <-f.Events:
			if err = f.follow(e); w.note(e) {
				timer.Reset(w.silence())
			}
		case failure := <-f.Errors:
			if !errors.Is(failure, fsnotify.ErrEventOverflow) {
				return explain(s.Workspace.Root, failure)
			}
			// Events were lost, which the next plan does not depend on.
			w.note(fsnotify.Event{Name: s.Workspace.Root, Op: fsnotify.Write})
			f.forget(s.Workspace.Root) // Any of its folders may be a new one by now.
			err = f.addTree(s.Workspace.Root)
			timer.Reset(manySaves)
		case <-renewal.C:
			var changed bool
			if changed, err = w.renewWatches(); changed {
				timer.Reset(manySaves)
			}
		case <-w.answered:
			err = w.afterAnswer()
			timer.Reset(oneSave)
		case <-w.ended:
			w.cancel()
			timer.Reset(oneSave)
		case <-timer.C:
			if f.gitIsBusy() && time.Since(w.since) < longestWait {
				timer.Reset(manySaves)
			} else if len(w.pending) > 0 && w.answered == nil {
				w.proceed(ctx)
			}
		}
	}
	return err
}

// watcher is the state of Run's loop.
type watcher struct {
	*files
	rounds
	// pending holds the changes that no answer has covered, since the given time.
	pending map[string]sighting
	since   time.Time
	// covering holds those that the latest round covers, and began is its start.
	covering map[string]sighting
	began    time.Time
	// owed says that a round was cancelled before it answered.
	owed   bool
	echoes echoes
	// wanted holds every folder that a build or test has used.
	wanted map[string]bool
	// strays holds the events outside the workspace that the round in progress
	// may yet turn out to depend on.
	strays map[fsnotify.Event]bool

	// answered is closed once the round in progress has answered, and ended once
	// it has vetted too. Each is nil from then on.
	answered, ended chan struct{}
	stop            context.CancelFunc
}

// sighting is how a change came to be known.
type sighting struct {
	// unread says that no test was known to read the path.
	unread bool
	// guessed says that no event told of it, since its folder had no watch yet.
	guessed bool
}

// note reports whether an event is a change. One that outdates the round in
// progress cancels it.
func (w *watcher) note(e fsnotify.Event) bool {
	matters := w.request.Series.Matters(e.Name)
	if w.ignores(e.Name) || !matters && (isEditorsOwn(e.Name) || e.Op == fsnotify.Chmod) {
		return false
	}
	if !w.concerns(e) {
		if w.answered != nil {
			w.strays[e] = true
		}
		return false
	}
	w.expect(e.Name, sighting{unread: !matters})
	// Outside a sandbox's overlay, tests' own writes look like saves. Whose a
	// change was shows once the round has ended.
	if matters && (series.IsSource(e.Name) || !w.request.Write && !w.session.Workspace.LetsTestsWrite()) {
		w.cancel()
	}
	return true
}

// concerns reports whether an event can reach a test. Any in the workspace may,
// while the folders outside it hold other things too.
func (w *watcher) concerns(e fsnotify.Event) bool {
	known, dir := w.request.Series, filepath.Dir(e.Name)
	switch {
	case workspace.Within(w.root, e.Name) || known.Reads(e.Name):
		return true
	case series.IsSource(e.Name) && !workspace.Within(dir, w.root):
		return true // A plan with errors may not know all of its packages.
	case !e.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename):
		return false
	}
	for wanted := range w.wanted {
		if workspace.Within(e.Name, wanted) {
			return true
		}
	}
	return known.Reads(dir) || known.InPackage(dir)
}

// expect adds a change for the next round to cover.
func (w *watcher) expect(path string, s sighting) {
	if len(w.pending) == 0 {
		w.since = time.Now()
	}
	if known, ok := w.pending[path]; ok {
		s = sighting{unread: known.unread, guessed: known.guessed && s.guessed}
	}
	w.pending[path] = s
}

// proceed starts a round for the pending changes, unless they are only the
// echo of the last.
func (w *watcher) proceed(ctx context.Context) {
	changes, look := map[string]change{}, graph.NewFiles(w.root, &cas.Memo{})
	for path, s := range w.pending {
		c := change{unread: s.unread}
		if !w.owed && !series.IsSource(path) {
			c.author = w.request.Series.Author(path, w.began)
		}
		if c.author != series.User {
			c.digest = look.File(look.Name(graph.Content, path)).Digest
		}
		changes[path] = c
	}
	if !w.echoes.follow(changes) {
		clear(w.pending)
		return
	}
	w.cancel()
	w.start(ctx)
}

func (w *watcher) silence() time.Duration {
	switch {
	case time.Since(w.since) > longestWait:
		return 0
	case len(w.pending) > few:
		return manySaves
	}
	return oneSave
}

func (w *watcher) start(ctx context.Context) {
	w.covering, w.pending, w.strays, w.began = w.pending, map[string]sighting{}, map[fsnotify.Event]bool{}, time.Now()
	c := cause{changed: w.names(), since: w.since, guessed: !w.owed && len(w.covering) > 0}
	if w.owed = false; len(w.covering) == 0 {
		c.since = w.began
	}
	for _, s := range w.covering {
		c.guessed = c.guessed && s.guessed
	}
	c.notices = w.echoes.notices(c.changed)
	answered, ended := make(chan struct{}), make(chan struct{})
	ctx, w.stop = context.WithCancel(ctx)
	w.answered, w.ended = answered, ended
	go func() {
		defer close(ended)
		w.play(ctx, c, func() { close(answered) })
	}()
}

// names lists the covered changes from the workspace's root. A file that came
// and went, or a guess, is left out unless there is no other.
func (w *watcher) names() []string {
	paths := slices.Sorted(maps.Keys(w.covering))
	if kept := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, err := os.Lstat(path)
		return w.covering[path].guessed || err != nil && !w.request.Series.Matters(path)
	}); len(kept) > 0 {
		paths = kept
	}
	names := []string{}
	for _, path := range paths {
		name, _ := filepath.Rel(w.root, path) // Both are absolute.
		names = append(names, name)
	}
	return names
}

// cancel ends the round in progress, if any. The next round covers the changes
// that it has not answered.
func (w *watcher) cancel() {
	if w.ended == nil {
		return
	}
	w.stop()
	<-w.ended
	select {
	case <-w.answered:
		_ = w.afterAnswer() // The error comes again after the next answer.
	default:
		if w.answered != nil {
			for path, s := range w.covering {
				w.expect(path, s)
			}
			w.owed = true
		}
	}
	w.answered, w.ended = nil, nil
}

// afterAnswer watches the other folders that the tests turned out to read, and
// catches up with what changed there during the round.
func (w *watcher) afterAnswer() error {
	w.answered = nil
	for _, dir := range w.request.Series.Folders(w.root) {
		if w.ignores(dir) || !workspace.Within(w.root, dir) && workspace.Within(dir, w.root) && dir != filepath.Dir(w.root) {
			continue // The folders far above the workspace are busy with other things.
		}
		// The root is only ever watched with all its tree. A folder that has come
		// back is left to renewWatches, since a move leaves its times as they were.
		renewed := w.wanted[dir] && !workspace.Within(w.root, dir)
		if w.wanted[dir] = true; w.has(dir) || dir == w.root || renewed {
			continue
		}
		if err := w.add(dir); err != nil {
			return err
		}
		if w.has(dir) {
			w.catchUp(dir)
		}
	}
	for e := range w.strays {
		if w.concerns(e) {
			w.expect(e.Name, sighting{guessed: true})
		}
	}
	return nil
}

// renewWatches looks after the folders whose return no event would tell of, and
// reports whether it expects a change. In the workspace, only the root is such a one.
func (w *watcher) renewWatches() (expected bool, err error) {
	dirs := []string{w.root}
	for dir := range w.wanted {
		if !workspace.Within(w.root, dir) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range dirs {
		changed, err := w.renew(dir)
		if err != nil {
			return false, err
		} else if changed {
			w.expect(dir, sighting{guessed: true})
			expected = true
		}
	}
	return expected, nil
}

// catchUp expects whatever may have changed in a folder between the round's
// start and its watch.
func (w *watcher) catchUp(dir string) {
	recent := func(path string) bool { return !w.ignores(path) && !series.ChangeTime(path).Before(w.began) }
	entries, _ := os.ReadDir(dir) // If it has gone, its watch tells.
	found := false
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); w.concerns(fsnotify.Event{Name: path, Op: fsnotify.Write}) && recent(path) {
			w.expect(path, sighting{guessed: true})
			found = true
		}
	}
	if !found && recent(dir) { // A file may have come or gone.
		w.expect(dir, sighting{guessed: true})
	}
}
