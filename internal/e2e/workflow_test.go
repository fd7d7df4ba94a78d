package e2e

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestWorkflowSteps(t *testing.T) {
	needProgram(t, "bash")
	needProgram(t, "jq")
	testscript.Run(t, scriptParams("testdata/workflow"))
}
