package checkout

import (
	"context"
	"sync"

	"example.com/orders/store"
)

// Memory is a Ledger for a shop without a database. The zero Memory is empty.
type Memory struct {
	mu   sync.Mutex
	paid map[int64]store.Payment
}

// PayOnce implements Ledger.
func (m *Memory) PayOnce(_ context.Context, order int64, charge func() (store.Payment, error)) (store.Payment, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p, ok := m.paid[order]; ok {
		return p, nil
	}
	p, err := charge()
	if err != nil {
		return p, err
	}
	if m.paid == nil {
		m.paid = map[int64]store.Payment{}
	}
	m.paid[order] = p
	return p, nil
}
