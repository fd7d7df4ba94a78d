package machine

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/internal/lock"
)

const (
	// idleSample is how often the cores are looked at. The kernel counts their
	// time in ticks of a hundredth of a second.
	idleSample, tick = 50 * time.Millisecond, 10 * time.Millisecond
)

// WhenIdle calls a function whenever most of a core goes unused, as
// it does while tests sleep. It returns the function that ends it.
func WhenIdle(use func()) (stop func()) {
	before, ok := idleTime()
	if !ok {
		return func() {}
	}
	last := time.Now()
	return lock.Every(idleSample, func() {
		now := time.Now()
		idle, _ := idleTime()
		if idle-before >= now.Sub(last)*3/4 {
			use()
		}
		before, last = idle, now
	})
}

// idleTime sums that of all cores, on Linux. It reports false where this process
// may not use them all, as in a container with a quota.
func idleTime() (time.Duration, bool) {
	text, _ := os.ReadFile("/proc/stat")
	fields := strings.Fields(string(text[:min(len(text), 200)]))
	if len(fields) < 5 || strings.Count(string(text), "\ncpu") != runtime.GOMAXPROCS(0) {
		return 0, false
	}
	ticks, err := strconv.ParseInt(fields[4], 10, 64)
	return time.Duration(ticks) * tick, err == nil
}
