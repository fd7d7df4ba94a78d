package history

import (
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/actions"
)

// subtestScope stands for a checkout in the lists of subtests, which all checkouts share.
const subtestScope = "\x00subtests"

// subtests holds the first-level subtests that each test had when they last ran apart. A list
// only says how to divide a test: what it lacks still runs, with the rest of that test.
type subtests struct {
	mu    sync.Mutex
	lists map[string]actions.Last
}

// Subtests returns the list for a test of the group at an import path.
func (h *History) Subtests(path, test string) []string {
	h.subtests.mu.Lock()
	defer h.subtests.mu.Unlock()
	return h.listed(path + ":" + test)
}

func (h *History) listed(key string) []string {
	if h.subtests.lists == nil {
		h.subtests.lists = map[string]actions.Last{}
		if stored, _ := h.cache.Lasts(subtestScope); stored != nil { // Read has reported the store's faults.
			h.subtests.lists = stored
		}
	}
	return strings.Fields(string(h.subtests.lists[key].Result.Report)) // No subtest's name has a space.
}

// NoteSubtests adds some to a test's list, and takes one, which may be "", from it.
func (h *History) NoteSubtests(b *actions.Batch, path, test string, found []string, gone string) {
	h.subtests.mu.Lock()
	defer h.subtests.mu.Unlock()
	key := path + ":" + test
	names := slices.DeleteFunc(append(h.listed(key), found...), func(name string) bool { return name == gone })
	slices.Sort(names)
	h.subtests.lists[key] = actions.Last{Result: actions.Result{Report: []byte(strings.Join(slices.Compact(names), " "))}}
	b.SetLast(subtestScope, key, h.subtests.lists[key], nil)
}
