package pipeline

import (
	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang"
)

// surroundings is the state of a package whose source is all that it can see of
// its imports. Such a check outlasts most edits to their functions' bodies.
type surroundings cas.Digest

func (s surroundings) Snapshot() cas.Digest   { return cas.Digest(s) }
func (s surroundings) Code(string) cas.Digest { return cas.Digest{} }
func (s surroundings) Path(string) cas.Digest { return cas.Digest(s) }

func checkAction(name string, pkg *golang.Package) actions.Action {
	return actions.Action{Name: name + " " + pkg.ID, Settings: actions.NewSettings(pkg.CheckInputs())}
}

// recallChecks looks for an earlier check of each package in the same surroundings.
func (r *run) recallChecks(works ...*work) {
	var (
		asked   []*work
		queries []actions.Query
	)
	for _, w := range works {
		if w.surroundings = w.pkg.Surroundings(); w.surroundings != (cas.Digest{}) {
			asked, queries = append(asked, w), append(queries, actions.Query{Action: checkAction("recheck", w.pkg), State: surroundings(w.surroundings)})
		}
	}
	answers, _ := r.cache.Lookup(queries) // The plan has reported the store's faults.
	for i, w := range asked {
		w.earlier = answers[i]
		w.earlier.Found = w.earlier.Found && !r.request.NoCache
	}
}

// forgetCheck removes a check that can have passed only for want of something outside its key.
func (r *run) forgetCheck(w *work) {
	r.recallChecks(w)
	r.recorder.write(func(b *actions.Batch) {
		if b.Add(w.check, nil, actions.Result{}); w.surroundings != (cas.Digest{}) {
			b.Add(w.earlier, nil, actions.Result{})
		}
	})
}

// recordCheck stores that a package compiled and passed vet.
func (r *run) recordCheck(w *work, profile []byte) {
	trace := func(digest cas.Digest) *actions.Trace {
		return &actions.Trace{Paths: []actions.Input{{Name: sourceName, Digest: digest}}}
	}
	r.recorder.write(func(b *actions.Batch) {
		b.Add(w.check, trace(w.Snapshot()), actions.Result{Files: []actions.File{{Name: profileFile, Data: profile}}})
		if w.surroundings != (cas.Digest{}) {
			b.Add(w.earlier, trace(w.surroundings), actions.Result{Report: w.pkg.Compiled()})
		}
	})
}
