package actions

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/assay-build/assay/cas"
)

// world gives each of a few names a value. An action reads name 0, and then the
// names that each value it read points to, as a test's path depends on its inputs.
type world [4]int

func (w world) Snapshot() cas.Digest { return cas.Join(fmt.Sprint(w[:2])) }

func (w world) Code(name string) cas.Digest { return w.Path(name) }

func (w world) Path(name string) cas.Digest { return cas.Join(fmt.Sprint(w[name[0]-'0'])) }

func (w world) run() (*Trace, Result) {
	trace, seen := &Trace{Snapshot: w.Snapshot()}, ""
	for i, step := 0, 0; step < 2; i, step = w[i], step+1 {
		input := Input{fmt.Sprint(i), w.Path(fmt.Sprint(i))}
		if seen += fmt.Sprint(w[i]); i < 2 {
			trace.Code = append(trace.Code, input)
		} else {
			trace.Paths = append(trace.Paths, input)
		}
	}
	return trace, Result{Report: []byte(seen), Files: []File{{Name: "out", Data: []byte(strings.Repeat(seen, inlineLimit))}}}
}

type fixture struct {
	t     rapid.TB
	cache *Cache
}

func (f fixture) lookUp(w world) Answer {
	answers, err := f.cache.Lookup([]Query{{Action{"test", NewSettings(nil)}, w}})
	if err != nil {
		f.t.Fatal(err)
	}
	return answers[0]
}

func (f fixture) commit(add func(*Batch)) {
	var b Batch
	add(&b)
	if err := f.cache.Commit(&b); err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) record(w world, failed bool) {
	trace, result := w.run()
	result.Failed = failed
	f.commit(func(b *Batch) { b.Add(f.lookUp(w), trace, result) })
}

func open(t rapid.TB, dir string) fixture {
	cache, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return fixture{t, cache}
}

func TestAHitIsWhatARunWouldGive(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(parent, "")
		f, w := open(t, dir), world{}
		for range 6 {
			w[rapid.IntRange(0, 3).Draw(t, "name")] = rapid.IntRange(0, 3).Draw(t, "value")
			if !f.lookUp(w).Found {
				f.record(w, false)
			}
			_, want := w.run()
			got := f.lookUp(w)
			if out, err := f.cache.Read(got.Result, "out"); string(got.Result.Report) != string(want.Report) || string(out) != string(want.Files[0].Data) {
				t.Fatalf("in %v got %q, want %q (%v)", w, got.Result.Report, want.Report, err)
			}
		}
	})
}

func TestAFailureMasksOnlyThePassesItContradicts(t *testing.T) {
	f, a, b := open(t, t.TempDir()), world{1, 0}, world{1, 1}
	f.record(a, false)
	f.record(b, false)
	f.record(a, true)
	if got := f.lookUp(a); !got.Result.Failed {
		t.Error("the pass survived a failure on the same inputs")
	}
	if got := f.lookUp(b); !got.Found || got.Result.Failed {
		t.Error("the other pass was lost")
	}
	f.commit(func(batch *Batch) { batch.Add(f.lookUp(b), nil, Result{Failed: true}) })
	if f.lookUp(b).Found {
		t.Error("the pass survived a failure without a trace")
	}
}

func TestATraceInUseOutlivesNewerOnes(t *testing.T) {
	f, home := open(t, t.TempDir()), world{1, 0}
	f.record(home, false)
	for edit := range 3 * tracesKept {
		f.record(world{1, edit + 1}, false)
		answer := f.lookUp(home)
		if !answer.Found {
			t.Fatalf("lost after %d edits", edit+1)
		}
		f.commit(func(b *Batch) { b.Reuse(answer) })
	}
	if f.lookUp(world{1, 1}).Found {
		t.Error("traces are kept without limit")
	}
}

func TestCollectKeepsWhatFitsWhole(t *testing.T) {
	f, w := open(t, t.TempDir()), world{2, 0, 1}
	f.record(w, false)
	if _, err := f.cache.Collect(math.MaxInt64, true); err != nil {
		t.Fatal(err)
	}
	f = open(t, f.cache.store.Dir())
	if _, err := f.cache.Read(f.lookUp(w).Result, "out"); err != nil {
		t.Errorf("a blob in use was collected: %v", err)
	}
	if _, err := f.cache.Collect(1, false); err != nil {
		t.Fatal(err)
	}
	if usage, err := f.cache.Usage(); err != nil || usage.Actions+usage.Blobs > 0 {
		t.Errorf("left %+v, %v", usage, err)
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(merge(entry{result: Result{Report: []byte("r"), Files: []File{{Name: "out"}}}}.encode(), nil, Answer{}))
	f.Fuzz(func(t *testing.T, record []byte) {
		for _, n := range decodeEntries(record) {
			if again := decodeEntries(merge(n.encode(), nil, Answer{})); len(again) != 1 || again[0].snapshot != n.snapshot {
				t.Errorf("%x does not survive encoding", record)
			}
		}
	})
}
