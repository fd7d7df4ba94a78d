package lock

import (
	"errors"
	"path/filepath"
	"testing"
	"time"
)

func TestTurnAtGivesUpOnASilentHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "turn")
	release, err := TurnAt(t.Context(), path, 0)
	if err != nil {
		t.Fatal(err)
	}
	release()
	unlock, err := Try(path, Exclusive)
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	if _, err := TurnAt(t.Context(), path, 20*time.Millisecond); !errors.Is(err, ErrHeld) {
		t.Errorf("got %v", err)
	}
	if _, err := TurnAt(t.Context(), filepath.Join(path, "cannot be made"), 0); err != nil {
		t.Errorf("without a file: %v", err)
	}
}
