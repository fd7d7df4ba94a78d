package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// helperName is the whole command line of a helper.
const helperName = "assay-sandbox-helper"

// helper is the caller's handle on a copy of itself that runs jobs. The copy
// ends its job and exits when the handle's sockets close, so it needs no
// warning of the caller's death.
type helper struct {
	process *os.Process
	stream  *os.File
	notes   int
	jobs    *gob.Encoder
	reports *gob.Decoder
	// shared are its last job's Shared folders.
	shared []string
}

func startHelper(u users) (*helper, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = null.Close() }()
	stream, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	farStream := os.NewFile(uintptr(stream[1]), "stream")
	defer func() { _ = farStream.Close() }()
	notes, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(err, unix.Close(stream[0]))
	}
	farNotes := os.NewFile(uintptr(notes[1]), "notes")
	defer func() { _ = farNotes.Close() }()

	process, err := os.StartProcess("/proc/self/exe", []string{helperName}, &os.ProcAttr{
		// In a -race build, a helper that went on after a race would fail no test.
		Dir: "/", Env: []string{"GOMAXPROCS=2", "GORACE=halt_on_error=1"}, Sys: u.attributes(),
		Files: []*os.File{null, null, os.Stderr, streamDescriptor: farStream, notesDescriptor: farNotes},
	})
	if err != nil {
		return nil, errors.Join(err, unix.Close(stream[0]), unix.Close(notes[0]))
	}
	near := os.NewFile(uintptr(stream[0]), "stream")
	return &helper{process: process, stream: near, notes: notes[0], jobs: gob.NewEncoder(near), reports: gob.NewDecoder(near)}, nil
}

func (h *helper) begin(j *job, output *os.File) error {
	h.shared = slices.Clone(j.Shared)
	var others []*os.File
	if j.Attended {
		others = make([]*os.File, 2)
		others[0], output, others[1] = j.Streams()
	}
	// Fd also makes the pipe blocking, as programs expect of their output.
	if err := sendNote(h.notes, noteStart, int(output.Fd())); err != nil {
		return err
	}
	for _, file := range others {
		if err := sendNote(h.notes, noteStream, int(file.Fd())); err != nil {
			return err
		}
	}
	return h.jobs.Encode(j)
}

// await serves the job's endpoints until its report comes.
func (h *helper) await(ctx context.Context, endpoints []Endpoint) (r report, err error) {
	// A cancellation must be on its way before the helper gets another job.
	sent := make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		n := noteCancel
		if signal := stopSignal(ctx); signal != 0 {
			n = noteStop - note(signal)
		}
		_ = sendNote(h.notes, n, noDescriptor)
		close(sent)
	})
	defer func() {
		if !spare() {
			<-sent
		}
	}()
	for {
		n, connection, err := receiveNote(h.notes)
		if err != nil {
			return r, err
		}
		if n == noteDone {
			err = h.reports.Decode(&r)
			return r, err
		}
		if err := serve(endpoints[n], connection); err != nil {
			return r, err
		}
	}
}

func serve(e Endpoint, descriptor int) error {
	file := os.NewFile(uintptr(descriptor), "endpoint")
	defer func() { _ = file.Close() }()
	connection, err := net.FileConn(file)
	if err != nil {
		return fmt.Errorf("cannot take a connection to an endpoint: %w", err)
	}
	begun := make(chan struct{})
	go func() {
		close(begun)
		e.Serve(connection)
	}()
	<-begun
	return nil
}

// stop returns once the helper and all that it started are gone.
func (h *helper) stop() error {
	// Shutting down works even while a concurrent fork holds a copy.
	_ = unix.Shutdown(h.notes, unix.SHUT_RDWR)
	err := errors.Join(unix.Close(h.notes), h.stream.Close())
	state, waitErr := h.process.Wait()
	if waitErr == nil && !state.Success() {
		waitErr = errors.New(state.String())
	}
	return errors.Join(err, waitErr)
}
