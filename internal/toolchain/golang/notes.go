package golang

import (
	"bytes"
	"encoding/gob"
	"sync"

	"github.com/assay-build/assay/internal/store"
)

// note is an answer that a later run can reuse.
type note interface{ note() }

func (*environment) note() {}
func (*record) note()      {}
func (*knownTraits) note() {}

// notes reads notes from the store, and holds new ones until they are saved.
// A note that cannot be read is worked out again.
type notes struct {
	store *store.Store

	mu      sync.Mutex
	unsaved map[string]note
}

func noteKey(name string) []byte { return []byte(keyVersion + " " + name) }

func (n *notes) read(name string, into note) bool {
	var data []byte
	err := n.store.View(func(tx *store.Tx) { data = tx.Get(store.Notes, noteKey(name)) })
	return err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(into) == nil
}

// write takes a value that no longer changes.
func (n *notes) write(name string, value note) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.unsaved == nil {
		n.unsaved = map[string]note{}
	}
	n.unsaved[name] = value
}

// Save stores what planning has learnt. With nothing new it writes nothing.
func (t *Toolchain) Save() error {
	t.notes.mu.Lock()
	unsaved := t.notes.unsaved
	t.notes.unsaved = nil
	t.notes.mu.Unlock()
	if unsaved == nil {
		return nil
	}
	encoded := map[string][]byte{}
	for name, value := range unsaved {
		var data bytes.Buffer
		if err := gob.NewEncoder(&data).Encode(value); err != nil {
			return err
		}
		encoded[name] = data.Bytes()
	}
	return t.notes.store.Update(func(tx *store.Tx) {
		for name, data := range encoded {
			tx.Put(store.Notes, noteKey(name), data)
		}
	})
}
