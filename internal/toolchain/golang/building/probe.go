package building

import (
	"cmp"
	"fmt"
	"hash/fnv"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// A probe sets one byte of a shared array when its function is entered. It goes
// on the line of the opening brace, so no line moves. A generated test file
// maps the action's hits file in the array's place, and appends one byte to it.
// So the bytes past HitsSize count the processes that reported their hits.
const (
	HitsName = "hits"
	HitsSize = 1 << 18

	// These sort before the user's files. Every initialiser that calls a function
	// waits for the array, so it must be declared first or their order would change.
	ProbeFile  = "0-assay_probe.go"
	mapperFile = "0-assay_probe_test.go"
)

// Generated code keeps to the syntax of Go 1.0, since it takes its module's
// language version. The race detector must not see the stores: an atomic one
// would order goroutines and hide real races.
const (
	declarationText = `package %s

import _ "unsafe"

//go:linkname _assayHits assay.hits
var _assayHits *[%d]uint8
` + hitText

	hitText = `
//go:norace
func _assayHit(slot uint32) {
	if _assayHits[slot] == 0 {
		_assayHits[slot] = 1
	}
}
`

	mapperText = `package %[1]s

import (
	_assaySyscall "syscall"
	_assayUnsafe "unsafe"
)

var _assayEarly [%[2]d]uint8

//go:linkname _assayHits assay.hits
var _assayHits = &_assayEarly

var _ = _assayMap()

//go:norace
func _assayMap() uint8 {
	var path [4096]uint8
	n, _ := _assaySyscall.Readlink("/proc/self/exe", path[:])
	for n > 0 && path[n-1] != '/' {
		n--
	}
	if n <= 0 {
		return 0
	}
	fd, _ := _assaySyscall.Open(string(path[:n])+%[3]q, _assaySyscall.O_RDWR|_assaySyscall.O_APPEND|_assaySyscall.O_CLOEXEC, 0)
	if fd < 0 {
		return 0
	}
	mapped, _ := _assaySyscall.Mmap(fd, 0, %[2]d, _assaySyscall.PROT_READ|_assaySyscall.PROT_WRITE, _assaySyscall.MAP_SHARED)
	for range mapped {
		_assayHits = (*[%[2]d]uint8)(_assayUnsafe.Pointer(&mapped[0]))
		for slot := range _assayEarly {
			if _assayEarly[slot] != 0 {
				_assayHits[slot] = 1
			}
		}
		_assaySyscall.Write(fd, path[:1])
		break
	}
	_assaySyscall.Close(fd)
	return 0
}
` + hitText
)

// firstSlot is the slot of a file's first function. The others follow, so that
// a test touches few pages. Two functions that share a slot only widen a key.
func firstSlot(importPath, file string) int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(importPath + " " + file)) // It cannot fail.
	return int(hash.Sum32() % HitsSize)
}

// WithProbes returns the text of a unit's file with a probe in each function.
func WithProbes(u *listing.Unit, name string, file *source.File, race bool) []byte {
	first, text := firstSlot(u.Path, name), make([]byte, 0, len(file.Src)+50*len(file.Funcs))
	done := 0
	for i, fn := range file.Funcs {
		if fn.Brace == 0 {
			continue
		}
		text, done = append(text, file.Src[done:fn.Brace]...), fn.Brace
		if slot := (first + i) % HitsSize; race {
			text = fmt.Appendf(text, "_assayHit(%d);", slot)
		} else {
			// This form adds less to the cost of inlining.
			text = fmt.Appendf(text, "if _assayHits[%[1]d]==0{_assayHits[%[1]d]=1};", slot)
		}
	}
	return append(text, file.Src[done:]...)
}

// Declaration returns the text of the ProbeFile of a package with probes.
func Declaration(name string) []byte { return fmt.Appendf(nil, declarationText, name, HitsSize) }

// Mapper returns the file that maps the hits file. A binary with probes has just one.
func Mapper(name string) []byte { return fmt.Appendf(nil, mapperText, name, HitsSize, HitsName) }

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
					slots = append(slots, slot{(first + k) % HitsSize, source.Body(u.Path, fn)})
				}
			}
		}
	}
	return slots
}

// Entered names the functions that a hits file reports, and counts the
// processes that wrote to it.
func (slots Slots) Entered(hits []byte) (nodes []string, processes int) {
	if len(hits) < HitsSize {
		return nil, 0
	}
	for _, s := range slots {
		if hits[s.index] != 0 {
			nodes = append(nodes, s.node)
		}
	}
	return nodes, len(hits) - HitsSize
}

// NoProbes has a notice if something in the source kept probes out of a package's binary.
func (b Binary) NoProbes(p *listing.Package) (notice event.Diagnostic, ok bool) {
	why := cmp.Or(b.probeFailure, p.Obstacle())
	notice = event.Warnf(event.NoFunctionKeys, "any edit to a linked package reruns every test, because %s", why).
		WithHelp(`a rule with keys = "package" accepts that`)
	return notice, why != "" && b.Settled && !p.Options.Cover
}
