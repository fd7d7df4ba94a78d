package probe

import (
	"bytes"
	"time"

	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// Each process of a binary maps the action's hits file in the place of its own array,
// and appends one byte to it. So the bytes past HitsSize count the processes that reported.
const (
	HitsName = "hits"
	HitsSize = untimedSlot + 1

	// Functions come first. Each modification time that was asked for sets one of the next slots.
	functionSlots = 1 << 18
	timeSlots     = 65521 // a prime, as many times are whole seconds
	// lostSlot says that the log lacks something, and untimedSlot that the times do.
	lostSlot    = functionSlots + timeSlots
	untimedSlot = lostSlot + 1
)

// Hits is the content of a hits file.
type Hits []byte

// Processes counts those that reported.
func (h Hits) Processes() int { return max(len(h)-HitsSize, 0) }

// Times returns the modification times that the processes asked package os for. It
// reports false if they are not known.
func (h Hits) Times() (Times, bool) {
	if h.Processes() == 0 || h[untimedSlot] != 0 {
		return nil, false
	}
	return Times(h[functionSlots:lostSlot]), true
}

// Times is a set of modification times. It can hold a few that were never added.
type Times []byte

// Empty reports whether it has none.
func (t Times) Empty() bool { return bytes.IndexByte(t, 1) < 0 }

// Has reports whether it may have one that was asked for in some way.
func (t Times) Has(modified time.Time, how Asking) bool {
	return t[uint64(modified.UnixNano()+int64(how))%timeSlots] != 0
}

// Asking is a way to get a time from a FileInfo. Sys gives it with the rest of the kernel's status.
type Asking int64

// The ways. The caller of Sys is either in the module under test or not.
const (
	ModTime Asking = iota
	SysInModule
	SysElsewhere
)

// slot ties a place in the hits file to a function.
type slot struct {
	index int
	node  string
}

// Slots reads the hits files of one test binary.
type Slots []slot

// SlotsOf returns those of a package.
func SlotsOf(p *listing.Package) Slots {
	var slots Slots
	for _, i := range p.Root.Linked {
		if u := &p.Module.Listing.Units[i]; p.Module.Probes(u) {
			files, _ := p.Module.Files(i) // The program reports an unreadable file.
			for j, file := range files {
				first := firstSlot(u.Path, u.GoFiles[j])
				for k, fn := range file.Funcs {
					slots = append(slots, slot{(first + k) % functionSlots, source.Body(u.Path, fn)})
				}
			}
		}
	}
	return slots
}

// Entered names the functions that a hits file reports.
func (slots Slots) Entered(hits Hits) (nodes []string) {
	if len(hits) < HitsSize {
		return nil
	}
	for _, s := range slots {
		if hits[s.index] != 0 {
			nodes = append(nodes, s.node)
		}
	}
	return nodes
}
