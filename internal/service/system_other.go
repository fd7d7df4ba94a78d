//go:build !linux

package service

import (
	"os"
	"path/filepath"
)

func socketIn(folder *os.File) string { return filepath.Join(folder.Name(), socketName) }

// adoptOrphans does nothing here, so only the first process's status counts.
func adoptOrphans() error { return nil }
