package trace

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTheLoadersCacheIsReadAsLdconfigReadsIt(t *testing.T) {
	out, err := exec.Command("/sbin/ldconfig", "-p").Output()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("this machine has no ldconfig")
	}
	entries, count := readLoaderCache(loaderCache), 0
	for line := range strings.Lines(string(out)) {
		if words := strings.Fields(line); slices.Contains(words, "=>") {
			if count++; !slices.Contains(entries[words[0]], words[len(words)-1]) {
				t.Errorf("%q is missing from %q", line, entries[words[0]])
			}
		}
	}
	if count == 0 {
		t.Fatalf("ldconfig listed no library: %v", err)
	}
	data, _ := os.ReadFile(loaderCache)
	cut := filepath.Join(t.TempDir(), "cut")
	if write(t, cut, string(data[:60])); readLoaderCache(cut) != nil {
		t.Error("a cache that is cut short was read")
	}
}
