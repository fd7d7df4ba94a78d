package listing

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/matching"
)

// Some generated packages print their names as they start. The others have nothing to do, so the linker may leave them out.
func TestPackagesStartInTheLinkersOrder(t *testing.T) {
	const count = 40
	standard := strings.Fields("cmp math unicode unicode/utf8 sync/atomic slices sort errors regexp text/tabwriter container/list time encoding/json")
	random, root := rand.New(rand.NewPCG(1, 1)), gocmd.RealPath(t.TempDir())
	files, all, loud := map[string]string{"go.mod": "module example.com/m\n\ngo 1.23\n"}, "", map[string]bool{}
	var names []string
	for i := range count {
		name := fmt.Sprintf("p%c%s%d", 'a'+random.IntN(3), []string{"", ".", "-", "/"}[random.IntN(4)], i)
		text := "package p\n"
		for range random.IntN(3) {
			text += fmt.Sprintf("import _ %q\n", standard[random.IntN(len(standard))])
		}
		for range min(i, random.IntN(3)) {
			text += fmt.Sprintf("import _ \"example.com/m/%s\"\n", names[random.IntN(i)])
		}
		if loud[name] = random.IntN(3) > 0; loud[name] {
			text += fmt.Sprintf("func init() { println(%q) }\n", name)
		}
		files[name+"/p.go"], names, all = text, append(names, name), all+fmt.Sprintf("import _ \"example.com/m/%s\"\n", name)
	}
	files["m_test.go"] = "package m\n" + all
	for name, text := range files {
		path := filepath.Join(root, name)
		if _ = os.MkdirAll(filepath.Dir(path), 0o700); os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write " + path)
		}
	}
	cmd := exec.Command("go", "test", "-vet=off")
	cmd.Dir = root
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	want := slices.DeleteFunc(strings.Fields(string(out)), func(word string) bool { return !loud[word] })

	s, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	target, _ := matching.Parse(root, root, ".")
	packages, _, err := NewLister(gocmd.New(root, s, &cas.Memo{})).Packages(t.Context(), toolchain.Request{Dir: root, Targets: []toolchain.Target{target}})
	if err != nil || len(packages) != 1 {
		t.Fatal(packages, err)
	}
	var got []string
	for _, turn := range packages[0].Root.Turns {
		if name := strings.TrimPrefix(packages[0].Module.Listing.Units[turn.Unit].Path, "example.com/m/"); loud[name] {
			got = append(got, name)
		}
	}
	// Those that do not link the runtime are keyed by all their imports, as their order among themselves is not known.
	light := func(name string) bool {
		return slices.ContainsFunc(packages[0].Module.Listing.Units, func(u Unit) bool { return u.Path == "example.com/m/"+name && u.Light })
	}
	early := slices.IndexFunc(want, func(name string) bool { return !light(name) })
	if !packages[0].Root.Sure || early < 0 || len(got) != len(want) || !slices.Equal(got[early:], want[early:]) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
