package rust

import (
	"os"
	"testing"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/ledger"
)

func TestVendoredEditForcesABuildWhereverTheCheckoutIs(t *testing.T) {
	for _, root := range []string{"/src/app", "/src/vendor/app"} {
		for name, want := range map[string]bool{"/vendor/dep/lib.rs": true, "/src/lib.rs": false} {
			c := &cargo{Project: toolchain.Project{Root: root, Dir: root}, folder: t.TempDir()}
			if err := os.Mkdir(c.target(), 0o755); err != nil {
				t.Fatal(err)
			}
			if forced, err := c.mend([]ledger.Change{{Path: root + name, Evident: true}}, true); forced != want || err != nil {
				t.Errorf("%s%s: forced is %v, error %v", root, name, forced, err)
			}
		}
	}
}
