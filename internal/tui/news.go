package tui

import (
	"sync"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
)

// lane tells apart the two kinds of run, which can overlap.
type lane int

const (
	asked lane = iota
	watched
	lanes
)

// news is one thing that the driver tells the model.
type news interface{ news() }

type (
	// listed gives the whole selection, unless there is an error.
	listed struct {
		entries     []pipeline.Entry
		diagnostics []event.Diagnostic
		err         error
	}
	// began says that a run that the user asked for is being planned.
	began struct{}
	// stepped is one event of a run.
	stepped struct {
		lane  lane
		event event.Event
	}
	// answered ends a run.
	answered struct {
		lane    lane
		summary event.Summary
		elapsed time.Duration
	}
	// abandoned ends a run that was stopped or outdated.
	abandoned struct{ lane lane }
	// unwatched says that watch ended by itself, and why.
	unwatched struct{ err error }
)

func (listed) news()    {}
func (began) news()     {}
func (stepped) news()   {}
func (answered) news()  {}
func (abandoned) news() {}
func (unwatched) news() {}

// batch is all the news of one frame.
type batch []news

// gather is how long news collects before it is drawn.
const gather = 15 * time.Millisecond

// mailbox never makes a run wait for the screen.
type mailbox struct {
	mu     sync.Mutex
	unread batch
	filled chan struct{}
}

func (b *mailbox) post(n news) {
	b.mu.Lock()
	b.unread = append(b.unread, n)
	b.mu.Unlock()
	select {
	case b.filled <- struct{}{}:
	default:
	}
}

// take waits for news, or until done is closed.
func (b *mailbox) take(done <-chan struct{}) batch {
	select {
	case <-done:
		return nil
	case <-b.filled:
	}
	time.Sleep(gather)
	b.mu.Lock()
	defer b.mu.Unlock()
	unread := b.unread
	b.unread = nil
	return unread
}
