package machine

import (
	"time"

	"github.com/assay-build/assay/internal/lock"
)

// sampleEvery is how often a watch looks at the disk. A look is one system call.
const sampleEvery = 20 * time.Millisecond

// Watch follows the scratch folder while a process runs, because a process that
// fails often removes what filled it. Call stop once, with what the process printed.
// It returns the limit that the process surely or probably met, or nil.
func Watch(scratch string) (stop func(output string) error) {
	least := diskOf(scratch).room
	sample := func() { least = min(least, diskOf(scratch).room) }
	stopSampling := lock.Every(sampleEvery, sample)
	return func(output string) error {
		stopSampling()
		sample()
		return met(output, scratch, least, descriptors())
	}
}

// met wants more than the words of an error, which a test can make up.
func met(output, scratch string, room, files uint64) error {
	if room < fullBelow || namesScratch(lineWith(output, noRoom), scratch) {
		return scratchFull(scratch)
	}
	if files < usualDescriptors && lineWith(output, noDescriptor) != "" {
		return tooFewDescriptors()
	}
	if namesScratch(lineWith(output, notAllowed), scratch) {
		return CanRun(scratch)
	}
	return nil
}
