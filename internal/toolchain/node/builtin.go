package node

import (
	"context"
	"os/exec"
	"slices"
	"strings"

	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/adapter"
)

// builtin is `node --test`.
var builtin = runner{
	name: "node", cmd: "node --test",
	switches: "--test --watch --experimental-test-coverage --test-update-snapshots",
	valued: `--test-reporter --test-reporter-destination --test-concurrency --test-coverage-lines --test-coverage-branches
		--test-coverage-functions --test-coverage-include --test-coverage-exclude`,
}

// nodeValued are those of node's flags whose value may be the next word.
var nodeValued = strings.Fields(`-r --require --import --loader --experimental-loader -C --conditions --env-file --env-file-if-exists
	--test-name-pattern --test-skip-pattern --test-timeout --test-shard --test-isolation --test-global-setup --disable-warning`)

func builtinUnits(ctx context.Context, steps toolchain.Steps, p toolchain.Project) ([]toolchain.Unit, error) {
	script, err := builtin.invocation(p)
	if err != nil {
		return nil, err
	} else if _, err := exec.LookPath("node"); err != nil {
		return nil, toolchain.Missing("Node.js", p, installNode)
	}
	base := command(p)
	base.Env, base.Wanted = slices.Concat(base.Env, script.env), []string{adapter.ReportFile}
	flags, paths := script.separate(nodeValued)
	const driver = toolchain.Folder + "/node.cjs"
	form := func(o order, args ...string) toolchain.Command {
		c := builtin.ordered(base, o)
		c.Args = slices.Concat([]string{"node"}, args)
		return c
	}
	o := newOrder(p, "")
	found, err := builtin.list(ctx, steps, form(o, append([]string{driver}, paths.expanded(p.Dir)...)...))
	if err != nil {
		return nil, err
	}
	return builtin.unitsOf(steps, p, found.Files, readReport, nil, func(file, _ string, args []string) toolchain.Command {
		own := o
		own.Files = []string{file}
		return form(own, slices.Concat([]string{"--test", "--test-reporter=" + driver}, flags.literal(), args, []string{file})...)
	}), nil
}
