package probe

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
)

// No test runs on a Mac, so this one goes as far as Linux can.
func TestTheReporterLinksForMacOS(t *testing.T) {
	dir := t.TempDir()
	text := Reporter("m_test", &gocmd.Environment{Dir: dir, Settings: map[string]string{"GOVERSION": runtime.Version(), "GOOS": "darwin", "GOARCH": runtime.GOARCH}}, false)
	if bytes.Contains(text, []byte("/proc")) || !bytes.Contains(text, []byte("testlog.logger")) {
		t.Errorf("it should have the recorder, and not need /proc:\n%s", text)
	}
	// The oldest go line allows the least syntax.
	err := errors.Join(os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module m\ngo 1.0\n"), 0o600), os.WriteFile(filepath.Join(dir, ReporterFile), text, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("go", "test", "-c", "-vet=off")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOOS=darwin")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}
