package shelf

import (
	"crypto/rand"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/internal/store"
)

// packLimit is the size from which a pack takes no more runs. It bounds what a
// lookup downloads for the sake of other tests.
const packLimit = 512 << 10

// packer writes runs that share their source into one blob. An input is spelled
// out where it first occurs, and is a number after that.
type packer struct {
	data    store.Encoder
	numbers map[actions.Input]int64
}

// newPacker makes the pack unlike any other. A server that holds a damaged copy
// of a blob would never ask for it again.
func newPacker() *packer {
	p := &packer{numbers: map[actions.Input]int64{}}
	p.data.Text(rand.Text())
	return p
}

func (p *packer) add(run actions.Run) {
	p.data.Digest(run.Key)
	p.data.Digest(run.Trace.Snapshot)
	p.addInputs(run.Trace.Code)
	p.addInputs(run.Trace.Paths)
	p.data.Bytes(run.Result.Report)
	p.data.Int(int64(len(run.Result.Files)))
	for _, file := range run.Result.Files {
		p.data.Text(file.Name)
		p.data.Bytes(file.Data)
	}
}

func (p *packer) addInputs(inputs []actions.Input) {
	p.data.Int(int64(len(inputs)))
	for _, input := range inputs {
		number, known := p.numbers[input]
		if p.data.Int(number); !known {
			p.numbers[input] = int64(len(p.numbers)) + 1
			p.data.Text(input.Name)
			p.data.Digest(input.Digest)
		}
	}
}

// pack is a decoded blob. Its traces stay numbers until they are asked for.
type pack struct {
	inputs []actions.Input
	runs   map[actions.Key]packed
}

type packed struct {
	snapshot    [32]byte
	code, paths []int32
	result      actions.Result
}

// unpack returns an empty pack for data that is not one.
func unpack(data []byte) *pack {
	p, d := &pack{runs: map[actions.Key]packed{}}, store.NewDecoder(data)
	for d.Text(); d.More(); {
		key, run := actions.Key(d.Digest()), packed{snapshot: d.Digest()}
		for _, list := range []*[]int32{&run.code, &run.paths} {
			for n := d.Int(); n > 0 && d.OK(); n-- {
				number := d.Int()
				if number == 0 {
					p.inputs = append(p.inputs, actions.Input{Name: d.Text(), Digest: d.Digest()})
					number = int64(len(p.inputs))
				}
				if number < 0 || number > int64(len(p.inputs)) {
					return &pack{}
				}
				*list = append(*list, int32(number-1))
			}
		}
		run.result.Report = d.Bytes()
		for n := d.Int(); n > 0 && d.OK(); n-- {
			run.result.Files = append(run.result.Files, actions.File{Name: d.Text(), Data: d.Bytes()})
		}
		p.runs[key] = run
	}
	if !d.OK() {
		return &pack{}
	}
	return p
}

func (p *pack) run(key actions.Key) (actions.Run, bool) {
	run, ok := p.runs[key]
	spell := func(numbers []int32) []actions.Input {
		inputs := make([]actions.Input, len(numbers))
		for i, number := range numbers {
			inputs[i] = p.inputs[number]
		}
		return inputs
	}
	return actions.Run{Key: key, Trace: &actions.Trace{Code: spell(run.code), Snapshot: run.snapshot, Paths: spell(run.paths)}, Result: run.result}, ok
}
