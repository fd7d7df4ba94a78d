package cluster

import (
	"context"
	"slices"
	"sync"
)

// Budget limits the connections that a run's tests have open at once. The test
// that has been connected longest is exempt, so tests that each hold some
// connections and want more cannot wait for one another for ever.
type Budget struct {
	mu   sync.Mutex
	free int
	// holders are in the order of their first connections.
	holders []string
	changed sync.Cond
}

func newBudget(connections int) *Budget {
	b := &Budget{free: connections}
	b.changed.L = &b.mu
	return b
}

// Spend waits until holder may open a connection, which counts until ctx ends.
func (b *Budget) Spend(ctx context.Context, holder string) error {
	defer context.AfterFunc(ctx, func() { b.change(func() {}) })() // It ends the wait.
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.holders, holder) {
		b.holders = append(b.holders, holder)
	}
	for b.free <= 0 && slices.Index(b.holders, holder) > 0 && ctx.Err() == nil {
		b.changed.Wait()
	}
	b.free--
	context.AfterFunc(ctx, func() { b.change(func() { b.free++ }) })
	return ctx.Err()
}

// Leave says that holder will open no more connections.
func (b *Budget) Leave(holder string) {
	b.change(func() { b.holders = slices.DeleteFunc(b.holders, func(h string) bool { return h == holder }) })
}

func (b *Budget) change(apply func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	apply()
	b.changed.Broadcast()
}
