// Package lock lets processes take turns, and never waits for ever. A holder can
// be suspended, as by ctrl-z. So one that holds a lock for long gives signs of
// life, and those who wait give up when the signs stop.
package lock

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"
)

// Mode says whether others may hold a lock too.
type Mode int

// The modes.
const (
	Shared    Mode = syscall.LOCK_SH
	Exclusive Mode = syscall.LOCK_EX
)

// pulse is how often a holder gives a sign of life.
const pulse = 250 * time.Millisecond

// ErrHeld says that a lock was not to be had.
var ErrHeld = errors.New("another process holds the lock, and may be suspended")

// Try locks a file or a folder, if it can at once.
func Try(path string, mode Mode) (unlock func(), err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), int(mode)|syscall.LOCK_NB); err != nil {
		if _ = file.Close(); errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrHeld
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return func() {
		// A child between fork and exec shares the lock, so closing is not enough.
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		_ = file.Close()
	}, nil
}

// Brief takes a lock that is held only for moments. It waits no longer than patience.
func Brief(path string, mode Mode, patience time.Duration) (unlock func(), err error) {
	err = Await(context.Background(), time.Millisecond, patience, func() (string, error) {
		unlock, err = Try(path, mode)
		return "", err
	})
	return unlock, err
}

// Turn takes an exclusive lock that may be held for long. It waits until the holder
// has given no sign of life for as long as patience. The sign is the path's time.
func Turn(ctx context.Context, path string, patience time.Duration) (func(), error) {
	var unlock func()
	err := Await(ctx, 10*time.Millisecond, patience, func() (sign string, err error) {
		if info, err := os.Stat(path); err == nil {
			sign = info.ModTime().String()
		}
		unlock, err = Try(path, Exclusive)
		return sign, err
	})
	if err != nil {
		return nil, err
	}
	stop := Pulse(func() { _ = os.Chtimes(path, time.Time{}, time.Now()) }) // Without it, others give up early.
	return func() { stop(); unlock() }, nil
}

// TurnAt is Turn on a file that it makes if need be. Where no lock can be kept,
// as on a full disk, there is nobody to wait for, and the turn is had at once.
func TurnAt(ctx context.Context, path string, patience time.Duration) (func(), error) {
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600); err == nil {
		_ = file.Close()
	}
	release, err := Turn(ctx, path, patience)
	if err != nil && !errors.Is(err, ErrHeld) && ctx.Err() == nil {
		return func() {}, nil
	}
	return release, err
}

// Await calls try, with a pause between calls, for as long as it fails with ErrHeld.
// It gives up once try has returned the same sign of life for as long as patience.
func Await(ctx context.Context, pause, patience time.Duration, try func() (sign string, err error)) error {
	last := ""
	// Pauses are summed, since a clock would count the time that this process was suspended.
	for waited := time.Duration(0); ; waited += pause {
		sign, err := try()
		if sign != last {
			last, waited = sign, 0
		}
		if !errors.Is(err, ErrHeld) || waited >= patience {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// Pulse calls sign a few times a second, until stop is called.
func Pulse(sign func()) (stop func()) { return Every(pulse, sign) }

// Every calls do after each pause. No call is under way once stop has returned.
func Every(pause time.Duration, do func()) (stop func()) {
	var pulsing sync.WaitGroup
	stopped := make(chan struct{})
	pulsing.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(pause):
				do()
			}
		}
	})
	return sync.OnceFunc(func() { close(stopped); pulsing.Wait() })
}
