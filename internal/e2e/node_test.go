package e2e

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestNode(t *testing.T) {
	needNamespaces(t)
	for _, program := range []string{"node", "npm", "pnpm", "jest", "vitest", "mocha", "eslint", "tsc", "bun"} {
		needProgram(t, program)
	}
	testscript.Run(t, scriptParams("testdata/node"))
}
