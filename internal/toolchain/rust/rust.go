// Package rust adapts cargo and clippy. Cargo builds the tests and says how it
// would start each; assay then starts them itself, one action a test.
package rust

import (
	"os"
	"path/filepath"

	"github.com/assay-build/assay/internal/toolchain"
)

const manifestName = "Cargo.toml"

// Ecosystem returns Rust's tools.
func Ecosystem() toolchain.Ecosystem {
	return toolchain.Ecosystem{
		Name: "rust", Markers: []string{manifestName},
		Runners:  []toolchain.Runner{{Tool: toolchain.Tool{Name: "cargo", Cmd: "cargo test", Detect: detect}}},
		Checkers: []toolchain.Checker{{Tool: toolchain.Tool{Name: "clippy", Cmd: "cargo clippy", Detect: detect}}},
		Builders: []toolchain.Builder{{Tool: toolchain.Tool{Name: "cargo", Cmd: "cargo build", Detect: detect}}},
	}
}

func detect(p toolchain.Project) toolchain.Evidence {
	if _, err := os.Stat(filepath.Join(p.Dir, manifestName)); err != nil {
		return toolchain.Evidence{}
	}
	return toolchain.Evidence{Strength: toolchain.Configuration, File: manifestName}
}
