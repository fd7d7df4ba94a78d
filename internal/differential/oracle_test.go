package differential

import (
	"maps"
	"runtime"
	"testing"

	"github.com/assay-build/assay/internal/differential/tree"
)

func TestOracleSurvivesWreckedTests(t *testing.T) {
	if testing.Short() {
		t.Skip("runs go test")
	}
	const header = "package p\n\nimport \"testing\"\n\n"
	for name, c := range map[string]struct {
		code, timeout    string
		tests            map[testID]status
		unbuilt, runaway bool
	}{
		"panic": {
			code:  "func TestA(t *testing.T) { t.Run(`sub`, func(t *testing.T) {}); t.Skip() }\nfunc TestB(t *testing.T) { panic(1) }\nfunc TestC(t *testing.T) {}",
			tests: map[testID]status{"./p:TestA": skipped, "./p:TestB": failed},
		},
		"vet":  {code: "func TestA(t *testing.T) { t.Logf(`%d`, `s`) }", unbuilt: true},
		"hang": {code: "func TestA(t *testing.T) { select {} }", timeout: "100ms", runaway: true},
		// Linux lets a mapping that replaces a reserved one pass the limit, and refuses a later one.
		"memory": {code: "var sink [][]byte\nfunc TestA(t *testing.T) { for range 100 { sink = append(sink, make([]byte, 100<<20)) } }", runaway: true},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "memory" && runtime.GOOS != "linux" {
				t.Skip("only Linux counts mapped memory as data")
			}
			t.Parallel()
			files := tree.Tree{}.With("go.mod", "module m\n\ngo 1.24\n").With("p/p_test.go", header+c.code)
			w := &workspace{dir: t.TempDir(), memoryMiB: 1024}
			if c.timeout != "" {
				w.flags = []string{"-timeout=" + c.timeout}
			}
			o := oracle{w, "m", "./...", func() error { return files.Write(w.dir) }}
			if err := o.restore(); err != nil {
				t.Fatal(err)
			}
			got, err := o.all(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			if !maps.Equal(got.tests, c.tests) || got.unbuilt["./p"] != c.unbuilt || got.runaway != c.runaway || got.packages["./p"] != failed {
				t.Errorf("got %+v", got)
			}
		})
	}
}
