package actions

import (
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

// entry is one stored trace with its result.
type entry struct {
	snapshot    cas.Digest
	code, paths excerpt
	result      Result
	// encoded identifies the entry among those of its key.
	encoded []byte
}

func (n entry) encode() []byte {
	var e store.Encoder
	e.Digest(n.snapshot)
	for _, x := range []excerpt{n.code, n.paths} {
		e.Digest(x.table)
		e.Bytes(x.rows)
	}
	encodeResult(&e, n.result)
	return e
}

// decodeEntries reads the record of one key, newest entry first.
func decodeEntries(record []byte) []entry {
	var entries []entry
	for list := store.NewDecoder(record); list.More(); {
		encoded := list.Bytes()
		d := store.NewDecoder(encoded)
		n := entry{
			encoded: encoded, snapshot: d.Digest(),
			code: excerpt{d.Digest(), d.Bytes()}, paths: excerpt{d.Digest(), d.Bytes()},
			result: decodeResult(d),
		}
		if !d.OK() {
			return nil
		}
		entries = append(entries, n)
	}
	return entries
}

func encodeResult(e *store.Encoder, r Result) {
	e.Bool(r.Failed)
	e.Bytes(r.Report)
	e.Int(int64(len(r.Files)))
	for _, file := range r.Files {
		e.Text(file.Name)
		e.Bool(file.blob != cas.Digest{})
		if file.blob != (cas.Digest{}) {
			e.Digest(file.blob)
		} else {
			e.Bytes(file.Data)
		}
	}
}

func decodeResult(d *store.Decoder) Result {
	r := Result{Failed: d.Bool(), Report: d.Bytes()}
	for n := d.Int(); n > 0 && d.OK(); n-- {
		file := File{Name: d.Text()}
		if d.Bool() {
			file.blob = d.Digest()
		} else {
			file.Data = d.Bytes()
		}
		r.Files = append(r.Files, file)
	}
	return r
}
