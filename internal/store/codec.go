package store

import "encoding/binary"

// Encoder appends the fields of a record. Records are read by the thousand on
// every run and hold file names that need not be UTF-8, which rules out gob
// and JSON.
type Encoder []byte

// Int appends a varint.
func (e *Encoder) Int(n int64) { *e = binary.AppendVarint(*e, n) }

// Bool appends 0 or 1.
func (e *Encoder) Bool(b bool) {
	if b {
		e.Int(1)
	} else {
		e.Int(0)
	}
}

// Bytes appends a length and the bytes.
func (e *Encoder) Bytes(b []byte) {
	e.Int(int64(len(b)))
	*e = append(*e, b...)
}

// Text appends a length and the string.
func (e *Encoder) Text(s string) { e.Bytes([]byte(s)) }

// Digest appends 32 bytes.
func (e *Encoder) Digest(d [32]byte) { *e = append(*e, d[:]...) }

// Decoder reads what an Encoder wrote. Past the end of its input it returns
// zero values, and OK turns false.
type Decoder struct {
	rest   []byte
	failed bool
}

// NewDecoder reads from data, which the slices that it returns share.
func NewDecoder(data []byte) *Decoder { return &Decoder{rest: data} }

// More reports whether input is left.
func (d *Decoder) More() bool { return len(d.rest) > 0 }

// OK reports whether every read so far was whole.
func (d *Decoder) OK() bool { return !d.failed }

func (d *Decoder) take(n int64) []byte {
	if n < 0 || n > int64(len(d.rest)) {
		d.rest, d.failed = nil, true
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

// Int reads a varint.
func (d *Decoder) Int() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		size = -1
	}
	d.take(int64(size))
	return n
}

// Bool reads 0 or 1.
func (d *Decoder) Bool() bool { return d.Int() != 0 }

// Bytes reads a length and the bytes.
func (d *Decoder) Bytes() []byte { return d.take(d.Int()) }

// Text reads a length and the string.
func (d *Decoder) Text() string { return string(d.Bytes()) }

// Digest reads 32 bytes.
func (d *Decoder) Digest() (digest [32]byte) {
	copy(digest[:], d.take(int64(len(digest))))
	return digest
}
