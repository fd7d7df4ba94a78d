package golang

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/workspace"
)

// shop plans a workspace with one package, and returns its root.
func shop(t *testing.T) (string, toolchain.Planner) {
	t.Setenv("GOWORK", "")
	t.Setenv("GOFLAGS", "")
	root := gocmd.RealPath(t.TempDir())
	s, err := store.Open(t.TempDir())
	for name, text := range map[string]string{
		"go.mod":            "module example.com/shop\ngo 1.23\n",
		"cart/cart.go":      "package cart\n\nfunc Total() int { return 1 }\n\nfunc Unused() {}\n",
		"cart/cart_test.go": "package cart\n\nimport \"testing\"\n\nfunc TestTotal(t *testing.T) { Total() }\n",
		"cart/cart":         "a built program",
		"web/app.py":        "",
	} {
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	if err != nil {
		t.Fatal(err)
	}
	return root, Ecosystem().Planner(root, s, &cas.Memo{})
}

func TestParseTargetReadsOnlyGosForms(t *testing.T) {
	root, planner := shop(t)
	for _, c := range []struct{ from, text, want string }{
		{".", "./cart", " cart  0 "},
		{".", "cart/cart.go", " cart  0 "},
		{".", "cart/cart_test.go", "go cart cart/cart_test.go 0 "},
		{".", "cart/cart_test.go:5", "go cart cart/cart_test.go 5 "},
		{".", "cart:TestTotal/sub", "go cart  0 TestTotal"},
		{".", "TestTotal", "go .  0 TestTotal"},
		{".", "example.com/shop/...", "go .  0 "},
		{"cart", "./cart:TestTotal", "go cart  0 TestTotal"},
		{"cart", "cart:TestTotal", ""},
		{".", "cart", ""},
		{".", "./web", ""},
		{".", "./...", ""},
		{".", "cart/...", ""},
		{".", "web/app.py", ""},
		{".", "web/app.py:3", ""},
	} {
		got := ""
		if target, ok := planner.ParseTarget(filepath.Join(root, c.from), c.text); ok {
			got = fmt.Sprintf("%s %s %s %d %s", target.Tool, workspace.Name(root, target.Dir), workspace.Name(root, target.File), target.Line, target.Test)
		}
		if got != c.want {
			t.Errorf("%s from %s: got %q, want %q", c.text, c.from, got, c.want)
		}
	}
}
