package rpc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/executor/remote/internal/wire"
)

const (
	// messageLimit bounds what one answer can make assay allocate.
	messageLimit = 64 << 20
	prefixSize   = 5
)

// Receiver takes each message of an answer. Its error ends the call.
type Receiver func(wire.Message) error

// Call sends one message and returns the one that answers it. In this package
// an error is an *Error, the cause of the context's end, or a callback's own.
func (c *Conn) Call(ctx context.Context, method string, request wire.Message) (answer wire.Message, err error) {
	answered := false
	err = c.Download(ctx, method, request, func(m wire.Message) error {
		answer, answered = m, true
		return nil
	})
	if err == nil && !answered {
		err = &Error{Code: Internal, Message: "the answer is missing"}
	}
	return answer, err
}

// Download sends one message and receives many.
func (c *Conn) Download(ctx context.Context, method string, request wire.Message, receive Receiver) error {
	return c.exchange(ctx, method, bytes.NewReader(frame(request)), true, receive)
}

// Watch is Download for a server that may be silent for any length of time.
func (c *Conn) Watch(ctx context.Context, method string, request wire.Message, receive Receiver) error {
	return c.exchange(ctx, method, bytes.NewReader(frame(request)), false, receive)
}

// Upload sends the messages that produce gives, and returns the answer. The
// server may answer early: then send fails, which is no error of the call's.
func (c *Conn) Upload(ctx context.Context, method string, produce func(send Receiver) error) (answer wire.Message, err error) {
	reader, writer := io.Pipe()
	produced := make(chan error, 1)
	go func() {
		err := produce(func(m wire.Message) error {
			_, err := writer.Write(frame(m))
			return err
		})
		_ = writer.CloseWithError(err) // It cannot fail.
		produced <- err
	}()
	err = c.exchange(ctx, method, reader, true, func(m wire.Message) error {
		answer = m
		return nil
	})
	_ = reader.Close()
	if own := <-produced; own != nil && !errors.Is(own, io.ErrClosedPipe) {
		return nil, own
	}
	return answer, err
}

func frame(m wire.Message) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 1, prefixSize+len(m)), uint32(len(m))), m...)
}

// progress tells of each read, so that a long transfer is not taken for silence.
type progress struct {
	io.Reader
	made func()
}

func (p progress) Read(buffer []byte) (int, error) {
	defer p.made()
	return p.Reader.Read(buffer)
}

// Close lets the transport end a read that waits on a pipe.
func (p progress) Close() error {
	if closer, ok := p.Reader.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

func (c *Conn) exchange(ctx context.Context, method string, body io.Reader, impatient bool, receive Receiver) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	made := func() {}
	if impatient {
		timer := time.AfterFunc(c.patience, func() {
			cancel(&Error{Code: DeadlineExceeded, Message: fmt.Sprintf("no answer for %s", c.patience)})
		})
		defer timer.Stop()
		made = func() { timer.Reset(c.patience) }
	}
	lost := func(err error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return &Error{Code: Unavailable, Message: c.Printable(err.Error())}
	}

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+method, progress{body, made})
	if err != nil {
		return lost(err)
	}
	request.Header = c.header.Clone()
	if deadline, ok := ctx.Deadline(); ok {
		// Rounding up lets this side's clock, which knows the cause, run out first.
		request.Header.Set("Grpc-Timeout", strconv.Itoa(int(max(time.Until(deadline), 0).Seconds())+2)+"S")
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return lost(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.Header.Get("Grpc-Status") != "" {
		return c.trailer(response.Header)
	}
	if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), "application/grpc") {
		return notGRPC(response.StatusCode)
	}
	for stream := (progress{response.Body, made}); ; {
		message, err := readMessage(stream)
		if errors.Is(err, io.EOF) {
			return c.trailer(response.Trailer)
		} else if err != nil {
			return lost(err)
		}
		if err := receive(message); err != nil {
			return err
		}
	}
}

// readMessage returns io.EOF only between messages.
func readMessage(stream io.Reader) (wire.Message, error) {
	var prefix [prefixSize]byte
	if _, err := io.ReadFull(stream, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[1:])
	if prefix[0] != 0 || size > messageLimit {
		return nil, errors.New("a message is too large, or compressed unasked")
	}
	message := make(wire.Message, size)
	if _, err := io.ReadFull(stream, message); err != nil {
		return nil, fmt.Errorf("a message is cut short: %s", err.Error())
	}
	if !message.Valid() {
		return nil, errors.New("a message is malformed")
	}
	return message, nil
}
