package lock

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestASilentHolderIsNotAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		unlock, err := Try(dir, Shared)
		if err != nil {
			t.Fatal(err)
		}
		defer unlock()
		if _, err := Brief(dir, Exclusive, time.Second); !errors.Is(err, ErrHeld) {
			t.Errorf("Brief: %v", err)
		}
		if _, err := Turn(t.Context(), dir, time.Second); !errors.Is(err, ErrHeld) {
			t.Errorf("Turn: %v", err)
		}
	})
}

func TestALivingHolderIsAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, start := t.TempDir(), time.Now()
		unlock, err := Turn(t.Context(), dir, time.Second)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(10*time.Second, unlock)
		second, err := Turn(t.Context(), dir, time.Second)
		if err != nil || time.Since(start) < 10*time.Second {
			t.Fatalf("after %s: %v", time.Since(start), err)
		}
		second()
	})
}
