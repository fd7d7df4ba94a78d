// Package rust adapts cargo and clippy. Cargo builds the tests and says how it
// would start each; assay then starts them itself, one action a test.
package rust

import (
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
	"github.com/assay-build/assay/internal/workspace"
)

const manifestName = "Cargo.toml"

// Ecosystem returns Rust's tools.
func Ecosystem() toolchain.Ecosystem {
	detect := adapter.ConfiguredBy(manifestName)
	return toolchain.Ecosystem{
		Name: "rust", Markers: []string{manifestName}, Member: isMember,
		Manifests: []string{manifestName}, Foreign: []string{"target"},
		LockFiles: []string{"Cargo.lock", "rust-toolchain", "rust-toolchain.toml"},
		Homes:     map[string]string{"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup"}, Choices: []string{"RUSTUP_TOOLCHAIN"},
		VariableUse: `env::var(?:_os)?\(\s*"NAME`,
		Runners:     []toolchain.Runner{{Tool: toolchain.Tool{Name: "cargo", Cmd: "cargo test", Detect: detect}, Units: units}},
		Checkers:    []toolchain.Checker{{Tool: toolchain.Tool{Name: "clippy", Cmd: "cargo clippy", Detect: detect}, Check: check}},
		Builders:    []toolchain.Builder{{Tool: toolchain.Tool{Name: "cargo", Cmd: "cargo build", Detect: detect}, Build: build}},
	}
}

type cargoWorkspace struct {
	Members, Exclude []string
	DefaultMembers   []string `toml:"default-members"`
}

// workspaceOf returns nil unless dir is the root of a workspace.
func workspaceOf(dir string) *cargoWorkspace {
	var manifest struct{ Workspace *cargoWorkspace }
	// Cargo says what is wrong with a manifest.
	_ = toml.Unmarshal([]byte(adapter.Text(dir, manifestName)), &manifest)
	return manifest.Workspace
}

// isMember follows cargo, to which a package below a workspace belongs unless it
// is excluded or is a workspace itself.
func isMember(inner, outer toolchain.Project) bool {
	w := workspaceOf(outer.Dir)
	holds := func(name string) bool { return workspace.Within(filepath.Join(outer.Dir, name), inner.Dir) }
	return w != nil && workspaceOf(inner.Dir) == nil && (slices.ContainsFunc(w.Members, holds) || !slices.ContainsFunc(w.Exclude, holds))
}

// scope selects all the packages of a workspace, unless it names its default ones.
func scope(p toolchain.Project) []string {
	if w := workspaceOf(p.Dir); w != nil && w.DefaultMembers == nil {
		return []string{"--workspace"}
	}
	return nil
}
