package lsp

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/sourcegraph/jsonrpc2"

	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/workspace"
)

type deaf struct{}

func (deaf) Handle(context.Context, *jsonrpc2.Conn, *jsonrpc2.Request) {}

// connect returns a client, and what Serve returns.
func connect(t *testing.T) (*jsonrpc2.Conn, <-chan bool) {
	t.Setenv("ASSAY_CACHE_DIR", filepath.Join(t.TempDir(), "store"))
	near, far := net.Pipe()
	orderly := make(chan bool, 1)
	go func() { orderly <- Serve(t.Context(), far, far, Options{Log: io.Discard}) }()
	return jsonrpc2.NewConn(t.Context(), jsonrpc2.NewBufferedStream(near, jsonrpc2.VSCodeObjectCodec{}), deaf{}), orderly
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLifeCycle(t *testing.T) {
	client, orderly := connect(t)
	for _, step := range []struct {
		method string
		params command
		code   int64
	}{
		{method: "textDocument/codeLens", code: codeNotInitialized},
		{method: "initialize"},
		{method: "initialize", code: jsonrpc2.CodeInvalidRequest},
		{method: "textDocument/hover", code: jsonrpc2.CodeMethodNotFound},
		{method: "textDocument/codeLens"},
		{"workspace/executeCommand", command{Command: runCommand}, jsonrpc2.CodeInvalidParams},
		{"workspace/executeCommand", runs("", target{URI: "untitled:1"}), jsonrpc2.CodeInvalidParams},
		{method: "shutdown"},
		{method: "textDocument/codeLens", code: jsonrpc2.CodeInvalidRequest},
	} {
		err := client.Call(t.Context(), step.method, step.params, nil)
		if refusal, _ := errors.AsType[*jsonrpc2.Error](err); err != nil && (refusal == nil || refusal.Code != step.code) || err == nil && step.code != 0 {
			t.Errorf("%s: got %v, want code %d", step.method, err, step.code)
		}
	}
	if must(t, client.Notify(t.Context(), "exit", nil)); !<-orderly {
		t.Error("an exit after shutdown was not orderly")
	}
	if _, err := os.Stat(os.Getenv("ASSAY_CACHE_DIR")); err == nil {
		t.Error("the server made a store without running anything")
	}
}

func TestExitWithoutShutdown(t *testing.T) {
	client, orderly := connect(t)
	if must(t, client.Notify(t.Context(), "exit", nil)); <-orderly {
		t.Error("it was orderly")
	}
}

func TestSpansCountUTF16Units(t *testing.T) {
	text := newText("a.go", "package a\r\n\t_ = \"é😀\" + y\r\n")
	for column, want := range map[int]span{0: {position{1, 1}, position{1, 14}}, 17: {position{1, 13}, position{1, 14}}, 99: {position{1, 14}, position{1, 14}}} {
		if got := text.span(2, column); got != want {
			t.Errorf("column %d: got %v, want %v", column, got, want)
		}
	}
}

func TestPathsAreSpeltThroughTheClientsLinks(t *testing.T) {
	top := workspace.Resolve(t.TempDir())
	must(t, os.MkdirAll(filepath.Join(top, "disk", "café au lait", "sub"), 0o755))
	must(t, os.Symlink(filepath.Join(top, "disk", "café au lait"), filepath.Join(top, "café au lait")))
	s := newState()
	if got, want := s.locate(uri("file://"+top+"/caf%c3%a9%20au%20lait/sub/new/a.go")), top+"/disk/café au lait/sub/new/a.go"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for path, want := range map[string]string{"/disk/café au lait/b.go": "/café au lait/b.go", "/disk/other/b.go": "/disk/other/b.go"} {
		if got := s.aliases.spell(top + path); got != top+want {
			t.Errorf("got %s, want %s", got, top+want)
		}
	}
}

func TestFailuresFollowEdits(t *testing.T) {
	const (
		head  = "package a\n"
		one   = "func TestOne(t *testing.T) {\n\tt.Fatal()\n}\n"
		other = "func TestOther(t *testing.T) {\n\tt.Fatal()\n}\n"
	)
	at := &event.Failure{Message: "no", File: "a_test.go", Line: 3, Source: "t.Fatal()"}
	for name, c := range map[string]struct {
		text    string
		failure *event.Failure
		want    []int
	}{
		"as it ran":               {head + one + other, at, []int{3}},
		"moved below its twin":    {head + other + one, at, []int{6}},
		"line rewritten":          {head + "func TestOne(t *testing.T) {\n\tt.Error()\n}\n" + other, at, []int{3}},
		"moved and line removed":  {head + "\n\n\nfunc TestOne(t *testing.T) {\n}\n", at, []int{5}},
		"test removed":            {head + other, at, nil},
		"no place":                {head + one, &event.Failure{Message: "timed out"}, []int{2}},
		"place outside workspace": {head + one, &event.Failure{File: "../x.go", Line: 3}, []int{2}},
	} {
		t.Run(name, func(t *testing.T) {
			root := workspace.Resolve(t.TempDir())
			path := filepath.Join(root, "a_test.go")
			must(t, os.WriteFile(path, []byte(head+one+other), 0o644))
			s := newState()
			s.documents[fileURI(path)], s.workspaces[root] = document{text: newText(path, c.text)}, newWorkspace(root)
			sub := event.Verdict{Name: "TestOne/sub", Status: event.Failed, Failure: c.failure}
			s.workspaces[root].take(map[string]event.Test{".:TestOne": {
				ID: ".:TestOne", Verdict: event.Verdict{Name: "TestOne", Status: event.Failed, Failure: c.failure, Subtests: []event.Verdict{sub}},
			}})
			var got []int
			for _, d := range s.newSheet().fill()[fileURI(path)] {
				got = append(got, d.Range.Start.Line+1)
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestARunsOwnResultStandsUntilTheStoreHasANewOne(t *testing.T) {
	with := func(status event.Status) map[string]event.Test {
		return map[string]event.Test{"id": {Verdict: event.Verdict{Status: status}}}
	}
	w := newWorkspace("/")
	w.take(with(event.Failed))
	w.own = with(event.Passed)
	for _, step := range [][2]event.Status{{event.Failed, event.Passed}, {event.NotRun, event.Passed}, {event.Passed, event.Passed}, {event.Failed, event.Failed}} {
		if w.take(with(step[0])); w.result("id").Status != step[1] {
			t.Errorf("with %s in the store: got %s, want %s", step[0], w.result("id").Status, step[1])
		}
	}
}

func TestCasesOfUnsavedTextHaveLenses(t *testing.T) {
	root := workspace.Resolve(t.TempDir())
	path := filepath.Join(root, "a_test.go")
	must(t, os.WriteFile(path, []byte("package a\n"), 0o644))
	const unsaved = "package a\nfunc TestA(t *testing.T) {\n\tt.Run(\"one row\", func(t *testing.T) {})\n}\n"
	w := newWorkspace(root)
	w.own[".:TestA"] = event.Test{Verdict: event.Verdict{Name: "TestA", Subtests: []event.Verdict{{Name: "TestA/one_row", Status: event.Failed}}}}
	s := &server{}
	s.documents, s.workspaces = map[uri]document{"a": {text: newText(path, unsaved), root: root}}, map[string]*checkout{root: w}
	want := codeLens{span{position{2, 1}, position{2, 40}}, runs("run case · ✗ failed in 0ms", target{"a", "TestA/one_row"})}
	if lenses := s.lenses("a"); len(lenses) != 3 || !reflect.DeepEqual(lenses[2], want) {
		t.Errorf("got %+v, want the last to be %+v", lenses, want)
	}
}
