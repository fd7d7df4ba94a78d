package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// observer hears each filtered system call of a tree before it happens, records
// it, and lets it go on.
type observer struct {
	host     *host
	job      *job
	layout   *layout
	listener int

	record  *record
	folders folders
	network *network
	execs   int
	// programs and stoodIn are as in an Outcome.
	programs []string
	stoodIn  bool
	// unobserved is the first reason why the record may be incomplete.
	unobserved string
	left       leftovers
	turns      []Outcome

	current call
	buffer  [unix.PathMax]byte
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id            uint64
	thread, flags uint32
	number, arch  uint32
	_             uint64
	args          [6]uint64
}

type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// call is one system call, while its thread waits.
type call struct {
	*observer
	notification
	// refusal, if set, is returned to the thread in place of making the call.
	refusal unix.Errno
}

func newObserver(h *host, j *job, l *layout, listener int) *observer {
	// Since Linux 6.6 the two sides can take turns on one processor, which is
	// several times faster than waking another.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return &observer{
		host: h, job: j, layout: l, listener: listener, programs: []string{j.Args[0]},
		record: newRecord(j, l), folders: newFolders(l), network: newNetwork(j),
	}
}

func (o *observer) control(request uintptr, argument unsafe.Pointer) unix.Errno {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(o.listener), request, uintptr(argument)); errno != unix.EINTR {
			return errno
		}
	}
}

// answer handles one waiting call. ENOENT means that a signal took the thread
// out of the call, which then did not happen.
func (o *observer) answer() error {
	c := &o.current
	*c = call{observer: o}
	if errno := o.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c.notification)); errno == unix.ENOENT {
		return nil
	} else if errno != 0 {
		return fmt.Errorf("cannot receive a system call: %w", errno)
	}
	switch {
	case c.arch != nativeArch:
		c.giveUp("it ran a program for another architecture")
	case int32(c.number) < 0:
		// A tracer cancelled the call.
	case c.number > lastKnownCall:
		c.giveUp("it made the unknown system call " + strconv.Itoa(int(c.number)))
	default:
		o.record.user = c.program()
		handlers()[c.number](c)
	}
	reply := response{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if c.refusal != 0 {
		reply = response{id: c.id, errno: -int32(c.refusal)}
	}
	if errno := o.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)); errno != 0 && errno != unix.ENOENT {
		return fmt.Errorf("cannot let a system call go on: %w", errno)
	}
	return nil
}

func (o *observer) describe(outcome *Outcome) {
	outcome.Accesses, outcome.Hidden = o.record.accesses(), o.record.hidden
	outcome.Dials, outcome.Listened = o.network.dials, o.network.listened
	outcome.Spawned, outcome.Programs, outcome.StoodIn = o.execs > 1, o.programs, o.stoodIn
	outcome.Unobserved, outcome.Turns = o.unobserved, o.turns
	if o.record.overflowed && o.unobserved == "" {
		outcome.Unobserved = fmt.Sprintf("it used more than %d paths", pathLimit)
	}
}

// endTurn keeps what has been seen so far apart from what follows.
func (o *observer) endTurn() {
	var turn Outcome
	o.describe(&turn)
	turn.Turns = nil
	o.turns, o.unobserved = append(o.turns, turn), turn.Unobserved
	o.record, o.network.dials, o.network.listened = newRecord(o.job, o.layout), nil, false
	o.execs, o.stoodIn = 1, false
	clear(o.folders.known)
}

// program returns the calling program's bit for Access.By.
func (c *call) program() uint64 {
	const anyOther = 63
	if c.execs < 2 {
		return 1
	}
	path, err := c.linkText("/proc/self/exe")
	i := slices.Index(c.programs, path)
	if i < 0 && (err != nil || len(c.programs) == anyOther) {
		i = anyOther
	} else if i < 0 {
		i, c.programs = len(c.programs), append(c.programs, path)
	}
	return 1 << i
}

// giveUp says that the record cannot vouch for this call, unless the thread was
// killed meanwhile and will never make it.
func (c *call) giveUp(why string) {
	if c.unobserved == "" && c.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)) != unix.ENOENT {
		c.unobserved = why
	}
}

// int returns an argument that the kernel takes as a C int.
func (c *call) int(i int) int { return int(int32(c.args[i])) }

// inProc names an entry of the calling thread's folder in the machine's /proc.
func (c *call) inProc(entry string) string { return strconv.Itoa(int(c.thread)) + "/" + entry }

// read fills buffer from the thread's memory, which stays valid until the next
// read. A bad address needs no record: the kernel will refuse it as well.
func (c *call) read(address uint64, size int) (data []byte, ok bool) {
	if address == 0 || size <= 0 {
		return nil, false
	}
	// The top byte of a pointer can be a tag.
	address &= 1<<56 - 1
	local := unix.Iovec{Base: &c.buffer[0]}
	local.SetLen(size)
	n, err := unix.ProcessVMReadv(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	if err != nil && (!errors.Is(err, unix.EFAULT) || c.mapped(address)) {
		c.giveUp(fmt.Sprintf("the memory of one of its processes could not be read (%v)", err))
	}
	return c.buffer[:size], err == nil && n == size
}

// mapped says whether the kernel may be able to read an address that another
// process cannot, as with a device's memory or a write-only page.
func (c *call) mapped(address uint64) bool {
	for line := range bytes.Lines([]byte(c.host.readProc(c.inProc("maps")))) {
		var start, end uint64
		var access string
		if _, err := fmt.Sscanf(string(line), "%x-%x %s", &start, &end, &access); err == nil && start <= address && address < end {
			return access[:3] != "---"
		}
	}
	return false
}

// text reads a string in pieces that never cross a page, since the page after
// its end may not exist. The first piece is enough for most paths.
func (c *call) text(address uint64) (text string, ok bool) {
	const piece, page = 256, 4096
	for limit := piece; len(text) < unix.PathMax; limit = page {
		data, ok := c.read(address, min(limit, page-int(address%page)))
		if !ok {
			return "", false
		}
		if end := bytes.IndexByte(data, 0); end >= 0 {
			return text + string(data[:end]), true
		}
		text += string(data)
		address += uint64(len(data))
	}
	return "", false
}
