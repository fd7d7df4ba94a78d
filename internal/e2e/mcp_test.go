package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/assay-build/assay/internal/event"
)

// agent is the SDK's client, connected to `assay mcp`.
type agent struct {
	*mcp.ClientSession
	t      *testing.T
	server *exec.Cmd
	// progressed gets a value for each progress notification that is waited for.
	progressed chan struct{}
}

func newAgent(t *testing.T, p *project, args ...string) *agent {
	t.Helper()
	a := &agent{t: t, server: p.command(append([]string{"mcp"}, args...)...), progressed: make(chan struct{}, 1)}
	a.server.Stderr = os.Stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) {
			select {
			case a.progressed <- struct{}{}:
			default:
			}
		},
	})
	var err error
	if a.ClientSession, err = client.Connect(t.Context(), &mcp.CommandTransport{Command: a.server}, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.Close() }) // Tests that care how it ends close it themselves.
	return a
}

type toolAnswer[T any] struct {
	Schema      int
	Command     string
	OK          bool
	Data        T
	Diagnostics []event.Diagnostic
	isError     bool
	text        string
}

func callTool[T any](a *agent, name, arguments string) (answer toolAnswer[T]) {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if err != nil {
		a.t.Fatal(err)
	}
	text := result.Content[0].(*mcp.TextContent).Text
	var structured toolAnswer[T]
	again, err := json.Marshal(result.StructuredContent)
	if err = errors.Join(err, json.Unmarshal([]byte(text), &answer), json.Unmarshal(again, &structured)); err != nil {
		a.t.Fatalf("%v in %s", err, text)
	}
	if answer.Schema != 1 || answer.Command != name || !reflect.DeepEqual(answer, structured) {
		a.t.Fatalf("the text is %s\nand the structured content %s", text, again)
	}
	answer.isError, answer.text = result.IsError, text
	return answer
}

