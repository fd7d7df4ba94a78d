package makefile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
)

func TestTestLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "Makefile")
	for text, want := range map[string]int{
		"\ufefftest: all\r\n": 1, ".PHONY: test\ncheck test:: all\n": 2,
		"test := 1\n": 0, "X = test:\n": 0, "# test:\n": 0, "all:\n\techo test:\n": 0, "test-all:\n": 0,
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := readRules(path)["test"].line; got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

func FuzzOutput(f *testing.F) {
	f.Add("make[1]: Entering directory '/w'\na.c:1:2: error: no\nmake[1]: Leaving directory '/w'\nmake: *** [Makefile:2: test] Error 1", 2)
	f.Add("make: Leaving directory '/w'\nCMake Error at CMakeLists.txt:3", 1)
	f.Fuzz(func(t *testing.T, text string, code int) {
		r := readTest(toolchain.Project{Dir: "/w"}, toolchain.Test{}, toolchain.Outcome{ExitCode: code, Output: []byte(text)})
		if code != 0 && r.Verdict.Status != event.Failed {
			t.Errorf("%s with status %d", r.Verdict.Status, code)
		}
	})
}
