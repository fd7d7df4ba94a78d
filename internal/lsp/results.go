package lsp

import (
	"context"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/history"
	"github.com/assay-build/assay/internal/workspace"
)

// checkout is one root with its results. The server's mutex guards all but
// turn and reading.
type checkout struct {
	root string
	// turn is full while a run is active.
	turn chan struct{}
	// reading keeps an older read of the store from replacing a newer one.
	reading sync.Mutex

	// stored holds the store's results, and own those that it may not have yet.
	stored, own map[string]event.Test
	// problems are the last run's errors, and unbuilt the tests that they stopped.
	problems []problem
	unbuilt  []string
}

// problem is an error with an absolute File, and the text of its line.
type problem struct {
	event.Diagnostic
	source string
}

func newWorkspace(root string) *checkout {
	return &checkout{root: root, turn: make(chan struct{}, 1), own: map[string]event.Test{}}
}

// result has no Status if the test has never run.
func (w *checkout) result(id string) event.Test {
	if test, ok := w.own[id]; ok {
		return test
	}
	return w.stored[id]
}

func (w *checkout) failures() []event.Test {
	var failed []event.Test
	for id, test := range w.stored {
		if _, newer := w.own[id]; !newer && test.Status == event.Failed {
			failed = append(failed, test)
		}
	}
	for _, test := range w.own {
		if test.Status == event.Failed {
			failed = append(failed, test)
		}
	}
	return failed
}

// take reports whether a new read of the store differs from the last.
func (w *checkout) take(stored map[string]event.Test) (changed bool) {
	maps.DeleteFunc(w.own, func(id string, test event.Test) bool {
		now := stored[id].Verdict
		return reflect.DeepEqual(now, test.Verdict) || now.Status != event.NotRun && !reflect.DeepEqual(now, w.stored[id].Verdict)
	})
	// Some other process has built what the last run could not.
	if slices.ContainsFunc(w.unbuilt, func(id string) bool {
		return w.stored[id].Status == event.NotRun && stored[id].Status != event.NotRun
	}) {
		w.problems, w.unbuilt = nil, nil
	}
	changed = !reflect.DeepEqual(w.stored, stored)
	w.stored = stored
	return changed
}

func (s *server) reload(w *checkout) {
	w.reading.Lock()
	defer w.reading.Unlock()
	stored, err := history.LastResults(w.root)
	if err != nil {
		s.log.Printf("cannot read the results of %s: %v", w.root, err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.take(stored) {
		s.refresh()
	}
}

func (s *server) reloadAll() {
	s.mu.Lock()
	workspaces := slices.Collect(maps.Values(s.workspaces))
	s.mu.Unlock()
	for _, w := range workspaces {
		s.reload(w)
	}
}

const (
	// oneCommit gathers the writes of a transaction.
	oneCommit = 30 * time.Millisecond
	// pollEvery is the pace while the store cannot be watched, as before it exists.
	pollEvery = time.Second
)

// followStore calls changed whenever a result may have been recorded. Reading
// results writes nothing, so changed does not cause another call.
func followStore(ctx context.Context, changed func()) {
	dir, err := workspace.StoreDir()
	if err != nil {
		return // Runs say so, and their own results are still shown.
	}
	for {
		watchStore(ctx, dir, changed)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollEvery):
			changed()
		}
	}
}

// watchStore returns when the folder cannot be watched, or is removed.
func watchStore(ctx context.Context, dir string, changed func()) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	defer func() { _ = watcher.Close() }() // Nothing is left to lose.
	if watcher.Add(dir) != nil {
		return
	}
	due := time.After(0) // for what was written before the watch began
	for {
		select {
		case <-ctx.Done():
			return
		case <-watcher.Errors: // Whatever was lost, the caller reads again and starts a new watch.
			return
		case e := <-watcher.Events:
			if e.Name == dir && e.Has(fsnotify.Remove|fsnotify.Rename) {
				return
			}
			if filepath.Base(e.Name) == history.ResultsFile && e.Op != fsnotify.Chmod && due == nil {
				due = time.After(oneCommit)
			}
		case <-due:
			due = nil
			changed()
		}
	}
}
