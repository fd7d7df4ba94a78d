package actions

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
)

// edited is source in which so many functions have been edited, one after another.
type edited int

func (e edited) Snapshot() cas.Digest { return cas.Join(fmt.Sprint(e)) }

func (e edited) Code(name string) cas.Digest { return cas.Join(fmt.Sprint(len(name) <= int(e))) }

func (edited) Path(string) cas.Digest { return cas.Digest{} }

func TestRecordsGrowInStepWithEdits(t *testing.T) {
	const functions = 40
	f := open(t, t.TempDir())
	sizeAfter := map[edited]int{}
	for source := range edited(functions + 1) {
		var queries []Query
		for i := range functions {
			queries = append(queries, Query{Action{strings.Repeat("f", i+1), NewSettings(nil)}, source})
		}
		answers, err := f.cache.Lookup(queries)
		f.commit(func(b *Batch) {
			for i, answer := range answers {
				if name := queries[i].Action.Name; !answer.Found {
					b.Add(answer, &Trace{Snapshot: source.Snapshot(), Code: []Input{{name, source.Code(name)}}}, Result{})
				}
			}
			if source > 0 && len(b.runs) != 1 {
				t.Fatalf("edit %d reran %d actions (%v)", source, len(b.runs), err)
			}
		})
		_ = f.cache.store.View(func(tx *store.Tx) {
			records, _ := tx.Records()
			for _, r := range records {
				sizeAfter[source] += len(r.Key) + len(r.Value)
			}
		})
	}
	first, second := sizeAfter[functions/2]-sizeAfter[0], sizeAfter[functions]-sizeAfter[functions/2]
	if first <= 0 || second > first*3/2 {
		t.Errorf("the first half of the edits took %d bytes, and the second %d", first, second)
	}
}

func TestCollectSparesLastResults(t *testing.T) {
	const limit = 1 << 20
	f := open(t, t.TempDir())
	for i := range 10 {
		output := File{Name: "out", Data: []byte(strings.Repeat(fmt.Sprint(i), limit/4))}
		f.commit(func(b *Batch) {
			b.SetLast("/w", fmt.Sprint(i), Last{Result: Result{Failed: i == 7, Files: []File{output}}}, nil)
		})
	}
	if _, err := f.cache.Collect(limit, false); err != nil {
		t.Fatal(err)
	}
	lasts, _ := f.cache.Lasts("/w")
	_, err := f.cache.Read(lasts["7"].Result, "out")
	if usage, _ := f.cache.Usage(); len(lasts) != 10 || err != nil || usage.Bytes > limit {
		t.Errorf("%d last results in %d bytes; the failure's output: %v", len(lasts), usage.Bytes, err)
	}
}

func TestAFailureThatCannotBeStoredStillRemovesThePass(t *testing.T) {
	f, w := open(t, t.TempDir()), world{1, 0}
	f.record(w, false)
	f.cache.blobs = cas.NewBlobs(filepath.Join(os.DevNull, "blobs"))
	answer := open(t, f.cache.store.Dir()).lookUp(w)
	trace, result := w.run()
	result.Failed = true
	var b Batch
	b.Add(answer, trace, result)
	if err := f.cache.Commit(&b); err == nil || !answer.Found || open(t, f.cache.store.Dir()).lookUp(w).Found {
		t.Errorf("the pass is still there (%v)", err)
	}
}
