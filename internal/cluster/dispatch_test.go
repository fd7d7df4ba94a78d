package cluster

import (
	"bytes"
	"slices"
	"testing"
	"time"
)

func TestBatchesAreBalancedByDuration(t *testing.T) {
	loads := func(jobs int, costs ...time.Duration) (loads []time.Duration) {
		shipments := make([]Shipment, len(costs))
		for i, cost := range costs {
			shipments[i].Cost = cost
		}
		for _, batch := range balance(shipments, jobs) {
			var load time.Duration
			for _, e := range batch {
				load += e.Cost
			}
			loads = append(loads, load)
		}
		return loads
	}
	const s, ms = time.Second, time.Millisecond
	many := append(slices.Repeat([]time.Duration{ms}, 2*batchSize-1), time.Minute)
	for name, c := range map[string]struct{ got, want []time.Duration }{
		"little work is one batch":    {loads(8, ms, ms, ms), []time.Duration{3 * ms}},
		"a slow test stands alone":    {loads(2, 3*s, 2*s, 9*s, 4*s), []time.Duration{9 * s, 9 * s}},
		"no batch is empty":           {loads(8, time.Hour, ms), []time.Duration{time.Hour, ms}},
		"no batch is beyond its size": {loads(1, many...), []time.Duration{time.Minute + (batchSize-1)*ms, batchSize * ms}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}

func FuzzSparseFile(f *testing.F) {
	f.Add([]byte{})
	f.Add(slices.Concat(make([]byte, 200), []byte{1}, make([]byte, 200), []byte{2}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got := newSparseFile(data).bytes(); !bytes.Equal(got, data) {
			t.Errorf("%x came back as %x", data, got)
		}
	})
}
