package selection

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/config"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

// shop has a package, a unit with listed tests, and an open one.
func shop(t *testing.T) (root string, groups []*toolchain.Info) {
	t.Helper()
	root, _ = filepath.EvalSymlinks(t.TempDir())
	for _, name := range []string{"cart/cart_test.go", "core/lib.rs", "web/café test.js"} {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	options, goFile, rustFile := &toolchain.Options{}, root+"/cart/cart_test.go", root+"/core/lib.rs"
	listed := []toolchain.Test{{Name: "sum::small", File: rustFile, Line: 3}, {Name: "sum::slow", File: rustFile, Line: 9}, {Name: "summary", File: rustFile, Line: 20}}
	unit := toolchain.Info{Workspace: root, Options: options}
	return root, []*toolchain.Info{
		{ID: "./cart", Path: "shop/cart", Tool: "go", Dir: root + "/cart", Options: options, Tests: []toolchain.Test{
			{Name: "TestAdd", File: goFile, Line: 5, End: 8}, {Name: "TestSlow", File: goFile, Line: 10, End: 12},
		}},
		toolchain.Unit{File: rustFile, Listed: true, Tests: listed}.Group(unit).Info(),
		toolchain.Unit{File: root + "/web/café test.js"}.Group(unit).Info(),
	}
}

func TestWhichTestsAreChosen(t *testing.T) {
	root, groups := shop(t)
	parse := func(text string) toolchain.Target {
		target, err := ParseTarget(root, root, text)
		if err != nil {
			t.Fatal(err)
		}
		return target
	}
	targets := func(texts ...string) (all []toolchain.Target) {
		for _, text := range texts {
			all = append(all, parse(text))
		}
		return all
	}
	inCart := func(line int, test string) []toolchain.Target {
		target := toolchain.Target{Tool: "go", Dir: root + "/cart", Line: line, Test: test}
		if line > 0 {
			target.File = root + "/cart/cart_test.go"
		}
		return []toolchain.Target{target}
	}
	// slow is a suite of names, and web a suite of one folder. Neither is a default.
	rules := []config.Rule{{Name: regexp.MustCompile("(?i)slow"), Suite: &config.Suite{Name: "slow"}}, {Suite: &config.Suite{Name: "web"}}}
	matches := []*toolchain.Target{new(Everything(root)), new(parse("web"))}

	for name, c := range map[string]struct {
		selector Selector
		suites   bool
		want     string
	}{
		"everything":                     {Selector{Targets: targets(".")}, false, "TestAdd TestSlow sum::small sum::slow summary (file)"},
		"a folder":                       {Selector{Targets: targets("core")}, false, "sum::small sum::slow summary"},
		"a pattern":                      {Selector{Targets: targets("./c...")}, false, "TestAdd TestSlow sum::small sum::slow summary"},
		"a part of a name":               {Selector{Targets: targets("cart", "core"), Name: "low"}, false, "TestSlow sum::slow"},
		"a name takes what it holds":     {Selector{Targets: targets("core/lib.rs:sum")}, false, "sum::small sum::slow"},
		"a line in a unit":               {Selector{Targets: targets("core/lib.rs:12")}, false, "sum::slow"},
		"a line before any test":         {Selector{Targets: targets("core/lib.rs:1")}, false, ""},
		"an open unit":                   {Selector{Targets: targets("web/café test.js::12")}, false, "(file)"},
		"a line in a package":            {Selector{Targets: inCart(11, "")}, false, "TestSlow"},
		"a line between tests":           {Selector{Targets: inCart(9, "")}, false, ""},
		"an import pattern":              {Selector{Targets: []toolchain.Target{{Tool: "go", Paths: toolchain.Wildcard("shop/...")}}}, false, "TestAdd TestSlow"},
		"suites wait to be asked":        {Selector{Targets: targets("."), Typed: true}, true, "TestAdd sum::small summary"},
		"a suite by its name":            {Selector{Targets: targets("."), Suite: "slow"}, true, "TestSlow sum::slow"},
		"a target inside a suite":        {Selector{Targets: targets("web"), Typed: true}, true, "(file)"},
		"a folder that the user is in":   {Selector{Targets: targets("web")}, true, ""},
		"one test of a suite":            {Selector{Targets: inCart(0, "TestSlow"), Typed: true}, true, "TestSlow"},
		"one target must select and ask": {Selector{Targets: append(targets("cart"), inCart(0, "TestAdd")...), Typed: true}, true, "TestAdd"},
		"--failed takes any suite":       {Selector{Targets: targets("cart"), Failed: true}, true, "TestAdd TestSlow"},
	} {
		s := c.selector
		if s.Root = root; c.suites {
			s.Rules, s.Matches = rules, matches
		}
		var chosen []string
		for _, group := range groups {
			for _, choice := range s.Choose(group) {
				chosen = append(chosen, choice.Test.Name)
			}
		}
		if got := strings.Join(chosen, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	for _, text := range []string{"none", "none/...", "cart/cart_test.go:Add"} {
		if _, err := ParseTarget(root, root, text); event.Diagnose(err).Code != event.UsageInvalid {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
