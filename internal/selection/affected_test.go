package selection

import (
	"testing"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/git"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/trace"
)

// compiled is a package in /work/cart with one function.
type compiled struct {
	toolchain.Group
	code compiledCode
}

type compiledCode struct {
	unasked
	body        string
	readsSource bool
	// readsFiles is about its own code, and linksReader about other modules.
	readsFiles, linksReader bool
}

type unasked = toolchain.Code

func (compiled) Info() *toolchain.Info   { return &toolchain.Info{ID: "./cart", Dir: "/work/cart"} }
func (compiled) Inputs() []actions.Input { return nil }
func (g compiled) Code() toolchain.Code  { return g.code }

func (c compiledCode) Snapshot() cas.Digest             { return cas.Join("snapshot", c.body) }
func (c compiledCode) Code(string) cas.Digest           { return cas.Join(c.body) }
func (c compiledCode) MayReadSource() bool              { return c.readsSource }
func (compiledCode) Describe(name string) (string, int) { return name, 0 }

func (c compiledCode) MayRead(_ []string, prose bool) bool {
	return c.readsFiles || c.linksReader && !prose
}

func (compiledCode) Footprint() toolchain.Footprint {
	return toolchain.Footprint{Touches: func(path string) bool { return path == "/work/cart/cart.go" }}
}

func TestHowAChangeReachesATest(t *testing.T) {
	now := compiled{code: compiledCode{body: "new"}}
	holding := func(paths ...string) Subject {
		s := Subject{Answer: actions.Answer{Found: true}, Trace: &actions.Trace{Code: []actions.Input{{Name: "Total", Digest: now.code.Code("Total")}}}}
		for _, name := range paths {
			s.Trace.Paths = append(s.Trace.Paths, actions.Input{Name: name})
		}
		return s
	}
	sandboxed := Subject{Rules: config.Settings{Sandbox: true, Postgres: true}}
	for name, c := range map[string]struct {
		changed string
		subject Subject
		group   compiled
		before  toolchain.Group
		config  config.Config
		want    string
	}{
		"a file that it does not read":   {changed: "README.md", subject: holding("content data.txt")},
		"a file that it reads":           {changed: "data.txt", subject: holding("content data.txt"), want: "data.txt changed"},
		"the rules":                      {changed: "assay.toml", subject: holding(), want: "assay.toml changed"},
		"data, unobserved":               {changed: "README.md", subject: holding(trace.Data), want: "README.md changed"},
		"other source, unobserved":       {changed: "other/a.go", subject: holding(trace.Data)},
		"a function that it enters":      {changed: "cart/cart.go", subject: holding(), before: compiled{code: compiledCode{body: "old"}}, want: "Total changed"},
		"another function":               {changed: "cart/cart.go", subject: holding(), before: now},
		"a package that was not there":   {changed: "cart/cart.go", subject: holding(), want: "cart/cart.go changed"},
		"no trace, and an import":        {changed: "cart/cart.go", want: "cart/cart.go changed"},
		"no trace, and data":             {changed: "README.md", group: compiled{code: compiledCode{readsFiles: true}}, want: "README.md changed"},
		"no trace, and a document":       {changed: "README.md", group: compiled{code: compiledCode{linksReader: true, readsSource: true}}},
		"no trace, and a setting":        {changed: ".env", group: compiled{code: compiledCode{linksReader: true}}, want: ".env changed"},
		"no trace, and its testdata":     {changed: "cart/testdata/a.md", want: "cart/testdata/a.md changed"},
		"no trace, and other source":     {changed: "other/a.go", subject: sandboxed},
		"no trace, and it reads source":  {changed: "other/a.go", group: compiled{code: compiledCode{readsSource: true}}, want: "other/a.go changed"},
		"no trace, and a service":        {changed: "other/a.go", subject: sandboxed, config: config.Config{Services: map[string]config.Service{"s": {}}}, want: "other/a.go changed"},
		"no trace, and a migrate script": {changed: "other/a.go", subject: sandboxed, config: config.Config{Postgres: config.Postgres{Migrate: []string{"m"}}}, want: "other/a.go changed"},
	} {
		impact := Revision{
			Root: "/work", Top: "/work", Changes: []git.Change{{Path: "/work/" + c.changed}}, Config: c.config,
			Before: func(string) toolchain.Group { return c.before },
		}.Impact()
		if got := impact.Reaches(c.group, c.subject, impact.Touching(c.group)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
