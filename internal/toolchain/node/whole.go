package node

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/internal/toolchain"
)

// wholeScript runs a script as one test. It serves a suite whose script starts no runner that assay drives.
var wholeScript = toolchain.Runner{
	Tool:    toolchain.Tool{Name: "npm", Cmd: "npm test", Detect: func(toolchain.Project) toolchain.Clue { return toolchain.Clue{} }},
	Follows: func(p toolchain.Project, script string) bool { return readManifest(p.Dir).Scripts[script] != "" },
	Units:   scriptUnits,
}

func scriptUnits(_ context.Context, _ toolchain.Steps, p toolchain.Project) ([]toolchain.Unit, error) {
	script, m := cmp.Or(p.Suite.Script, testScript), readManifest(p.Dir)
	if m.Scripts[script] == "" || p.Suite.Within != "" {
		return nil, m.err
	} else if _, err := exec.LookPath("npm"); err != nil {
		return nil, toolchain.Missing("npm", p, installNode)
	}
	test := toolchain.Test{Name: script, File: filepath.Join(p.Dir, manifestFile), Line: 1}
	return []toolchain.Unit{{
		File: test.File, Listed: true, Tests: []toolchain.Test{test},
		Command: func(_ string, args []string) toolchain.Command {
			c := command(p)
			c.Args = slices.Concat([]string{"npm", "run", "--no-update-notifier", script, "--"}, p.Suite.Args, args)
			return c
		},
		Read: func(_ string, outcome toolchain.Outcome) ([]toolchain.Result, bool) {
			return toolchain.JudgedByExit(test, outcome)
		},
	}}, nil
}
