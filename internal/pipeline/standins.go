package pipeline

import (
	"regexp"
	"slices"
	"sync"

	"github.com/assay-build/assay/internal/event"
)

var (
	// unknownName matches what Go, the C library and common tools say of a user, group or host that they cannot find.
	unknownName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(unknown|invalid|no such) (user|group|host)|(user|group) \S+ does not exist|lookup \S+ on |not resolve|name resolution|not known|/etc/(passwd|group|hosts|resolv)`)
	})
	// aboutNames is wider, as a test words its own reason to skip.
	aboutNames = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)user|group|account|host|lookup|resolv|dns|\b[ug]id\b`)
	})
)

// missedMachine reports whether a test may have failed or skipped for want of a user or
// a host that this machine has, and the sandbox's stand-ins lack.
func (a *attempt) missedMachine() bool {
	for i, report := range a.reports {
		if a.processes[0].StoodIn && !whollyPassed(report.Verdict) && (unknownName().MatchString(a.outputs[i]) || skippedForName(report.Verdict)) {
			return true
		}
	}
	return false
}

func skippedForName(v event.Verdict) bool {
	return v.Status == event.Skipped && (v.SkipReason == "" || aboutNames().MatchString(v.SkipReason)) || slices.ContainsFunc(v.Subtests, skippedForName)
}
