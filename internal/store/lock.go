package store

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// lockWait bounds the wait for a process that was suspended mid-transaction.
const lockWait = 10 * time.Second

// lock queues transactions on the folder itself. bbolt's own lock would do
// that too, but it retries only every 50 ms.
func lock(dir string, exclusive bool) (unlock func(), err error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	how := syscall.LOCK_SH
	if exclusive {
		how = syscall.LOCK_EX
	}
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
		if err == nil {
			return func() {
				// A child between fork and exec shares the lock, so closing is not enough.
				_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
				_ = file.Close()
			}, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || time.Since(start) > lockWait {
			_ = file.Close()
			return nil, fmt.Errorf("cannot lock %s: %w", dir, err)
		}
	}
}

func isErrno(err error) bool {
	var errno syscall.Errno
	return errors.As(err, &errno)
}
