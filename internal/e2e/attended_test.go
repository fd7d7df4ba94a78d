package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"net/rpc/jsonrpc"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func hangingProject(t *testing.T) *project {
	t.Helper()
	return newProject(t, map[string]string{"go.mod": goMod, "m_test.go": `package m

import (
	"os"
	"testing"
	"time"
)

func TestHang(t *testing.T) {
	t.Run("sub", func(t *testing.T) {
		t.Log("step one", os.Getenv("API_TOKEN"))
		time.Sleep(time.Hour)
	})
}

func TestStop(t *testing.T) {
	url := os.Getenv("DATABASE_URL")
	t.Log(url)
}
`})
}

// untilLine starts a command, and returns once it has printed a line with some text. rest waits for its end.
func untilLine(t *testing.T, cmd *exec.Cmd, text string) (line string, rest func() string) {
	t.Helper()
	out, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	reader, before := bufio.NewReader(out), ""
	for !strings.Contains(line, text) {
		before += line
		if line, err = reader.ReadString('\n'); err != nil {
			t.Fatalf("it ended without %q:\n%s%s", text, before, line)
		}
	}
	return line, func() string {
		all, _ := io.ReadAll(reader)
		_ = cmd.Wait() // The caller judges the exit code.
		return string(all)
	}
}

func TestOutputIsLiveAndOutlastsAnInterrupt(t *testing.T) {
	t.Parallel()
	p := hangingProject(t)
	p.env = []string{"API_TOKEN=hunter2hunter2hunter2"}
	for _, level := range []string{"auto", "off"} {
		for signal, want := range map[os.Signal]string{os.Interrupt: "step one [redacted]", syscall.SIGQUIT: "m_test.go:12"} {
			cmd := p.command("test", "-v", "TestHang", "--env", "API_TOKEN", "--sandbox", level)
			line, rest := untilLine(t, cmd, "step one")
			_ = cmd.Process.Signal(signal)
			_, report, _ := strings.Cut(rest(), "was stopped, and had printed:")
			shown, _ := p.command("show", "TestHang").Output()
			if !strings.Contains(line, "[redacted]") || !strings.Contains(report, want) || !strings.Contains(string(shown), want) || cmd.ProcessState.ExitCode() != 130 {
				t.Errorf("sandbox %s, %v: exit %d after %q, and want %q in both of:\n%s\n%s", level, signal, cmd.ProcessState.ExitCode(), line, want, report, shown)
			}
		}
	}

	cmd := p.command("test", "-json")
	line, rest := untilLine(t, cmd, "step one")
	var e struct{ Action, Test string }
	if err := json.Unmarshal([]byte(line), &e); err != nil || e.Action != "output" || e.Test != "TestHang/sub" {
		t.Errorf("got %s: %v", line, err)
	}
	_ = cmd.Process.Signal(os.Interrupt)
	if after := rest(); !strings.Contains(after, `"Action":"fail","Package":"example.com/m","Test":"TestHang"`) {
		t.Errorf("the stream leaves the test running:\n%s", after)
	}
}

func TestExecHasATerminalAndADatabase(t *testing.T) {
	t.Parallel()
	needNamespaces(t)
	needProgram(t, "psql")
	const script = `trap 'exit 5' INT; stty size; read -r n </dev/tty; psql -h localhost -p 5432 -Atc "select 'answer ' || $n * 7"; while :; do sleep 0.1; done`
	s := hangingProject(t).onTerminal(t, "exec", "--", "sh", "-c", script)
	s.press("", "24 100")
	s.press("6 Enter", "answer 42")
	s.press("C-c", "exit 5")
}

func TestDebugStopsAtABreakpoint(t *testing.T) {
	t.Parallel()
	needNamespaces(t)
	needProgram(t, "dlv")
	needProgram(t, "psql")
	p := hangingProject(t)
	cmd := p.command("debug", ".:TestStop", "--seed", "7")
	cmd.Stdin = strings.NewReader("break m_test.go:18\ncontinue\nprint url\nexit\n")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), `"postgres://postgres:postgres@127.0.0.1:5432/`) {
		t.Errorf("%v\n%s", err, out)
	}

	cmd = p.command("debug", "m_test.go:17", "--listen", "127.0.0.1:0")
	line, rest := untilLine(t, cmd, "listening at 127.0.0.1:")
	client, err := jsonrpc.Dial("tcp", strings.TrimSpace(strings.TrimPrefix(line, "listening at ")))
	if err != nil {
		t.Fatal(err)
	}
	var answer struct{ State struct{ Exited bool } }
	err = client.Call("RPCServer.Command", map[string]string{"name": "continue"}, &answer)
	_ = client.Close()
	if out := rest(); err != nil || !answer.State.Exited || !strings.Contains(out, "--- PASS: TestStop") {
		t.Errorf("%v, %+v\n%s", err, answer, out)
	}
}
