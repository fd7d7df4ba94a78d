package golang

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// A probe sets one byte of a shared array when its function is entered. It goes
// on the line of the opening brace, so no line moves. A generated test file
// maps the action's hits file in the array's place, and appends one byte to it.
// So the bytes past hitsSize count the processes that reported their hits.
const (
	hitsName = "hits"
	hitsSize = 1 << 18

	// These sort before the user's files. Every initialiser that calls a function
	// waits for the array, so it must be declared first or their order would change.
	probeFile  = "0-assay_probe.go"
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

	mapperText = `package %[1]s_test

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
	return int(hash.Sum32() % hitsSize)
}

func withProbes(file *source.File, first int, race bool) []byte {
	text := make([]byte, 0, len(file.Src)+50*len(file.Funcs))
	done := 0
	for i, fn := range file.Funcs {
		if fn.Brace == 0 {
			continue
		}
		text, done = append(text, file.Src[done:fn.Brace]...), fn.Brace
		if slot := (first + i) % hitsSize; race {
			text = fmt.Appendf(text, "_assayHit(%d);", slot)
		} else {
			// This form adds less to the cost of inlining.
			text = fmt.Appendf(text, "if _assayHits[%[1]d]==0{_assayHits[%[1]d]=1};", slot)
		}
	}
	return append(text, file.Src[done:]...)
}

// slot ties a place in the hits file to a function.
type slot struct {
	index int
	node  string
}

func (p *Package) readSlots() []slot {
	var slots []slot
	for _, i := range p.root.Linked {
		if u := &p.module.listing.Units[i]; p.module.probes(u) {
			files, _ := p.module.files(i) // The program reports an unreadable file.
			for j, file := range files {
				first := firstSlot(u.Path, u.GoFiles[j])
				for k, fn := range file.Funcs {
					slots = append(slots, slot{(first + k) % hitsSize, source.Body(u.Path, fn)})
				}
			}
		}
	}
	return slots
}

// entered names the functions that a hits file reports, and counts the
// processes that wrote to it.
func (p *Package) entered(hits []byte) (nodes []string, processes int) {
	if len(hits) < hitsSize {
		return nil, 0
	}
	for _, s := range p.slots() {
		if hits[s.index] != 0 {
			nodes = append(nodes, s.node)
		}
	}
	return nodes, len(hits) - hitsSize
}

// overlay is the set of files that the go command sees in place of the user's.
type overlay struct {
	dir     string
	Replace map[string]string
}

func (o *overlay) add(path string, text func() []byte) error {
	if _, ok := o.Replace[path]; ok {
		return nil
	}
	// The go command wants the base name kept, for cgo's sake.
	o.Replace[path] = filepath.Join(o.dir, strconv.Itoa(len(o.Replace))+"_"+filepath.Base(path))
	return os.WriteFile(o.Replace[path], text(), 0o600)
}

// writeOverlay returns the flag that names the overlay for some packages. With
// or without probes, it makes the go command rebuild C code whose headers or
// libraries changed.
func (m *goModule) writeOverlay(dir string, packages []*Package, probed bool) (flag string, err error) {
	o := &overlay{dir: dir, Replace: map[string]string{}}
	done := map[int]bool{}
	var units []int
	for _, p := range packages {
		for _, i := range p.root.Linked {
			if !done[i] {
				done[i], units = true, append(units, i)
			}
		}
		if base := &m.listing.Units[p.root.Base]; probed && len(p.root.TestFiles) > 0 && !m.embedded[p.Dir] {
			err := o.add(filepath.Join(p.Dir, mapperFile), func() []byte { return fmt.Appendf(nil, mapperText, base.Name, hitsSize, hitsName) })
			if err != nil {
				return "", err
			}
		}
	}
	if probed {
		m.parseAll(units)
	}
	for _, i := range units {
		if err := m.overlayUnit(o, i, probed && m.probes(&m.listing.Units[i])); err != nil {
			return "", err
		}
	}
	index, err := json.Marshal(o)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return "-overlay=" + path, os.WriteFile(path, index, 0o600)
}

func (m *goModule) overlayUnit(o *overlay, i int, probed bool) error {
	u, c := &m.listing.Units[i], m.contents[i]()
	if len(c.needs) > 0 && !m.embedded[u.Dir] {
		var parts []string
		for _, path := range c.needs {
			parts = append(parts, c.files[path].String())
		}
		err := o.add(filepath.Join(u.Dir, "0-assay_probe_needs.go"), func() []byte {
			return fmt.Appendf(nil, "package %s\n\n// %s\n", u.Name, cas.Join(parts...))
		})
		if err != nil {
			return err
		}
	}
	if !probed || len(u.GoFiles) == 0 {
		return nil
	}
	files, err := m.files(i)
	if err != nil {
		return err
	}
	for j, name := range u.GoFiles {
		err := o.add(filepath.Join(u.Dir, name), func() []byte { return withProbes(files[j], firstSlot(u.Path, name), m.options.race) })
		if err != nil {
			return err
		}
	}
	if u.external() {
		return nil // The mapper's file declares the array.
	}
	return o.add(filepath.Join(u.Dir, probeFile), func() []byte { return fmt.Appendf(nil, declarationText, u.Name, hitsSize) })
}

// CanProbe reports whether the package's binary can say which functions ran.
// The go command's own coverage counters ignore an overlay.
func (p *Package) CanProbe() bool {
	settings := p.module.env.Settings
	return !p.Options.Cover && settings["GOOS"] == "linux" && settings["GOARCH"] == settings["GOHOSTARCH"] &&
		p.env.release().known() && p.obstacle() == ""
}

// readObstacle says what in the source rules out probes, or is "".
func (p *Package) readObstacle() string {
	if p.module.embedded[p.Dir] {
		return "a //go:embed takes in the package's Go files, and would take in the generated one"
	}
	if err := p.syntaxError(); err != nil {
		return fmt.Sprintf("assay cannot parse %v", err)
	}
	for _, name := range p.module.linkerVariables() {
		// The compiler works out a simple call, and -X then replaces the result. With a
		// probe the call is left to run time, and replaces what -X set.
		if p.program().InitialisedByCall(name) {
			return "-X sets " + name + ", whose initialiser calls a function"
		}
	}
	return ""
}

// NoProbes has a notice if something in the source kept probes out of a binary.
func (p *Package) NoProbes(binary Binary) (notice event.Diagnostic, ok bool) {
	why := cmp.Or(binary.probeFailure, p.obstacle())
	notice = event.Warnf(event.NoFunctionKeys, "any edit to a linked package reruns every test, because %s", why).
		WithHelp(`a rule with keys = "package" accepts that`)
	return notice, why != "" && binary.Settled && !p.Options.Cover
}

// NeedsPlainBuild reports whether a test is seen to measure allocations, which
// probes can change.
func (p *Package) NeedsPlainBuild(test string) bool {
	return p.program().Foresee(test)&source.SeesAllocations != 0
}
