package sandbox

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// pipeLimit is the most that a pipe holds, at Linux's default maximum.
const pipeLimit = 1 << 20

// output copies what a command writes to a pipe into Command.Output.
type output struct {
	reader, writer *os.File
	to             io.Writer
	copied         chan struct{}
}

func startOutput(to io.Writer) (*output, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("cannot make the command's output pipe: %w", err)
	}
	if to == nil {
		to = io.Discard
	}
	o := &output{reader, writer, to, make(chan struct{})}
	go o.copy()
	return o, nil
}

// copy keeps reading after Output fails, so that the command never blocks.
func (o *output) copy() {
	defer close(o.copied)
	buffer := make([]byte, 16<<10)
	for {
		n, err := o.reader.Read(buffer)
		if n > 0 {
			_, _ = o.to.Write(buffer[:n])
		}
		if err != nil {
			o.drain(buffer)
			return
		}
	}
}

// drain copies what the pipe holds now.
func (o *output) drain(buffer []byte) {
	raw, err := o.reader.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for total := 0; total < pipeLimit; {
			n, _ := syscall.Read(int(fd), buffer)
			if n <= 0 {
				return
			}
			_, _ = o.to.Write(buffer[:n])
			total += n
		}
	})
}

// finish delivers all that was written so far. It does not wait for the end of
// the stream, which a process that escaped could put off for ever.
func (o *output) finish() {
	_ = o.writer.Close()
	_ = o.reader.SetReadDeadline(time.Unix(1, 0))
	<-o.copied
	_ = o.reader.Close()
}
