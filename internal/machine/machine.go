// Package machine tells a limit of the machine from a fault of the code under
// test. The limits are a full disk, a scratch folder that cannot run programs,
// and too few file descriptors.
package machine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/lock"
)

const (
	// fullBelow is the room below which a write of any use fails.
	fullBelow = 1 << 20
	// tightBelow is about what building a few test binaries takes.
	tightBelow = 128 << 20
	// fewFiles is the number of free inodes that counts as none.
	fewFiles = 8
	// usualDescriptors is the lowest limit on open files that programs expect.
	usualDescriptors = 1024
)

// disk is the state of the file system that holds a folder.
type disk struct {
	room   uint64
	noExec bool
}

// diskOf gives ample room for a file system that does not tell.
func diskOf(dir string) disk {
	var fs syscall.Statfs_t
	d := disk{room: tightBelow}
	if syscall.Statfs(dir, &fs) != nil {
		return d
	}
	if d.noExec = fs.Flags&noExecFlag != 0; fs.Files > 0 && fs.Ffree < fewFiles {
		d.room = 0
	} else if fs.Blocks > 0 && os.Geteuid() == 0 {
		d.room = fs.Bfree * uint64(fs.Bsize) // Root may use the reserve.
	} else if fs.Blocks > 0 {
		d.room = fs.Bavail * uint64(fs.Bsize)
	}
	return d
}

// descriptors returns the limit on open files. Go has raised it as far as it may.
func descriptors() uint64 {
	limit := syscall.Rlimit{Cur: usualDescriptors}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // Then it is taken to be the usual.
	return limit.Cur
}

// ScratchPrefix begins the name of each folder that assay makes in the scratch folder.
const ScratchPrefix = "assay-"

// Scratch returns the scratch folder, with its links resolved if it exists.
func Scratch() string {
	dir, _ := filepath.Abs(cmp.Or(os.Getenv(scratchVariable()), os.TempDir())) // It fails only without a current folder.
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return target
	}
	return dir
}

// scratchVariable honours GOTMPDIR, which users set where /tmp cannot run programs.
func scratchVariable() string {
	if os.Getenv("GOTMPDIR") != "" {
		return "GOTMPDIR"
	}
	return "TMPDIR"
}

func scratchFull(dir string) event.Diagnostic {
	return event.Errorf(event.MachineLimit, "no space is left in the scratch folder %s", dir).
		WithHelp("free some room there, or set " + scratchVariable() + " to a folder on a larger disk")
}

const storeHelp = "free some room there, as `assay cache clean` does, or set ASSAY_CACHE_DIR to a folder on a larger disk"

func tooFewDescriptors() event.Diagnostic {
	return event.Errorf(event.MachineLimit, "too many open files: a process may have %d file descriptors here", descriptors()).
		WithHelp("raise the limit with `ulimit -n`, or run fewer tests at once with --jobs")
}

// CanRun returns an error if the programs in a scratch folder cannot be started.
func CanRun(scratch string) error {
	if !diskOf(scratch).noExec {
		return nil
	}
	return event.Errorf(event.MachineLimit, "no program can run in the scratch folder %s, which is mounted noexec", scratch).
		WithHelp("set " + scratchVariable() + " to a folder that allows programs")
}

// Checks says, for `assay doctor`, how near the machine is to each limit.
func Checks(scratch, store string) []event.Check {
	files := event.Check{Name: "files", Severity: event.Info, Message: fmt.Sprintf("a process may have %d open", descriptors())}
	if descriptors() < usualDescriptors {
		files.Severity, files.Message, files.Help = event.Warning, fmt.Sprintf("a process may have only %d file descriptors", descriptors()), tooFewDescriptors().Help
	}
	folder := checkRoom("scratch", scratch, scratchFull(scratch).Help)
	if d, ok := errors.AsType[event.Diagnostic](CanRun(scratch)); ok {
		folder = d.Check("scratch")
	} else if diskOf(scratch).room < fullBelow {
		folder.Severity = event.Error
	}
	return []event.Check{folder, checkRoom("disk", store, storeHelp), files}
}

func checkRoom(name, dir, help string) event.Check {
	room := diskOf(dir).room
	if room < tightBelow {
		return event.Check{Name: name, Severity: event.Warning, Message: fmt.Sprintf("%s is full or nearly so, with %d KiB of space left", dir, room>>10), Help: help}
	}
	return event.Check{Name: name, Severity: event.Info, Message: dir + " has room"}
}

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
