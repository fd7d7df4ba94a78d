package methods

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// TestTheStandardMethodsAreKnown reads the Go that runs it.
func TestTheStandardMethodsAreKnown(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, "std").Output()
	if err != nil || len(out) == 0 {
		t.Fatal(err)
	}
	for path := range strings.Lines(string(out)) {
		src, err := os.ReadFile(strings.TrimSpace(path))
		if unknown := Required(src); err != nil || len(unknown) > 0 {
			t.Errorf("%s: %v %v", strings.TrimSpace(path), unknown, err)
		}
	}
}
