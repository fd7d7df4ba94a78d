package pipeline

import (
	"bytes"
	"encoding/gob"
	"slices"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/executor/postgres"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/service"
	"github.com/assay-build/assay/sandbox"
)

// Both ends of a batch are the same program, so its form needs no version.

// batchRequest asks a worker to run processes. With none, it asks what the worker is.
type batchRequest struct {
	// Root is the client's workspace.
	Root      string
	Processes []batchProcess
	Postgres  config.Postgres
	// Cache is the folder that the worker keeps between batches, or "".
	Cache string
}

type batchProcess struct {
	Action executor.Action
	// Program is an index into the job's programs, if the action has one.
	Program  int
	Database bool
	Services map[string]batchService
}

type batchService struct {
	Port    int
	Command sandbox.Command
}

// workerHost is what a key takes from a worker.
type workerHost struct {
	Level sandbox.Level
	Root  bool
}

type batchAnswer struct {
	Machine workerHost
	// Weakness says why the level is not the highest.
	Weakness string
	// Postgres says that it has the programs. Only an empty batch asks.
	Postgres bool
	// Root is where the worker had the workspace.
	Root     string
	Outcomes []batchOutcome
	// Schema is what the database's template was made from.
	Schema []sandbox.Access
	// Digests gives the worker's view of every path in an access, by the name that
	// it would have in a trace.
	Digests map[string]cas.Digest
}

type batchOutcome struct {
	// Problem, if not empty, says why the process has no verdict.
	Problem  string
	Outcome  executor.Outcome
	Files    map[string]sparseFile
	Database postgres.Result
	Served   map[string]service.Result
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

func (o *batchOutcome) files() map[string][]byte {
	files := map[string][]byte{}
	for name, file := range o.Files {
		files[name] = file.bytes()
	}
	return files
}

// accesses lists what the process and its services did with files.
func (o *batchOutcome) accesses() []sandbox.Access {
	accesses := slices.Clip(o.Outcome.Accesses)
	for _, s := range o.Served {
		accesses = append(accesses, s.Outcome.Accesses...)
	}
	return accesses
}
