package gotools

import (
	"testing"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

func FuzzOutput(f *testing.F) {
	f.Add("# m\n{\n\t\"m\": {\"printf\": [{\"posn\": \"/w/a.go:1:2\", \"message\": \"no\"}]}\n}\nvet: b.go:2:3: undefined: x\n", 1)
	f.Add(`{"Issues":[{"FromLinter":"typecheck","Text":": # m\n./a.go:1:2: no"}]}`, 1)
	f.Add("go: no such tool", 1)
	f.Fuzz(func(t *testing.T, text string, code int) {
		for _, read := range []reader{readVet, readLint} {
			findings, ok := read("/w", toolchain.Outcome{ExitCode: code, Files: map[string][]byte{adapter.ReportFile: []byte(text)}})
			if ok && code != 0 && len(findings) == 0 {
				t.Errorf("a clean verdict with status %d", code)
			}
		}
	})
}
