package cluster

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/remote"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/servers"
	"github.com/assay-build/assay/sandbox"
)

// Both ends of a batch are the same program, so its form needs no version.

// batchRequest asks a worker to run processes. With none, it asks what the worker is.
type batchRequest struct {
	// Root is the client's workspace.
	Root      string
	Processes []batchProcess
	Postgres  config.Postgres
	// Migration is nil unless the worker is to run the migrate command.
	Migration *Migration
	// Cache is the folder that the worker keeps between batches, or "".
	Cache string
	// Remember lets the worker keep its answer there, and give one that it has kept.
	Remember bool
}

type batchProcess struct {
	servers.Process
	// Program is an index into the job's programs.
	Program int
}

// Machine is what a key takes from the machine that runs a test.
type Machine struct {
	Level  sandbox.Level
	AsRoot bool
}

type batchAnswer struct {
	Machine Machine
	// Weakness says why the level is not the highest.
	Weakness string
	// Postgres says that it has the programs. Only an empty batch asks.
	Postgres bool
	// Root is where the worker had the workspace.
	Root     string
	Outcomes []batchOutcome
	// Schema is what the database's template was made from.
	Schema []sandbox.Access
	// Migrated is the run of the migrate command that made it, or nil.
	Migrated *sandbox.Outcome
	// Digests covers the accesses of every outcome, Schema and Migrated.
	Digests map[string]cas.Digest
	// Reused says that a worker gave it to an earlier batch.
	Reused bool
}

type batchOutcome struct {
	// Problem, if not empty, says why the process has no verdict.
	Problem string
	Outcome executor.Outcome
	Files   map[string]sparseFile
	Used    servers.Used
}

func encodeBatch[T batchRequest | batchAnswer](value *T) ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(value)
	return data.Bytes(), err
}

func decodeBatch[T batchRequest | batchAnswer](data []byte) (*T, error) {
	value := new(T)
	return value, gob.NewDecoder(bytes.NewReader(data)).Decode(value)
}

// jsonMark starts a request in JSON. No gob starts with it.
const jsonMark = "\x00"

// encode uses JSON for a repeatable job, because gob can give equal values other bytes. It
// reports whether the job still is one: JSON cannot hold text that is not UTF-8.
func (b *batchRequest) encode(repeatable bool) (data []byte, _ bool, err error) {
	if repeatable {
		if data, err := json.Marshal(b); err == nil && !bytes.Contains(data, []byte(`\ufffd`)) {
			return append([]byte(jsonMark), data...), true, nil
		}
	}
	data, err = encodeBatch(b)
	return data, false, err
}

func decodeRequest(data []byte) (*batchRequest, error) {
	if text, ok := bytes.CutPrefix(data, []byte(jsonMark)); ok {
		request := &batchRequest{}
		return request, json.Unmarshal(text, request)
	}
	return decodeBatch[batchRequest](data)
}

// sparseFile leaves out blocks of zeros, which is what a probe's hits mostly are.
type sparseFile struct {
	Size    int
	Offsets []int
	Blocks  []byte
}

const sparseBlock = 64

func newSparseFile(data []byte) sparseFile {
	var zeros [sparseBlock]byte
	f, offset := sparseFile{Size: len(data)}, 0
	for block := range slices.Chunk(data, sparseBlock) {
		if !bytes.Equal(block, zeros[:]) {
			f.Offsets, f.Blocks = append(f.Offsets, offset), append(f.Blocks, block...)
		}
		offset += sparseBlock
	}
	return f
}

func (f sparseFile) bytes() []byte {
	data := make([]byte, f.Size)
	for i, offset := range f.Offsets {
		copy(data[offset:], f.Blocks[i*sparseBlock:min((i+1)*sparseBlock, len(f.Blocks))])
	}
	return data
}

// accesses lists what the process and its services did with files.
func (o *batchOutcome) accesses() []sandbox.Access {
	accesses := slices.Clip(o.Outcome.Accesses)
	for _, s := range o.Used.Services {
		accesses = append(accesses, s.Outcome.Accesses...)
	}
	return accesses
}

// send runs one batch on a worker, unless it is repeatable and a worker has run it before.
func (c *Cluster) send(ctx context.Context, job remote.Job, request *batchRequest) (_ *batchAnswer, err error) {
	var (
		data   []byte
		reused bool
	)
	request.Remember = c.remembers && job.Repeatable
	if job.Request, job.Repeatable, err = request.encode(job.Repeatable); err == nil && job.Repeatable {
		data, reused, err = c.client.Recall(ctx, job)
	}
	if job.Repeatable = job.Repeatable && !c.settings.ReadOnly; err == nil && !reused {
		data, err = c.client.Run(ctx, job)
	}
	if err != nil {
		return nil, err
	}
	answer, err := decodeBatch[batchAnswer](data)
	if answer.Reused = answer.Reused || reused; err != nil || len(answer.Outcomes) != len(request.Processes) {
		return nil, fmt.Errorf("%s: a worker's answer cannot be read", c.client.Address())
	}
	return answer, nil
}

// greet asks what a worker is.
func (c *Cluster) greet(ctx context.Context, timeout time.Duration) (*batchAnswer, error) {
	return c.send(ctx, remote.Job{Root: c.workspace.Root, Timeout: timeout}, &batchRequest{})
}
