package wire

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func TestReadsWhatTheReferenceWrites(t *testing.T) {
	m := protowire.AppendFixed64(protowire.AppendTag(nil, 9, protowire.Fixed64Type), 1)
	m = protowire.AppendFixed32(protowire.AppendTag(m, 8, protowire.Fixed32Type), 1)
	m = protowire.AppendVarint(protowire.AppendTag(m, 1, protowire.VarintType), 1<<64-1)
	m = protowire.AppendBytes(protowire.AppendTag(m, 1, protowire.BytesType), protowire.AppendVarint([]byte{5}, 300))
	m = protowire.AppendString(protowire.AppendTag(m, 2000, protowire.BytesType), "text")
	if got := Message(m); !got.Valid() || got.Int(1) != -1 || !slices.Equal(got.Ints(1), []int64{-1, 5, 300}) || got.Text(2000) != "text" || got.Get(3) != nil {
		t.Errorf("misread %x", m)
	}
	if Message(m[:len(m)-1]).Valid() {
		t.Error("a message that is cut short is valid")
	}
}

func FuzzMessage(f *testing.F) {
	f.Add([]byte(Message{}.AddInt(1, -1).AddText(2, "text")), int64(300))
	f.Add([]byte{0x0a, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01}, int64(0))
	f.Fuzz(func(t *testing.T, data []byte, n int64) {
		_, _ = Message(data).Ints(1), Message(data).Get(2).Get(1)
		if m := (Message{}).AddInt(1, n).Add(2, data); !m.Valid() || m.Int(1) != n || m.Text(2) != string(data) {
			t.Errorf("%x does not hold %d and %x", m, n, data)
		}
	})
}
