package tui

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/pipeline"
	"github.com/assay-build/assay/internal/toolchain"
)

// level is a node's depth, and so its kind.
type level int

const (
	folderLevel level = iota
	fileLevel
	testLevel
	// caseLevel is for a subtest, a suite method or a spec. Only a search shows those.
	caseLevel
)

// node is a folder, a file, a test or a case.
type node struct {
	level level
	// key is a folder's or file's path from the root, or a test's id.
	key      string
	label    string
	parent   *node
	children []*node
	// counts tallies the tests below a folder or file.
	counts counts

	result pipeline.Entry
	// declared holds the cases that the source shows in a test.
	declared []toolchain.Case
	// text is what a search looks in.
	text string
	// outdated says that the result will not be reused.
	outdated bool
	// running says which runs are executing the test now.
	running [lanes]bool
}

// marks show a test's status, in the order of a tally. The last is for no verdict.
var marks = [...]struct {
	status event.Status
	style  style
	sign   string
}{{event.Failed, red, "✗"}, {event.Flaky, yellow, "~"}, {event.Passed, green, "✓"}, {event.Skipped, yellow, "-"}, {"", dim, "·"}}

// markOf returns a place in marks.
func markOf(status event.Status) (i int) {
	for i < len(marks)-1 && marks[i].status != status {
		i++
	}
	return i
}

// counts holds the number of tests with each of the marks.
type counts [len(marks)]int

func hasVerdict(status event.Status) bool { return status != "" && status != event.NotRun }

// tree holds the selection by folder and file, in the order of the source.
type tree struct {
	folders []*node
	tests   map[string]*node
	counts  counts
	total   int
}

func newTree(entries []pipeline.Entry) *tree {
	type placed struct {
		folder string
		*pipeline.Entry
	}
	sorted := make([]placed, len(entries))
	for i := range entries {
		sorted[i] = placed{path.Dir(entries[i].File), &entries[i]}
	}
	slices.SortStableFunc(sorted, func(a, b placed) int {
		return cmp.Or(strings.Compare(a.folder, b.folder), strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	t := &tree{tests: make(map[string]*node, len(entries)), total: len(entries)}
	var folder, file *node
	for _, e := range sorted {
		if folder == nil || folder.key != e.folder {
			folder, file = &node{level: folderLevel, key: e.folder, label: plain(e.folder) + "/"}, nil
			t.folders = append(t.folders, folder)
		}
		if file == nil || file.key != e.File {
			file = &node{level: fileLevel, key: e.File, label: plain(path.Base(e.File)), parent: folder}
			folder.children = append(folder.children, file)
		}
		test := &node{level: testLevel, key: e.ID, label: plain(e.Name), parent: file, result: *e.Entry, text: strings.ToLower(e.File + " " + e.Name)}
		file.children, t.tests[e.ID] = append(file.children, test), test
		test.declared = e.Cases
		t.count(test, 1)
	}
	return t
}

func (t *tree) count(test *node, n int) {
	t.counts[markOf(test.result.Status)] += n
	for above := test.parent; above != nil; above = above.parent {
		above.counts[markOf(test.result.Status)] += n
	}
}

// record takes a test's new result. One that did not run keeps its last verdict.
func (t *tree) record(test *node, result pipeline.Entry) {
	if test.outdated = !hasVerdict(result.Status); test.outdated && hasVerdict(test.result.Status) {
		return
	}
	t.count(test, -1)
	test.result = result
	t.count(test, 1)
}

// search holds the words that a test's path and name must all contain.
type search []string

func newSearch(query string) search { return strings.Fields(strings.ToLower(query)) }

func (s search) matches(test *node) bool {
	return !slices.ContainsFunc(s, func(word string) bool { return !strings.Contains(test.text, word) })
}

// cases returns those of a test that the search finds by a word of their own: the ones that its
// source declares, and the subtests of its last result.
func (s search) cases(test *node) (found []*node) {
	if s.matches(test) {
		return nil
	}
	e, seen := test.result, map[string]bool{}
	add := func(name string, v event.Verdict) {
		n := &node{level: caseLevel, label: plain(name), parent: test, result: e, outdated: test.outdated, running: test.running}
		n.key, n.text = strings.TrimSuffix(test.key, e.Variant)+"/"+name+e.Variant, test.text+"/"+strings.ToLower(name)
		if n.result.Verdict = v; !seen[name] && s.matches(n) {
			seen[name], found = true, append(found, n)
		}
	}
	e.Edited(func(v *event.Verdict) {
		if name, ok := strings.CutPrefix(v.Name, e.Name+"/"); ok {
			add(name, *v)
		}
	})
	for _, c := range test.declared {
		add(c.Name, event.Verdict{})
	}
	return found
}

// below returns the matching tests and cases at or below a node.
func (s search) below(n *node) []*node {
	if n.level >= testLevel && s.matches(n) {
		return []*node{n}
	} else if n.level == testLevel {
		return s.cases(n)
	}
	var found []*node
	for _, child := range n.children {
		found = append(found, s.below(child)...)
	}
	return found
}

// appendRows adds a node's rows, if it holds a match. A search opens every fold.
func (s search) appendRows(rows []*node, n *node, folded map[string]bool) []*node {
	if n.level == testLevel && !s.matches(n) {
		if cases := s.cases(n); cases != nil {
			return append(append(rows, n), cases...)
		}
		return rows
	}
	if rows = append(rows, n); n.level == testLevel || len(s) == 0 && folded[n.key] {
		return rows
	}
	heading := len(rows)
	for _, child := range n.children {
		rows = s.appendRows(rows, child, folded)
	}
	if len(rows) == heading {
		return rows[:heading-1]
	}
	return rows
}
