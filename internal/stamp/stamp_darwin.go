package stamp

import "syscall"

func changed(status *syscall.Stat_t) int64 { return status.Ctimespec.Nano() }
