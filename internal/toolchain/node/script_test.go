package node

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFindCall(t *testing.T) {
	for script, want := range map[string]string{
		`jest`: "",
		`tsc && jest --config "a b.js" 2>&1 >log`:                        "--config|a b.js",
		`cross-env A='x y' nyc --reporter=text jest -t it\'s`:            "A=x y|-t|it's",
		`node --experimental-vm-modules node_modules/jest/bin/jest.js x`: "--experimental-vm-modules|x",
		`B=1 npm run unit -- --bail`:                                     "B=1|unit/|--bail",
		`run-s lint unit`:                                                "unit/",
		`jest $FILES`:                                                    "dynamic",
		`jest '$FILES'`:                                                  "$FILES",
		`echo jest`:                                                      "none",
		`npm test`:                                                       "none",
		`cd web && jest`:                                                 "none",
		`pnpm -r run unit`:                                               "none",
	} {
		c, ok := manifest{Scripts: map[string]string{"test": script, "unit": "jest unit/"}}.findCall("jest", "test")
		var parts []string
		for _, v := range c.env {
			parts = append(parts, v.Name+"="+v.Value)
		}
		got := strings.Join(append(append(parts, c.nodeFlags...), c.literal()...), "|")
		if !ok {
			got = "none"
		} else if c.dynamic {
			got = "dynamic"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

// Any text is one word once it is quoted, and no script upsets the search.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"", `a "b\" c" && jest 2>&1`, `A=$A it's \`, "node jest >"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		manifest{Scripts: map[string]string{"test": text}}.findCall("jest", "test")
		got := split("'" + strings.ReplaceAll(text, "'", `'\''`) + "'")
		if diff := cmp.Diff([][]word{{{text: text}}}, got, cmp.AllowUnexported(word{})); diff != "" {
			t.Error(diff)
		}
	})
}
