package sandbox

import (
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// A caller and a helper share two sockets. The stream carries one job and then
// one report, in gob, which keeps paths that are not UTF-8. The other carries
// notes, which can hold a descriptor and arrive while a job runs.
const (
	streamDescriptor = 3
	notesDescriptor  = 4
)

// job is a Command, and what the caller knows besides. It has no Output, and
// gob leaves the endpoints' functions behind.
type job struct {
	Command
	ReachableSockets          []string
	ReachableAddresses        []netip.AddrPort
	Isolated, InUserNamespace bool
	Scratch, Home             string
	// Attended says that the command has Streams.
	Attended bool

	// streams are the helper's descriptors for its standard input, output and error.
	streams [3]int
}

// report is a helper's answer to a job.
type report struct {
	Outcome   Outcome
	Cancelled bool
	Failure   *failure
}

// failure is an error that keeps its number on the way to the caller.
type failure struct {
	Message string
	Errno   syscall.Errno
	// AtExec says that the sandbox was whole, and the program itself was refused.
	AtExec bool
}

func (f *failure) Error() string { return f.Message }

func (f *failure) Unwrap() error { return f.Errno }

func asFailure(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return &failure{Message: err.Error(), Errno: errno}
}

// A note that is not negative is the index of an endpoint, and comes with a
// connection to it.
type note int32

const (
	noteStart  note = -1 - iota // to the helper, with the output pipe: a job follows
	noteCancel                  // to the helper
	noteDone                    // to the caller: a report follows
	noteStream                  // to the helper, with an attended job's standard input or error
	noteStop                    // to the helper, less the number of a signal
)

const noDescriptor = -1

func sendNote(socket int, n note, descriptor int) error {
	var rights []byte
	if descriptor != noDescriptor {
		rights = unix.UnixRights(descriptor)
	}
	body := binary.NativeEndian.AppendUint32(nil, uint32(n))
	for {
		if err := unix.Sendmsg(socket, body, rights, nil, unix.MSG_NOSIGNAL); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// receiveNote blocks, and returns io.EOF once the other side is gone.
func receiveNote(socket int) (n note, descriptor int, err error) {
	body, rights := make([]byte, 4), make([]byte, unix.CmsgSpace(4))
	for {
		size, rightsSize, flags, _, err := unix.Recvmsg(socket, body, rights, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return 0, noDescriptor, err
		case size == 0:
			return 0, noDescriptor, io.EOF
		case flags&unix.MSG_CTRUNC != 0:
			return 0, noDescriptor, unix.EMFILE
		}
		descriptor = noDescriptor
		if rightsSize > 0 {
			descriptor = int(binary.NativeEndian.Uint32(rights[unix.CmsgLen(0):]))
		}
		return note(binary.NativeEndian.Uint32(body)), descriptor, nil
	}
}

// descriptors are closed together.
type descriptors []int

func (d *descriptors) keep(fd int, err error) (int, error) {
	if err == nil {
		*d = append(*d, fd)
	}
	return fd, err
}

func (d *descriptors) close() {
	for _, fd := range *d {
		_ = unix.Close(fd)
	}
	*d = nil
}
