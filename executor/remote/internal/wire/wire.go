// Package wire writes and reads protocol buffers by field number. Generated
// code would register its types at every start of assay, remote or not.
package wire

import (
	"encoding/binary"
	"iter"
)

// The wire types. Groups are not part of proto3.
const (
	varint    = 0
	fixed64   = 1
	delimited = 2
	fixed32   = 5
)

// Message is an encoded message. Adding fields in the order of their numbers
// gives the canonical form that digests need. An absent field reads as zero.
type Message []byte

func (m Message) tag(field, kind int) Message { return binary.AppendUvarint(m, uint64(field<<3|kind)) }

// AddInt adds an integer or an enumeration's value, unless it is zero.
func (m Message) AddInt(field int, n int64) Message {
	if n == 0 {
		return m
	}
	return binary.AppendUvarint(m.tag(field, varint), uint64(n))
}

// AddBool adds a boolean, unless it is false.
func (m Message) AddBool(field int, b bool) Message {
	if !b {
		return m
	}
	return m.AddInt(field, 1)
}

// Add adds bytes, a message or one item of a list, even if it is empty.
func (m Message) Add(field int, data []byte) Message {
	return append(binary.AppendUvarint(m.tag(field, delimited), uint64(len(data))), data...)
}

// AddText adds a string, unless it is empty.
func (m Message) AddText(field int, text string) Message {
	if text == "" {
		return m
	}
	return m.Add(field, []byte(text))
}

type value struct {
	field, kind int
	number      uint64
	data        Message
}

// next reads the first field. It reports false if that is malformed.
func (m Message) next() (v value, rest Message, ok bool) {
	tag, n := binary.Uvarint(m)
	if n <= 0 || tag>>3 == 0 || tag>>3 >= 1<<29 {
		return v, nil, false
	}
	v.field, v.kind, m = int(tag>>3), int(tag&7), m[n:]
	var size uint64
	switch v.kind {
	case varint, delimited:
		if v.number, n = binary.Uvarint(m); n <= 0 {
			return v, nil, false
		}
		if m = m[n:]; v.kind == delimited {
			size = v.number
		}
	case fixed64:
		size = 8
	case fixed32:
		size = 4
	default:
		return v, nil, false
	}
	if size > uint64(len(m)) {
		return v, nil, false
	}
	v.data = m[:size:size]
	return v, m[size:], true
}

// Valid reports whether the message's own fields are whole.
func (m Message) Valid() bool {
	ok := true
	for ok && len(m) > 0 {
		_, m, ok = m.next()
	}
	return ok
}

func (m Message) values(field int) iter.Seq[value] {
	return func(yield func(value) bool) {
		for v, rest, ok := m.next(); ok; v, rest, ok = rest.next() {
			if v.field == field && !yield(v) {
				return
			}
		}
	}
}

// All gives each item of a list of messages, strings or bytes.
func (m Message) All(field int) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		for v := range m.values(field) {
			if v.kind == delimited && !yield(v.data) {
				return
			}
		}
	}
}

// Get returns a message or bytes. It is nil only if the field is absent.
func (m Message) Get(field int) (last Message) {
	for item := range m.All(field) {
		last = item
	}
	return last
}

// Text returns a string.
func (m Message) Text(field int) string { return string(m.Get(field)) }

// Int returns an integer, a boolean or an enumeration's value.
func (m Message) Int(field int) (last int64) {
	for v := range m.values(field) {
		if v.kind == varint {
			last = int64(v.number)
		}
	}
	return last
}

// Ints returns a list of integers, packed or not.
func (m Message) Ints(field int) []int64 {
	var list []int64
	for v := range m.values(field) {
		if v.kind == varint {
			list = append(list, int64(v.number))
		}
		for packed := v.data; v.kind == delimited; {
			item, n := binary.Uvarint(packed)
			if n <= 0 {
				break
			}
			list, packed = append(list, int64(item)), packed[n:]
		}
	}
	return list
}
