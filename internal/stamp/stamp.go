// Package stamp tells from a file's status whether it can have changed. It
// rests on the change time, which the kernel sets and no program can set back.
package stamp

import (
	"io/fs"
	"syscall"
	"time"
)

// Tick is longer than the lag of the coarse clock that stamps files.
const Tick = 20 * time.Millisecond

// Settle waits until a file that was saved by a given moment cannot look saved from now on.
func Settle(saved time.Time) { time.Sleep(time.Until(saved.Add(Tick + time.Millisecond))) }

// Stamp differs between two states of a file, provided that the first was
// settled when it was taken: see Before.
type Stamp struct {
	Size, Modified, Changed int64
	Device, Inode           uint64
}

// Of takes the stamp from the result of os.Stat or os.Lstat.
func Of(info fs.FileInfo) Stamp {
	status := info.Sys().(*syscall.Stat_t)
	return Stamp{
		Size: info.Size(), Modified: info.ModTime().UnixNano(), Changed: changed(status),
		Device: uint64(status.Dev), Inode: status.Ino, //nolint:unconvert // Dev's type varies by system.
	}
}

// Latest is the latest moment at which the file's last change can have
// happened. A file system that keeps whole seconds may round down by two.
func (s Stamp) Latest() time.Time {
	if s.Changed%int64(time.Second) == 0 {
		return time.Unix(0, s.Changed).Add(2 * time.Second)
	}
	return time.Unix(0, s.Changed).Add(Tick)
}

// Before reports whether the file's last change surely came before t, so that
// any change after t gives another stamp.
func (s Stamp) Before(t time.Time) bool { return s.Latest().Before(t) }
