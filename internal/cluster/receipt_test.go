package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/trace"
	"github.com/assay-build/assay/sandbox"
)

func TestAWorkersRunCountsOnlyIfItSawWhatIsHere(t *testing.T) {
	root := t.TempDir()
	file := filepath.Join(root, "data.txt")
	if err := os.WriteFile(file, []byte("here"), 0o600); err != nil {
		t.Fatal(err)
	}
	scope := trace.Scope{Root: root, Memo: &cas.Memo{}}
	read := []sandbox.Access{{Path: file, Ops: sandbox.Read}}
	for name, c := range map[string]struct {
		change func(*Receipt)
		want   string
	}{
		"the same file":   {func(*Receipt) {}, ""},
		"another content": {func(r *Receipt) { r.Outcome.Digests["content data.txt"] = cas.Digest{1} }, "data.txt differs on the worker"},
		"no such file":    {func(r *Receipt) { r.Outcome.Digests = nil }, "the worker lacks data.txt"},
		"unseen reads":    {func(r *Receipt) { r.Outcome.Unobserved = "io_uring" }, "the worker could not see all its reads"},
		"a late database": {func(r *Receipt) { r.Used.Database.GaveUp = true }, "the worker's database was not ready for it"},
		"a database that read files": {
			func(r *Receipt) { r.Used.Database.Unobserved = "a statement has the server read a file" }, "a statement has the server read a file",
		},
	} {
		r := &Receipt{View: scope.View()}
		r.Outcome.Accesses, r.Outcome.Digests = read, executor.Digests(scope.View().Files, read)
		c.change(r)
		state := trace.State{View: r.View, Env: &environ.Environment{}}
		if got := r.Verify(state, []trace.Observation{{Outcome: r.Outcome}}, true); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
