package e2e

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestGoTools(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "golangci-lint")
	testscript.Run(t, backdating(scriptParams("testdata/gotools")))
}
