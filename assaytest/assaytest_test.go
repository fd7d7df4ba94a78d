package assaytest

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
)

// These tests are of plain `go test`. Those under assay are in internal/e2e/testdata/outside.
func plain(t *testing.T) {
	address, testID, clockStart = "", "", ""
	t.Setenv("ASSAY_NOW", "")
}

// spy notes how a test would have ended.
type spy struct {
	testing.TB
	said string
}

func (s *spy) Error(args ...any) { s.said += "error: " + fmt.Sprint(args...) }

func (s *spy) Fatalf(format string, args ...any) {
	s.said += "fatal: " + fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func (s *spy) Skipf(format string, args ...any) {
	s.said += "skip: " + fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func said(t *testing.T, test func(testing.TB)) string {
	s, done := &spy{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(s)
	}()
	<-done
	return s.said
}

func TestWhatNeedsAssay(t *testing.T) {
	for name, use := range map[string]func(testing.TB){
		"fake":  func(t testing.TB) { Fake(t, "payments") },
		"mail":  func(t testing.TB) { Mail(t) },
		"crash": func(t testing.TB) { CrashAtEachStep(t, nil, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			plain(t)
			if got := said(t, use); !strings.HasPrefix(got, "skip: ") || !strings.Contains(got, "`assay test`") {
				t.Errorf("under go test: %q", got)
			}
			testID = ".:TestX"
			if got := said(t, use); !strings.HasPrefix(got, "fatal: ") || !strings.Contains(got, "sandbox = false") {
				t.Errorf("outside the sandbox: %q", got)
			}
		})
	}
}

func TestClock(t *testing.T) {
	plain(t)
	start := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	want := func(t *testing.T, later time.Duration) {
		t.Helper()
		if got := Clock(t).Now(); !got.Equal(start.Add(later)) {
			t.Errorf("it is %v, want %v", got, start.Add(later))
		}
	}
	for range 2 {
		t.Run("a subtest has its own", func(t *testing.T) {
			Clock(t).Advance(time.Hour)
			want(t, time.Hour)
		})
	}
	want(t, 0)
	t.Run("unless its parent has one", func(t *testing.T) { Clock(t).Advance(time.Minute) })
	want(t, time.Minute)
	if got := said(t, func(t testing.TB) { Clock(t).Advance(-time.Second) }); !strings.HasPrefix(got, "error: the clock cannot move backwards") {
		t.Errorf("a move backwards: %q", got)
	}
	want(t, time.Minute)
}

func TestClockStart(t *testing.T) {
	plain(t)
	t.Setenv("ASSAY_NOW", "yesterday")
	if got := said(t, func(t testing.TB) { Clock(t) }); !strings.HasPrefix(got, "fatal: assaytest: ASSAY_NOW") {
		t.Errorf("a malformed time: %q", got)
	}
	t.Setenv("ASSAY_NOW", "2024-02-29T12:00:00+01:00")
	if got := Clock(t).Now().Format(time.RFC3339); got != "2024-02-29T12:00:00+01:00" {
		t.Errorf("it starts at %s", got)
	}
}
