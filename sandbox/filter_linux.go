package sandbox

import (
	"sync"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's struct seccomp_data, on a little-endian machine.
const (
	offsetNumber       = 0
	offsetArch         = 4
	offsetFifthArgLow  = 16 + 4*8
	offsetFifthArgHigh = offsetFifthArgLow + 4
)

// filter is the seccomp program. It sends the observer the calls that it has a
// handler for, and those it cannot know: other ABIs' and newer kernels'.
var filter = sync.OnceValue(func() *unix.SockFprog {
	program := []unix.SockFilter{
		load(offsetArch), jump(unix.BPF_JEQ, nativeArch, 1, 0), verdict(true),
		load(offsetNumber),
		// A sendto without an address is plain traffic on a connection.
		jump(unix.BPF_JEQ, unix.SYS_SENDTO, 0, 6),
		load(offsetFifthArgLow), jump(unix.BPF_JEQ, 0, 0, 3),
		load(offsetFifthArgHigh), jump(unix.BPF_JEQ, 0, 0, 1),
		verdict(false), verdict(true),
	}
	var spans []span
	for number := range uint32(lastKnownCall + 2) {
		notify := number > lastKnownCall || handlers()[number] != nil
		if len(spans) == 0 || spans[len(spans)-1].notify != notify {
			spans = append(spans, span{number, notify})
		}
	}
	program = append(program, search(spans)...)
	return &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
})

// span is the call numbers from first up to the next span's first.
type span struct {
	first  uint32
	notify bool
}

// search is a binary search, because the kernel runs the filter once for every
// call number when it is installed.
func search(spans []span) []unix.SockFilter {
	if len(spans) == 1 {
		return []unix.SockFilter{verdict(spans[0].notify)}
	}
	middle := len(spans) / 2
	below, above := search(spans[:middle]), search(spans[middle:])
	program := []unix.SockFilter{jump(unix.BPF_JGE, spans[middle].first, uint8(len(below)), 0)}
	return append(append(program, below...), above...)
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse}
}

func verdict(notify bool) unix.SockFilter {
	if notify {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF}
	}
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
}
