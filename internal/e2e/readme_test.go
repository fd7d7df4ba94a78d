package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const checkout = "../.."

// readmeBlock returns the README's first block of code in a language.
func readmeBlock(t *testing.T, language string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(checkout, "README.md"))
	_, block, found := strings.Cut(string(text), "```"+language+"\n")
	if err != nil || !found {
		t.Fatalf("the README has no %s block: %v", language, err)
	}
	block, _, _ = strings.Cut(block, "```")
	return block
}

func TestReadmeCommands(t *testing.T) {
	bin, store := t.TempDir(), t.TempDir()
	var printed strings.Builder
	for line := range strings.Lines(readmeBlock(t, "sh")) {
		if strings.HasPrefix(line, "scripts/test ") {
			// That is the command which runs this test.
			if ci, _ := os.ReadFile(filepath.Join(checkout, ".ci", "run")); !strings.Contains(string(ci), "scripts/test") {
				t.Error("CI does not run the README's test command")
			}
			continue
		}
		cmd := exec.Command("sh", "-c", line)
		cmd.Dir = checkout
		cmd.Env = append(cmd.Environ(), "GOBIN="+bin, "ASSAY_CACHE_DIR="+store)
		out, err := cmd.CombinedOutput()
		if printed.Write(out); err != nil {
			t.Fatalf("%s%v\n%s", line, err, out)
		}
	}
	if !strings.Contains(printed.String(), "6 passed, 0 failed") {
		t.Errorf("the example did not pass:\n%s", &printed)
	}
	if out, err := exec.Command(filepath.Join(bin, "assay"), "--version").CombinedOutput(); err != nil {
		t.Errorf("the installed binary: %v\n%s", err, out)
	}
}

func TestReadmeTranscript(t *testing.T) {
	needNamespaces(t)
	dir, store := t.TempDir(), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(checkout, "examples", "shop"))); err != nil {
		t.Fatal(err)
	}
	varying := regexp.MustCompile(`[\d.]+m?s\b|seed \d+`)
	steady := func(text string) string { return strings.TrimSpace(varying.ReplaceAllString(text, "N")) }
	for _, step := range strings.Split("\n"+readmeBlock(t, "console"), "\n$ ")[1:] {
		line, want, _ := strings.Cut(step, "\n")
		cmd := exec.Command("sh", "-c", line)
		cmd.Dir = dir
		cmd.Env = append(cmd.Environ(), "ASSAY_CACHE_DIR="+store, "GITHUB_ACTIONS=", "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
		out, _ := cmd.CombinedOutput() // The transcript shows a failure.
		// A slow machine adds lines above those that end a run.
		if got := steady(string(out)); !strings.HasSuffix(got, steady(want)) || want == "" && got != "" {
			t.Errorf("$ %s\ngot:\n%s\nwant:\n%s", line, out, want)
		}
	}
}
