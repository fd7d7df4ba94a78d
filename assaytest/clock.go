package assaytest

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// ManualClock stands still until its test moves it. It is safe for concurrent use.
type ManualClock struct {
	t   testing.TB
	now *instant
}

type instant struct {
	sync.Mutex
	time.Time
}

// clocks holds an *instant for each running test that has one, by name.
var clocks sync.Map

// Clock returns the test's clock, which starts at ASSAY_NOW or else at 2000-01-01 UTC.
// A subtest shares its parent's, if that has one. Fakes and mail follow it.
func Clock(t testing.TB) *ManualClock {
	t.Helper()
	for name := t.Name(); name != ""; name = name[:max(strings.LastIndexByte(name, '/'), 0)] {
		if now, ok := clocks.Load(name); ok {
			return &ManualClock{t, now.(*instant)}
		}
	}
	start, err := time.Parse(time.RFC3339Nano, cmp.Or(os.Getenv("ASSAY_NOW"), clockStart, "2000-01-01T00:00:00Z"))
	if err != nil {
		t.Fatalf("assaytest: ASSAY_NOW is not a time such as 2024-02-29T12:00:00Z: %v", err)
	}
	now, known := clocks.LoadOrStore(t.Name(), &instant{Time: start})
	if !known {
		t.Cleanup(func() { clocks.Delete(t.Name()) })
	}
	if !known && address != "" {
		must(t, order{Op: "clock", Time: start})
		t.Cleanup(func() { should(t, order{Op: "end clock"}) })
	}
	return &ManualClock{t, now.(*instant)}
}

// Now returns the clock's time.
func (c *ManualClock) Now() time.Time {
	c.now.Lock()
	defer c.now.Unlock()
	return c.now.Time
}

// Advance moves the clock forwards. A negative duration fails the test, and moves nothing.
func (c *ManualClock) Advance(d time.Duration) {
	c.t.Helper()
	c.now.Lock()
	defer c.now.Unlock()
	o := order{Op: "clock", Time: c.now.Add(d)}
	if d < 0 {
		o = order{Op: "backward", Text: fmt.Sprintf("the clock cannot move backwards: Advance(%v) at %s", d, c.now.Format(time.RFC3339Nano))}
		c.t.Error(o.Text)
	} else {
		c.now.Time = o.Time
	}
	if address != "" {
		should(c.t, o)
	}
}
