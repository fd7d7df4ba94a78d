package python

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

func reported(text string, exit int) toolchain.Outcome {
	return toolchain.Outcome{ExitCode: exit, Files: map[string][]byte{adapter.ReportFile: []byte(text)}}
}

const (
	started = `{"event":"start","name":"a","file":"t.py","line":1}` + "\n"
	passed  = `{"event":"result","name":"a","status":"passed"}` + "\n"
	ended   = `{"event":"end"}` + "\n"
)

func TestOnlyAWholeReportIsComplete(t *testing.T) {
	for text, want := range map[string]bool{
		started + passed + ended:             true,
		ended:                                true,
		"":                                   false,
		started + passed:                     false,
		started + ended:                      false,
		started + passed[:20]:                false,
		started + "noise\n" + passed + ended: false,
		started + passed + ended + started:   false,
		started + `{"event":"result","name":"a"}` + "\n" + ended: false,
	} {
		if _, got := readResults(toolchain.Project{Root: "/p", Dir: "/p"}, reported(text, 0)); got != want {
			t.Errorf("complete is %v for %q", got, text)
		}
	}
}

func FuzzReports(f *testing.F) {
	for _, text := range []string{
		started + passed + ended, `[{"code":"F401","location":{"row":1}}]`, "a.py:1: error: bad  [syntax]\n",
		`{"file":"a.py","line":1,"severity":"error"}`, `{"version":"1","generalDiagnostics":[{"severity":"error"}]}`,
	} {
		f.Add(text, 1)
	}
	f.Fuzz(func(t *testing.T, text string, exit int) {
		outcome := reported(text, exit)
		results, complete := readResults(toolchain.Project{Root: "/p", Dir: "/p"}, outcome)
		if complete && !bytes.ContainsRune(outcome.Files[adapter.ReportFile], '{') {
			t.Error("a report without a record is complete")
		}
		for _, r := range results {
			if r.Verdict.Status == "" || r.File != "" && !filepath.IsAbs(r.File) {
				t.Errorf("a result lacks a status or a place: %+v", r)
			}
		}
		for _, read := range []func(toolchain.Outcome) ([]event.Diagnostic, bool){readRuff, readMypy, readPyright} {
			if findings, ok := read(outcome); ok && exit != 0 && len(findings) == 0 {
				t.Error("a failed check is a verdict without findings")
			}
		}
	})
}

func TestDetection(t *testing.T) {
	const unit, plain = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n", "def test_a(): pass\n"
	for _, c := range []struct {
		files map[string]string
		want  string
	}{
		{map[string]string{"tests/test_a.py": unit}, "unittest"},
		{map[string]string{"tests/test_a.py": plain}, "pytest"},
		{map[string]string{"tests/test_a.py": unit, "tests/data/test_b.py": plain}, "unittest"},
		{map[string]string{"scripts/test_a.py": plain}, ""},
		{map[string]string{"pyproject.toml": "\ufeff[tool.pytest.ini_options]\r\n[tool.mypy]\r\n"}, "pytest mypy"},
		{map[string]string{"pyproject.toml": "[tool.ruff.lint]\n[tool.pyright]\n[tool.mypyc]\n"}, "ruff pyright"},
		{map[string]string{"requirements-dev.txt": "pytest>=8\r\n# mypy\r\nruff-lsp\r\n"}, "pytest"},
		{map[string]string{"pyproject.toml": "[project]\n", "uv.lock": "[[package]]\nname = \"mypy\"\n"}, "ruff mypy uv pip"},
	} {
		dir := t.TempDir()
		for name, text := range c.files {
			path := filepath.Join(dir, name)
			if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
				t.Fatal("cannot write", path)
			}
		}
		e := Ecosystem()
		var got []string
		for _, tool := range []toolchain.Tool{
			e.Runners[0].Tool, e.Runners[1].Tool, e.Checkers[0].Tool, e.Checkers[1].Tool, e.Checkers[2].Tool, e.Builders[0].Tool, e.Builders[1].Tool,
		} {
			if tool.Detect(toolchain.Project{Root: dir, Dir: dir}).Strength != toolchain.None {
				got = append(got, tool.Name)
			}
		}
		if !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%q shows %v, want %s", c.files, got, c.want)
		}
	}
}
