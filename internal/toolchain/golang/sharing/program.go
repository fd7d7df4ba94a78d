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
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
)

// program is the go command's GOCACHEPROG. It only joins that to two pipes, so the connection
// to the cluster and its credentials stay in this process. One go command can start others,
// so each program makes its own pair, and writes their folder's name to a third.
const program = `/bin/sh -c 'exec 2>/dev/null; top=$ASSAY_GO_PIPES; own=$(mktemp -d "$top/XXXXXX") && ` +
	`mkfifo "$own/requests" "$own/responses" && echo "${own##*/}" >"$top/new" || exit; cat "$own/responses" & exec cat >"$own/requests"'`

// canServe is false where the user has a GOCACHEPROG, or the machine lacks a part of ours.
func (c *Catalog) canServe() bool {
	return c != nil && os.Getenv("GOCACHEPROG") == "" && filepath.IsAbs(c.goCache) &&
		!slices.ContainsFunc([]string{"/bin/sh", "cat", "mkfifo", "mktemp"}, func(tool string) bool {
			_, err := exec.LookPath(tool)
			return err != nil
		})
}

// Capture is gocmd.Capture for a go command that builds. dir is a folder for its pipes.
func (c *Catalog) Capture(ctx context.Context, cmd *exec.Cmd, dir string) (out []byte, problems string, err error) {
	if !c.canServe() {
		return gocmd.Capture(cmd)
	}
	var serving sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		serving.Wait()
		c.Flush()
	}()
	if dir, err = os.MkdirTemp(dir, "pipes"); err != nil || syscall.Mkfifo(filepath.Join(dir, "new"), 0o600) != nil {
		return gocmd.Capture(cmd)
	}
	if arrivals, err := openPipe(ctx, filepath.Join(dir, "new")); err == nil {
		cmd.Env = append(cmd.Env, "GOCACHEPROG="+program, "ASSAY_GO_PIPES="+dir)
		serving.Go(func() {
			for names := bufio.NewScanner(arrivals); names.Scan(); {
				own := filepath.Join(dir, names.Text())
				serving.Go(func() {
					if c.servePipes(ctx, own) != nil {
						_ = cmd.Cancel() // It would wait for ever.
					}
				})
			}
		})
	}
	return gocmd.Capture(cmd)
}

// servePipes closes them when it is done, which the go command waits for.
func (c *Catalog) servePipes(ctx context.Context, dir string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	requests, err := openPipe(ctx, filepath.Join(dir, "requests"))
	if err != nil {
		return err
	}
	responses, err := openPipe(ctx, filepath.Join(dir, "responses"))
	if err == nil {
		c.serve(ctx, requests, responses)
	}
	return err
}

// openPipe opens both ends, so that it waits for no other process. They close when ctx ends.
func openPipe(ctx context.Context, path string) (*os.File, error) {
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = pipe.Close() })
	return pipe, pipe.SetDeadline(time.Time{}) // It fails on a system where closing would not end a read.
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
