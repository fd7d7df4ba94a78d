package gocmd

import (
	"bytes"
	"encoding/gob"
	"sync"

	"github.com/assay-build/assay/internal/store"
)

// notes keeps answers that a later run can reuse, and holds new ones until they are
// saved. A note that cannot be read is worked out again.
type notes struct {
	store *store.Store
	// prefix starts each name.
	prefix string

	mu      sync.Mutex
	unsaved map[string]any
}

func noteKey(name string) []byte { return []byte(KeyVersion + " " + name) }

// Read reports whether there is a note of that name, and decodes it.
func (n *notes) Read(name string, into any) bool {
	var data []byte
	err := n.store.View(func(tx *store.Tx) { data = tx.Get(store.Notes, noteKey(n.prefix+name)) })
	return err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(into) == nil
}

// Write takes a value that no longer changes.
func (n *notes) Write(name string, value any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.unsaved == nil {
		n.unsaved = map[string]any{}
	}
	n.unsaved[n.prefix+name] = value
}

// Save stores what planning has learnt. With nothing new it writes nothing.
func (t *Toolchain) Save() error {
	t.Notes.mu.Lock()
	unsaved := t.Notes.unsaved
	t.Notes.unsaved = nil
	t.Notes.mu.Unlock()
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
	return t.Notes.store.Update(func(tx *store.Tx) {
		for name, data := range encoded {
			tx.Put(store.Notes, noteKey(name), data)
		}
	})
}
