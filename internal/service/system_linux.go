package service

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// socketIn names the socket through an open folder: an address holds only 108 bytes.
func socketIn(folder *os.File) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketName)
}

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
