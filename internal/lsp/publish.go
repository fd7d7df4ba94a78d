package lsp

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/sourcegraph/jsonrpc2"
)

// publishEvery bounds how often a run or a typist makes the editor redraw.
const publishEvery = 50 * time.Millisecond

// wake has the diagnostics worked out again.
func (s *server) wake() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// refresh has the lenses fetched again too. The mutex must be held.
func (s *server) refresh() {
	s.staleLenses = true
	s.wake()
}

// publish sends what has changed since it last did. An error of the connection
// means that the client has gone, which ends ctx.
func (s *server) publish(ctx context.Context, conn *jsonrpc2.Conn) {
	var sent map[uri][]diagnostic
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		}
		s.mu.Lock()
		sheet, refresh := s.newSheet(), s.staleLenses && s.refreshes && s.phase == serving
		s.staleLenses = false
		s.mu.Unlock()

		now := sheet.fill()
		// Clearing comes first: an old URI and a new one may name the same buffer.
		for u := range sent {
			if now[u] == nil {
				_ = conn.Notify(ctx, "textDocument/publishDiagnostics", publishParams{u, []diagnostic{}})
			}
		}
		for _, u := range slices.Sorted(maps.Keys(now)) {
			if !reflect.DeepEqual(now[u], sent[u]) || sheet.reopened[u] {
				_ = conn.Notify(ctx, "textDocument/publishDiagnostics", publishParams{u, now[u]})
			}
		}
		if sent = now; refresh {
			_, _ = conn.DispatchCall(ctx, "workspace/codeLens/refresh", nil)
		}
		time.Sleep(publishEvery)
	}
}
