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

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
)

const (
	// oneSave is the silence that ends a save, and manySaves that after a burst
	// of more than a few files.
	oneSave, manySaves = 12 * time.Millisecond, 120 * time.Millisecond
	few                = 4
	// longestWait bounds the wait for silence, and for git to finish.
	longestWait = 5 * time.Second
)

// Face is told of a watch's progress, one call at a time.
type Face struct {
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
func Run(ctx context.Context, s *pipeline.Session, request pipeline.Request, ignored []string, face Face) error {
	f, err := newFiles(s.Root, append(s.OwnFolders(), ignored...))
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // Nothing is left to lose.
	request.Series = &pipeline.Series{}
	w := &watcher{files: f, rounds: rounds{session: s, request: request, face: face}, pending: map[string]bool{}}
	defer w.cancel()
	w.start(ctx)
	timer := time.NewTimer(longestWait)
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
				return explain(s.Root, failure)
			}
			// Events were lost, which the next plan does not depend on.
			w.note(fsnotify.Event{Name: s.Root, Op: fsnotify.Write})
			err = f.addTree(s.Root)
			timer.Reset(manySaves)
		case <-w.answered:
			err = w.afterAnswer()
			timer.Reset(oneSave)
		case <-w.ended:
			w.cancel()
		case <-timer.C:
			if f.gitIsBusy() && time.Since(w.since) < longestWait {
				timer.Reset(manySaves)
			} else if len(w.pending) > 0 && w.answered == nil {
				w.cancel()
				w.start(ctx)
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
	pending map[string]bool
	since   time.Time
	// covering holds those that the round in progress will cover.
	covering map[string]bool
	// echo says that all of pending changed while tests ran, and echoed the same
	// of covering.
	echo, echoed bool

	// answered is closed once the round in progress has answered, and ended once
	// it has vetted too. Each is nil from then on.
	answered, ended chan struct{}
	stop            context.CancelFunc
}

// note reports whether an event is a change. One that outdates the round in
// progress cancels it.
func (w *watcher) note(e fsnotify.Event) bool {
	matters := w.request.Series.Matters(e.Name)
	if w.ignores(e.Name) || !matters && (isEditorsOwn(e.Name) || e.Op == fsnotify.Chmod || !under(w.root, e.Name) && e.Op == fsnotify.Write) {
		return false
	}
	// Outside a sandbox's overlay, tests' own writes look like saves. A round that
	// only such changes started is not followed by another.
	own := w.answered != nil && w.session.LetsTestsWrite() && !pipeline.IsSource(e.Name)
	if own && w.echoed {
		return false
	}
	if len(w.pending) == 0 {
		w.since, w.echo = time.Now(), true
	}
	if w.pending[e.Name], w.echo = true, w.echo && own; matters && !own {
		w.cancel()
	}
	return true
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
	w.covering, w.pending, w.echoed = w.pending, map[string]bool{}, w.echo
	changed, since := w.names(), w.since
	if len(w.covering) == 0 {
		since = time.Now()
	}
	answered, ended := make(chan struct{}), make(chan struct{})
	ctx, w.stop = context.WithCancel(ctx)
	w.answered, w.ended = answered, ended
	go func() {
		defer close(ended)
		w.play(ctx, changed, since, func() { close(answered) })
	}()
}

// names lists the covered changes from the workspace's root. A file that came
// and went is left out, unless there is no other.
func (w *watcher) names() []string {
	paths := slices.Sorted(maps.Keys(w.covering))
	if kept := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, err := os.Lstat(path)
		return err != nil && !w.request.Series.Matters(path)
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
			maps.Copy(w.pending, w.covering)
		}
	}
	w.answered, w.ended = nil, nil
}

// afterAnswer watches the other folders that the tests turned out to read.
func (w *watcher) afterAnswer() error {
	w.answered = nil
	for _, dir := range w.request.Series.Folders(w.root) {
		if w.ignores(dir) || !under(w.root, dir) && under(dir, w.root) && dir != filepath.Dir(w.root) {
			continue // The folders far above the workspace are busy with other things.
		}
		if err := w.add(dir); err != nil {
			return err
		}
	}
	return nil
}
