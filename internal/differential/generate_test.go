package differential

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"text/template"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/assay-build/assay/internal/differential/tree"
)

// shop is what varies between generated modules.
type shop struct {
	Seed uint64
	// Low names the package that the others import, and sorts before or after them.
	Low                        string
	PerUnit, Small, Large, Off int
}

func (s shop) Ruled() int { return (s.Large - s.Off) * 2 }

func (s shop) Printed() string { return fmt.Sprintf("$%d.%d", s.Small/s.PerUnit, s.Small%s.PerUnit) }

// generate writes a module of three packages whose tests all pass.
func generate(t *testing.T, seed uint64) string {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	values := shop{
		Seed: seed, Low: []string{"amount", "unit"}[seed%2],
		PerUnit: 10 + random.IntN(90), Small: 100 + random.IntN(100), Large: 200 + random.IntN(100), Off: 1 + random.IntN(50),
	}
	var archive bytes.Buffer
	if err := template.Must(template.ParseFiles("testdata/shop.txtar")).Execute(&archive, values); err != nil {
		t.Fatal(err)
	}
	var files tree.Tree
	for _, f := range txtar.Parse(archive.Bytes()).Files {
		files = files.With(f.Name, string(f.Data))
	}
	dir := t.TempDir()
	if err := files.Write(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}
