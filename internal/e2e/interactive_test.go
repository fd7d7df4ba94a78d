package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// cartFiles has a test that passes, one that fails at line 9, and one in another
// package that hangs.
func cartFiles() map[string]string {
	return map[string]string{
		"go.mod":       goMod,
		"cart/cart.go": cartSource("2"),
		"cart/cart_test.go": `package cart

import "testing"

func TestAdd(t *testing.T) { t.Log("all is well") }

func TestTotal(t *testing.T) {
	if got := Total(); got != 3 {
		t.Fatalf("é😀 got %d, want 3\x1b[2J", got)
	}
}
`,
		"slow/slow_test.go": "package slow\n\nimport (\"testing\"; \"time\")\n\nfunc TestHangs(t *testing.T) { time.Sleep(time.Hour) }\n",
	}
}

func cartSource(total string) string {
	return "package cart\n\nfunc Total() int { _ = \"é😀\"; return " + total + " }\n"
}

// awaitHang returns once TestHangs has a process.
func awaitHang(t *testing.T, tmp string) {
	t.Helper()
	eventually(t, "the test that hangs", func() bool {
		return strings.Contains(strings.Join(processesWith(filepath.Dir(tmp)), "\n"), "TestHangs")
	})
}

func expectNoScratch(t *testing.T, tmp string) {
	t.Helper()
	if left, _ := filepath.Glob(filepath.Join(tmp, "assay-*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	eventually(t, "every process to end", func() bool { return len(processesWith(tmp)) == 0 })
}

// pane is assay on a terminal, in a tmux server of its own.
type pane struct {
	t      *testing.T
	socket string
}

func (p *project) onTerminal(t *testing.T, args ...string) *pane {
	t.Helper()
	needProgram(t, "tmux")
	dir, err := os.MkdirTemp("", "tmux") // A socket's path must be short.
	if err != nil {
		t.Fatal(err)
	}
	s := &pane{t, filepath.Join(dir, "socket")}
	t.Cleanup(func() {
		_ = exec.Command("tmux", "-S", s.socket, "kill-server").Run()
		_ = os.RemoveAll(dir)
	})
	assay := p.command(args...)
	start := exec.Command("tmux", append([]string{
		"-S", s.socket, "-u", "-f", os.DevNull, "new-session", "-d", "-x", "100", "-y", "24",
		"sh", "-c", `"$@"; echo "exit $?"; read -r line`, "sh",
	}, assay.Args...)...)
	start.Dir, start.Env = assay.Dir, assay.Env
	if out, err := start.CombinedOutput(); err != nil {
		t.Fatalf("tmux: %v\n%s", err, out)
	}
	return s
}

func (s *pane) tmux(args ...string) string {
	s.t.Helper()
	out, err := exec.Command("tmux", append([]string{"-S", s.socket, "-u"}, args...)...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("tmux %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// press sends keys, and waits for the screen to match a pattern.
func (s *pane) press(keys, pattern string) {
	s.t.Helper()
	if keys != "" {
		s.tmux(append([]string{"send-keys"}, strings.Fields(keys)...)...)
	}
	want, screen := regexp.MustCompile("(?s)"+pattern), ""
	defer func() {
		if !want.MatchString(screen) {
			s.t.Log(screen)
		}
	}()
	eventually(s.t, pattern, func() bool {
		screen = s.tmux("capture-pane", "-p")
		return want.MatchString(screen)
	})
}

func TestInteractiveRunsReportsAndWatches(t *testing.T) {
	t.Parallel()
	p := newProject(t, cartFiles())
	tmp := p.isolate()
	p.env = append(p.env, "NO_COLOR=yes")
	s := p.onTerminal(t, "test", "--interactive", "./cart")
	s.press("", "cart/.*cart_test.go.*· TestAdd.*· TestTotal")
	s.press("total Enter", "✗ TestTotal  é😀 ?got 2, want 3.*1 failed in")
	s.press("Escape", "· TestAdd.*❯ +✗ TestTotal")
	s.press("Right", "FAIL  ./cart:TestTotal.*rerun: assay test ./cart:TestTotal")
	s.press("q a", "✓ TestAdd.*1 failed, 1 passed in")
	s.press("f", "1 failed in")
	s.press("Up Space", "all is well")
	s.press("q", "✓ TestAdd")
	if screen := s.tmux("capture-pane", "-p", "-e"); regexp.MustCompile(`\x1b\[([0-9]+;)*3[0-8]`).MatchString(screen) {
		t.Errorf("colour despite NO_COLOR: %q", screen)
	}
	s.tmux("resize-window", "-x", "14", "-y", "1")
	s.press("", `^❯ ✓ TestAdd\s*$`)
	s.tmux("resize-window", "-x", "100", "-y", "24")

	s.press("w", "watch on.*1 failed, 1 passed, 1 cached")
	p.write(map[string]string{"cart/cart.go": cartSource("y")})
	s.press("", "error cart/cart.go:3  undefined: y")
	p.write(map[string]string{"cart/cart.go": cartSource("3"), "cart/new_test.go": "package cart\n\nimport \"testing\"\n\nfunc TestNew(*testing.T) {}\n"})
	s.press("", "✓ TestTotal.*✓ TestNew")
	s.press("Enter", "watch on.* 1 passed(, 1 cached)? in")
	s.press("C-c", "exit 130")
	expectNoScratch(t, tmp)
}

func TestInteractiveQuitsDuringARun(t *testing.T) {
	t.Parallel()
	for name, quit := range map[string]func(*pane){
		"ctrl-c":  func(s *pane) { s.press("C-c", "exit 130") },
		"hang-up": func(s *pane) { s.tmux("kill-server") },
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, cartFiles())
			tmp := p.isolate()
			s := p.onTerminal(t, "test", "--interactive", "--watch", "./slow")
			s.press("", "watch on.*[⠋-⠿] TestHangs")
			awaitHang(t, tmp)
			quit(s)
			eventually(t, "assay to end", func() bool { return len(processesWith(filepath.Dir(tmp))) == 0 || name == "ctrl-c" })
			expectNoScratch(t, tmp)
		})
	}
}

func TestInteractiveUsageErrors(t *testing.T) {
	t.Parallel()
	p := newProject(t, cartFiles())
	cmd := p.command("test", "--interactive")
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "--json") {
		t.Errorf("without a terminal: exit %d: %s", cmd.ProcessState.ExitCode(), out)
	}
	if code, e := p.test("--interactive"); code != 2 {
		t.Errorf("with --json: exit %d: %+v", code, e)
	}
	p.onTerminal(t, "test", "--interactive", "./nowhere").press("", "nowhere is not a folder.*exit 2")
}
