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
	// forgotten holds the keys whose lists this run has found to be unsafe.
	forgotten []string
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
	if slices.Sort(names); slices.Contains(h.subtests.forgotten, key) {
		names = nil
	}
	h.subtests.lists[key] = actions.Last{Result: actions.Result{Report: []byte(strings.Join(slices.Compact(names), " "))}}
	b.SetLast(subtestScope, key, h.subtests.lists[key], nil)
}

// ForgetSubtests empties a test's list for the rest of the run, so that the next one starts with the whole test.
func (h *History) ForgetSubtests(b *actions.Batch, path, test string) {
	h.subtests.mu.Lock()
	h.subtests.forgotten = append(h.subtests.forgotten, path+":"+test)
	h.subtests.mu.Unlock()
	h.NoteSubtests(b, path, test, nil, "")
}

// UnsettledBelow reports whether --failed takes some subtest of a test, under a variant, besides the known ones.
func (h *History) UnsettledBelow(id, variant string, known []string) bool {
	for other, last := range h.Lasts {
		name, below := strings.CutPrefix(other, id+"/")
		if name, same := strings.CutSuffix(name, variant); below && same && !slices.Contains(known, name) && (last.Result.Failed || h.standing[other].Result.Failed) {
			return true
		}
	}
	return false
}
