package detect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOmissions(t *testing.T) {
	type files = map[string]string
	scripts := func(text string) string { return "\ufeff{\"scripts\": {" + text + "}}\r\n" }
	const pytest = "[pytest]\r\n"
	for _, c := range []struct {
		want  string
		files files
	}{
		{"", files{"package.json": scripts(`"test": "echo \"Error: no test specified\" && exit 1"`)}},
		{"", files{"package.json": scripts(`"test": "cross-env A=1 npm run unit", "unit": "jest"`)}},
		{"", files{"package.json": scripts(`"test": "pnpm -r test"`)}},
		{"`ava`", files{"package.json": scripts(`"test": "ava"`)}},
		{"`tsc`", files{"package.json": scripts(`"pretest": "tsc", "test": "bun test"`)}},
		{"`jest --env edge`", files{"package.json": scripts(`"test": "jest && npm run edge", "edge": "jest --env edge"`)}},
		{"configures mocha", files{"package.json": scripts(`"test": "vitest"`), ".mocharc.json": "{}"}},
		{"threshold", files{"package.json": scripts(`"test": "c8 --check-coverage node --test"`)}},
		{"threshold", files{"package.json": scripts(`"test": "vitest --coverage"`), "vitest.config.ts": "thresholds: {}"}},
		{"", files{"package.json": scripts(`"test": "vitest"`), "vitest.config.ts": "thresholds: {}"}},
		{"threshold", files{"pytest.ini": pytest + "addopts = --cov --cov-fail-under=90\r\n"}},
		{"threshold", files{"pytest.ini": pytest + "addopts = --cov\r\n", ".coveragerc": "[report]\r\nfail_under = 90\r\n"}},
		{"", files{"pytest.ini": pytest, ".coveragerc": "[report]\nfail_under = 90\n"}},
		{"", files{"pytest.ini": pytest, "Makefile": "check: lint test\nlint:\n\truff check\ntest:\n\t$(PY) -m \\\n\t\tpytest\n"}},
		{"`make check`", files{"pytest.ini": pytest, "Makefile": "test:\r\n\tpytest\r\ncheck: test\r\n\t./e2e.sh\r\n"}},
		{"`make check`", files{"Makefile": "test:\n\t./unit\ncheck:\n\t./other\n"}},
		{"", files{"Makefile": "test: check\ncheck:\n\t./unit\n"}},
		{"ctest", files{"CMakeLists.txt": "enable_testing()\n"}},
	} {
		root := t.TempDir()
		for name, text := range c.files {
			if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		projects := Survey(root, []string{root}, nil)
		for _, p := range projects {
			for _, o := range p.Omissions(projects) {
				got = append(got, o.What)
			}
		}
		if len(got) != min(len(c.want), 1) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%q: got %q, want one with %q", c.files, got, c.want)
		}
	}
}
