package server

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

// clockName is the file in a server's home from which libfaketime takes the time.
const clockName = "clock"

// FindFaketime returns the path of libfaketime.
func FindFaketime() (string, error) {
	processor := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	for _, dir := range []string{"/usr/lib/" + processor + "-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib"} {
		for _, name := range []string{"faketime/libfaketime.so.1", "libfaketime.so.1"} {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return filepath.Join(dir, name), nil
			}
		}
	}
	return "", errors.New("the database's now() cannot follow the clock without libfaketime: install the package libfaketime, as with `sudo apt-get install libfaketime`")
}

// clockEnvironment has a server read the time from its home on every call, if the machine is to do that.
func (m *Machine) clockEnvironment(home string) ([]string, error) {
	if m.Faketime == "" {
		return nil, nil
	}
	return []string{
		"LD_PRELOAD=" + m.Faketime, "FAKETIME_TIMESTAMP_FILE=" + filepath.Join(home, clockName),
		"FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", "NO_FAKE_STAT=1",
	}, writeClock(home, time.Time{})
}

// SetClock stops the clock of a server on an overlay, or releases it for the zero time.
func (s *Server) SetClock(now time.Time) error { return writeClock(s.home, now) }

func writeClock(home string, now time.Time) error {
	text, path := "+0", filepath.Join(home, clockName)
	if !now.IsZero() {
		// The library reads the fraction as a float, and PostgreSQL then rounds down to a microsecond.
		text = now.UTC().Format("2006-01-02 15:04:05.000000") + "5"
	}
	if err := os.WriteFile(path+".new", []byte(text+"\n"), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