func TestMCPServesEveryTool(t *testing.T) {
	t.Parallel()
	needNamespaces(t)
	const sum = "package sum\n\nimport \"fmt\"\n\nfunc Add(a, b int) int { return a %s b }\n\nfunc Show() string { return fmt.Sprintf(\"%s\", 1) }\n"
	p := newProject(t, map[string]string{
		"go.mod":     "module example.com/m\n\ngo 1.26\n",
		"assay.toml": "[action.copy]\nrun = [\"cp\", \"go.mod\", \"out/copy\"]\noutputs = [\"out/copy\"]\n[action.broken]\nrun = [\"false\"]\n",
		"sum/sum.go": fmt.Sprintf(sum, "-", "%d"),
		"sum/sum_test.go": `package sum

import (
	"strings"
	"testing"
)

func TestFirst(t *testing.T) {}

func TestSum(t *testing.T) {
	if got := Add(2, 1); got != 3 {
		t.Errorf("got %d, want 3", got)
		println(strings.Repeat("noise\n", 50_000))
	}
}
`})
	a := newAgent(t, p)
	listed, err := a.ListTools(t.Context(), nil)
	if err != nil || len(listed.Tools) != 6 {
		t.Fatalf("got %+v, %v", listed, err)
	}

	failed := callTool[event.Summary](a, "test", `{"directory": "sum"}`)
	if failed.OK || failed.isError || failed.Data.Counts.Total != 2 || len(failed.text) > 3<<10 || !strings.Contains(failed.text, `"mcp.shortened"`) {
		t.Fatal(failed.text)
	}
	if f := failed.Data.Tests[0].Failure; f == nil || f.File != "sum/sum_test.go" || f.Line != 12 || !strings.HasPrefix(f.Rerun, "assay -C sum test ./sum:Test") {
		t.Errorf("the first test has the failure %+v", f)
	}
	if shown := callTool[struct{ Tests []event.Test }](a, "show", `{"targets": ["./sum:TestSum"]}`); len(shown.Data.Tests[0].Output) < 8<<10 || len(shown.text) > 32<<10 {
		t.Error(shown.text)
	}
	p.write(map[string]string{"sum/sum.go": fmt.Sprintf(sum, "+", "%d")})
	why := callTool[struct{ Tests []event.Explanation }](a, "why", `{"targets": ["sum"]}`)
	if e := why.Data.Tests; len(e) != 2 || e[0].ID != "./sum:TestSum" || e[0].Cached || !e[1].Cached {
		t.Error(why.text)
	}
	if mended := callTool[event.Summary](a, "test", `{}`); !mended.OK || mended.Data.Counts.Executed != 1 || mended.Data.Counts.Cached != 1 || len(mended.Data.Tests) > 0 {
		t.Error(mended.text)
	}
	_, own := p.test("-v")
	if cached := callTool[event.Summary](a, "test", `{"verbose": true}`); !reflect.DeepEqual(cached.Data.Tests, own.Data.Tests) {
		t.Errorf("got %s, and from --json %+v", cached.text, own.Data.Tests)
	}

	if found := callTool[event.Detected](a, "detect", `{}`); !found.OK || found.Data.TestRunner.Name != "go" {
		t.Error(found.text)
	}
	if built := callTool[event.Built](a, "build", `{"targets": ["copy"]}`); !built.OK || !slices.Equal(built.Data.Artifacts, []string{"out/copy"}) {
		t.Error(built.text)
	}
	if built := callTool[event.Built](a, "build", `{"targets": ["broken"]}`); built.OK || built.isError || !built.Data.Actions[0].Failed {
		t.Error(built.text)
	}
	p.write(map[string]string{"sum/sum.go": fmt.Sprintf(sum, "+", "%s")})
	if checked := callTool[event.Checked](a, "check", `{}`); checked.OK || checked.isError || checked.Diagnostics[0].File != "sum/sum.go" || checked.Diagnostics[0].Line != 7 {
		t.Error(checked.text)
	}

	if refused := callTool[struct{}](a, "test", `{"directory": "nowhere"}`); refused.OK || !refused.isError || refused.Diagnostics[0].Code != event.UsageInvalid {
		t.Error(refused.text)
	}
	if result, err := a.CallTool(t.Context(), &mcp.CallToolParams{Name: "test", Arguments: json.RawMessage(`{"target": "sum"}`)}); err != nil || !result.IsError {
		t.Errorf("a misspelt argument gave %+v, %v", result, err)
	}
	if err := a.Close(); err != nil {
		t.Errorf("at the end of its input: %v", err)
	}
}

func TestMCPEndsACallThatIsCancelledOrInterrupted(t *testing.T) {
	t.Parallel()
	// The hanging test holds a pipe open, whose reader sees when its process is gone.
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	p := newProject(t, map[string]string{
		"go.mod": "module example.com/m\n\ngo 1.26\n",
		"m_test.go": `package m

import (
	"os"
	"testing"
	"time"
)

func TestQuick(t *testing.T) {}

func TestHangs(t *testing.T) {
	pipe, _ := os.OpenFile(os.Getenv("PIPE"), os.O_WRONLY, 0)
	defer pipe.Close()
	time.Sleep(time.Hour)
}
`})
	a := newAgent(t, p, "--sandbox", "off", "--env", "PIPE="+pipe, "-p", "2", "-timeout", "0")
	for _, end := range []func(context.CancelFunc){
		func(cancel context.CancelFunc) { cancel() },
		func(context.CancelFunc) { _ = a.server.Process.Signal(os.Interrupt) },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		params := &mcp.CallToolParams{Name: "test"}
		params.SetProgressToken("run")
		go func() { _, _ = a.CallTool(ctx, params) }() // It has no answer to judge.
		<-a.progressed
		held, err := os.Open(pipe)
		if err != nil {
			t.Fatal(err)
		}
		end(cancel)
		if _, err := held.Read(make([]byte, 1)); !errors.Is(errors.Join(err, held.Close()), io.EOF) {
			t.Fatal(err)
		}
	}
	_ = a.Wait() // The exit code tells more.
	if _ = a.Close(); a.server.ProcessState.ExitCode() != 130 {
		t.Errorf("the server ended with %v", a.server.ProcessState)
	}
}
