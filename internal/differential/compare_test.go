package differential

import (
	"os"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/differential/tree"
)

func TestWhatEachCommandShowsAssay(t *testing.T) {
	// The stand-in notes its arguments, its store, and how git sees the edit.
	assay := script(t, `{ echo "$@" "${ASSAY_CACHE_DIR##*/}"
case "$*" in *--affected*) git status --short; git diff --name-only "$(echo "$*" | sed 's/.*=//')" ;; esac; } >"$0.seen"`)
	c, err := Open(t.Context(), Options{Assay: assay, Source: generate(t, 1), Work: true})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.Close() }()
	unedited := c.top().files
	if work := unedited.Text("go.work"); work != "go 1.24\n\nuse .\nuse ./pricing\nuse ./unit\n" {
		t.Errorf("go.work is %q", work)
	}
	c.stack = append(c.stack, state{files: unedited.With("pricing/banner.txt", "edited"), revision: unedited, truth: newTruth("m")})
	if err := c.restore(); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[Command]string{
		{Variant: Plain, Pattern: "work"}:         "work store",
		{Variant: Race}:                           "-race store",
		{Variant: SandboxOff}:                     "--sandbox=off store",
		{Variant: AffectedWarm}:                   "--affected=HEAD store M pricing/banner.txt pricing/banner.txt",
		{Variant: AffectedEmpty, Committed: true}: "--affected=HEAD~1 empty pricing/banner.txt",
	} {
		c.top().command = command
		if _, err := c.show(t.Context(), c.top()); err != nil {
			t.Fatal(err)
		}
		seen, err := os.ReadFile(assay + ".seen")
		if got := strings.Join(strings.Fields(string(seen)), " "); err != nil || got != "test --json -timeout=30s "+want {
			t.Errorf("%+v: got %q, %v", command, got, err)
		}
	}
}

func TestGoTestReusesPassesOnlyAfterEditsToCode(t *testing.T) {
	unedited := tree.Tree{}.With("p.go", "package p").With("testdata/in.go", "package in").With("empty", "")
	for name, c := range map[string]struct {
		now  tree.Tree
		want bool
	}{
		"code":          {unedited.With("p.go", "package p // Edited."), true},
		"data":          {unedited.With("testdata/in.go", "package out"), false},
		"removed data":  {unedited.Without("empty"), false},
		"child process": {unedited.With("q.go", `package p; import "os/exec"`), false},
	} {
		if got := goCacheIsSound(unedited, c.now); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
