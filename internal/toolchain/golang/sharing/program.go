package sharing

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
)

// program is the go command's GOCACHEPROG. It only joins that to two pipes, so
// the connection to the cluster and its credentials stay in this process.
const program = `/bin/sh -c 'exec 2>/dev/null; cat "$ASSAY_GO_RESPONSES" & exec cat >"$ASSAY_GO_REQUESTS"'`

// Capture is gocmd.Capture for a go command that builds. dir is a folder for its pipes.
// A GOCACHEPROG of the user's own is left alone.
func (c *Catalog) Capture(ctx context.Context, cmd *exec.Cmd, dir string) (out []byte, problems string, err error) {
	if _, lacking := exec.LookPath("cat"); c == nil || lacking != nil || os.Getenv("GOCACHEPROG") != "" || !filepath.IsAbs(c.goCache) {
		return gocmd.Capture(cmd)
	}
	if dir, err = os.MkdirTemp(dir, "cache"); err != nil {
		return gocmd.Capture(cmd)
	}
	requests, noRequests := openPipe(filepath.Join(dir, "requests"))
	responses, noResponses := openPipe(filepath.Join(dir, "responses"))
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	defer func() {
		cancel()
		_, _ = requests.Close(), responses.Close()
		serving.Wait()
		c.Flush()
	}()
	// A system that cannot interrupt a read of such a pipe says so here.
	if noRequests == nil && noResponses == nil && requests.SetDeadline(time.Time{}) == nil {
		cmd.Env = append(cmd.Env, "GOCACHEPROG="+program, "ASSAY_GO_REQUESTS="+requests.Name(), "ASSAY_GO_RESPONSES="+responses.Name())
		serving.Go(func() {
			c.serve(ctx, requests, responses)
			_ = responses.Close() // The go command waits for that.
		})
	}
	return gocmd.Capture(cmd)
}

// openPipe opens both ends, so that it does not wait for a go command that never starts the program.
func openPipe(path string) (*os.File, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// The protocol is that of cmd/go/internal/cacheprog.
type (
	request struct {
		ID, BodySize int64
		Command      string
		ActionID     []byte
	}
	response struct {
		ID, Size      int64
		Err, DiskPath string   `json:",omitempty"`
		KnownCommands []string `json:",omitempty"`
		Miss          bool     `json:",omitempty"`
		OutputID      []byte   `json:",omitempty"`
	}
)

// serve returns once it has answered "close", or cannot read a request.
func (c *Catalog) serve(ctx context.Context, requests io.Reader, responses io.Writer) {
	var (
		writing  sync.Mutex
		underWay sync.WaitGroup
	)
	defer underWay.Wait()
	in, out := bufio.NewReaderSize(requests, 1<<16), json.NewEncoder(responses)
	send := func(r response) {
		writing.Lock()
		defer writing.Unlock()
		_ = out.Encode(r) // It fails only once the go command has ended.
	}
	send(response{KnownCommands: []string{"get", "put", "close"}})
	for {
		r, body, err := readRequest(in)
		if err != nil {
			return
		} else if r.Command == "close" {
			underWay.Wait()
			send(response{ID: r.ID})
			return
		}
		underWay.Go(func() { send(c.answer(ctx, r, body)) })
	}
}

// readRequest decodes a body by itself, which is several times faster than as JSON.
func readRequest(in *bufio.Reader) (r request, body []byte, err error) {
	next := func() (line []byte, err error) {
		for len(line) == 0 && err == nil {
			line, err = in.ReadBytes('\n')
			line = bytes.TrimSpace(line)
		}
		return line, err
	}
	line, err := next()
	if err = errors.Join(err, json.Unmarshal(line, &r)); err != nil || r.BodySize == 0 {
		return r, nil, err
	}
	if line, err = next(); err == nil {
		body, err = base64.StdEncoding.AppendDecode(nil, bytes.Trim(line, `"`))
	}
	return r, body, err
}

func (c *Catalog) answer(ctx context.Context, r request, body []byte) response {
	switch {
	case len(r.ActionID) != sha256.Size || int64(len(body)) != r.BodySize:
		return response{ID: r.ID, Err: "assay cannot read the request"}
	case r.Command == "put":
		made, err := c.put(r.ActionID, body)
		if err != nil {
			return response{ID: r.ID, Err: err.Error()}
		}
		return response{ID: r.ID, DiskPath: made.path}
	}
	found, ok := c.get(ctx, r.ActionID)
	return response{ID: r.ID, Miss: !ok, DiskPath: found.path, OutputID: found.output, Size: found.size}
}
