package direct

import (
	"encoding/binary"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
)

// The gate is the generated package that starts first in a shared binary. It imports nothing,
// and its path sorts before any other. It learns which member is wanted, and marks as done the
// initialisers of every package that the member's own binary would not link. The linker
// takes the first ready package by name, so the others keep their order.
//
// The first argument names the member, and the gate removes it. It then leaves the number in the
// limit on file locks, which Linux has ignored since 2.4 and which every descendant inherits.
// So a child knows its member with no environment, under another name, and as a copy.
const (
	gatePath   = "+assay/gate"
	memberFlag = "-assay.member="

	// GateFailure is what a shared binary prints when it cannot start as one member.
	GateFailure = "assay: this test binary holds several packages, and cannot tell which is wanted"
)

// prlimitCalls holds the number of that system call on each architecture that the gate knows.
var prlimitCalls = map[string]int{"amd64": 302, "arm64": 261}

func memberArg(n int) string { return memberFlag + strconv.Itoa(n) }

const gateCode = `package gate

import "unsafe"

//go:linkname args runtime.argslice
var args []string

//go:linkname modinfo runtime.modinfo
var modinfo string

//go:linkname call syscall.RawSyscall6
func call(trap, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2, errno uintptr)

const rlimitLocks, done = 10, 2

var (
	Member uint64
	limit  [2]uint64
)

//go:norace
func init() {
	_, _, errno := call(prlimit, 0, rlimitLocks, 0, uintptr(unsafe.Pointer(&limit)), 0, 0)
	Member = limit[0] - tag
	if len(args) > 1 && len(args[1]) > len(flag) && args[1][:len(flag)] == flag {
		Member = 0
		for _, digit := range args[1][len(flag):] {
			Member = 10*Member + uint64(digit-'0')
		}
		args[1] = args[0]
		args, limit[0] = args[1:], tag+Member
		_, _, errno = call(prlimit, 0, rlimitLocks, uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
	}
	if errno != 0 || Member >= uint64(len(masks)) {
		panic(failure)
	}
	modinfo = infos[Member]
	for i, task := range tasks {
		if task[0] != 0 {
			panic(failure)
		} else if masks[Member][i] == '0' {
			task[0] = done
		}
	}
}
`

// gateText returns the gate of a binary that links all.
func (s *session) gateText(members []*member, all imports) []byte {
	var text, tasks strings.Builder
	masks := make([][]byte, len(members))
	text.WriteString(gateCode)
	for n, path := range slices.Sorted(maps.Keys(all)) {
		links := func(m *member) bool { return m.outsiders[path] || m.compiled[path] != nil }
		if !slices.ContainsFunc(members, func(m *member) bool { return !links(m) }) {
			continue
		}
		// An inittask begins with its state. A package with nothing to start gets this variable instead.
		fmt.Fprintf(&text, "//go:linkname task%d %s..inittask\nvar task%[1]d [2]uint32\n", n, listing.SymbolPrefix(path))
		fmt.Fprintf(&tasks, "&task%d, ", n)
		for i, m := range members {
			masks[i] = append(masks[i], map[bool]byte{false: '0', true: '1'}[links(m)])
		}
	}
	var maskList, infoList strings.Builder
	for i, m := range members {
		fmt.Fprintf(&maskList, "%q,\n", masks[i])
		fmt.Fprintf(&infoList, "%q,\n", s.buildInfo(m.Package))
	}
	// The tag tells this binary's limit from one that another has left.
	sum := cas.Join(infoList.String())
	tag := 1<<62 | uint64(binary.BigEndian.Uint32(sum[:]))<<16
	return fmt.Appendf([]byte(text.String()), "const prlimit, tag, flag, failure = %d, %d, %q, %q\nvar tasks = []*[2]uint32{%s}\nvar masks = []string{\n%s}\nvar infos = []string{\n%s}\n",
		prlimitCalls[runtime.GOARCH], tag, memberFlag, GateFailure, &tasks, &maskList, &infoList)
}
