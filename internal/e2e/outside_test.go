package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/assay-build/assay/internal/event"
)

// outsideModule has assay's own requirements, which are at hand, and this checkout's assaytest.
func outsideModule(t testing.TB) map[string]string {
	t.Helper()
	top, _ := filepath.Abs(checkout)
	mod, sum := readText(t, filepath.Join(top, "go.mod")), readText(t, filepath.Join(top, "go.sum"))
	const name = "github.com/assay-build/assay/assaytest"
	mod = strings.Replace(mod, "github.com/assay-build/assay", "example.com/m", 1)
	return map[string]string{"go.sum": sum, "go.mod": mod + "require " + name + " v0.0.0\nreplace " + name + " => \"" + top + "/assaytest\"\n"}
}

func readText(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// orders is a copy of that example, beside the module that it names.
func orders(t *testing.T) *project {
	t.Helper()
	p := copyOf(t, checkout+"/examples/orders")
	if err := os.CopyFS(filepath.Join(p.dir, "../../assaytest"), os.DirFS(checkout+"/assaytest")); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestOutside(t *testing.T) {
	needNamespaces(t)
	for _, program := range []string{"psql", "curl", "git", "redis-server"} {
		needProgram(t, program)
	}
	params, module := scriptParams("testdata/outside"), outsideModule(t)
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		for name, text := range module {
			if err := os.WriteFile(filepath.Join(env.WorkDir, name), []byte(text), 0o644); err != nil {
				return err
			}
		}
		return setup(env)
	}
	testscript.Run(t, params)
}

// manual is a project made of the examples in docs/outside.md.
func manual(t *testing.T) *project {
	t.Helper()
	files := outsideModule(t)
	files["m_test.go"] = `package m

import ("errors"; "net/http"; "net/smtp"; "os"; "strings"; "testing"; "testing/synctest"; "time"; "github.com/assay-build/assay/assaytest")
`
	for _, block := range regexp.MustCompile("(?s)```(go|toml)\n(.*?)```").FindAllStringSubmatch(readText(t, checkout+"/docs/outside.md"), -1) {
		files[map[string]string{"go": "m_test.go", "toml": "assay.toml"}[block[1]]] += block[2]
	}
	return newProject(t, files)
}

func wantAll(t *testing.T, p *project, want string, args ...string) envelope {
	t.Helper()
	code, e := p.test(args...)
	for _, test := range e.Data.Tests {
		if outcome(test) != want {
			t.Errorf("%s: %s, want %s: %s %+v", test.ID, outcome(test), want, test.Reason, test.Failure)
		}
	}
	if code != 0 || len(e.Data.Tests) < 5 {
		t.Fatalf("exit %d: %+v", code, e)
	}
	return e
}

func TestOutsideManual(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	p := manual(t)
	p.env = []string{"SSL_CERT_FILE=/the/users/own"}
	if e := wantAll(t, p, "ran"); len(e.Diagnostics) > 0 {
		t.Errorf("diagnostics: %+v", e.Diagnostics)
	}
	wantAll(t, p, "cached")

	// Without a network of its own, mail has another port.
	p.replace("m_test.go", `"localhost:2525"`, `os.Getenv("SMTP")`)
	for level, args := range map[string][]string{"observed": nil, "none": {"--sandbox=off"}} {
		p.confine(level)
		args = append(args, "--env=SMTP=localhost:{mail_port}")
		wantText(t, wantAll(t, p, "ran", args...).said(event.SandboxWeaker), "through HTTPS_PROXY")
		wantAll(t, p, "cached", args...)
	}
}

func TestOrdersCheckout(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "psql")
	t.Parallel()
	p := orders(t)
	if e := wantAll(t, p, "ran", "./checkout"); !slices.ContainsFunc(e.Data.Tests, func(test event.Test) bool {
		return test.ID == "./checkout:TestLedgerChargesOnce[BACKEND=postgres]" && test.Kind == "db"
	}) {
		t.Errorf("the contract did not run on PostgreSQL: %+v", e.Data.Tests)
	}
	p.replace("checkout/checkout.go", `"Idempotency-Key"`, `"X-Order"`)
	code, e := p.test("./checkout:TestCrash")
	if want := map[string]string{"TestCrash": "failed"}; code != 1 || !maps.Equal(e.outcomes(), want) {
		t.Fatalf("exit %d: %+v", code, e)
	}
	wantText(t, []string{e.Data.Tests[0].Failure.Message}, "after POST /charges, before COMMIT")
	wantText(t, []string{e.Data.Tests[0].Failure.Message}, "charged 2 times")
}

func TestOutsideOnWorkers(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "psql")
	needProgram(t, "git")
	t.Parallel()
	w, p := startWorker(t), orders(t)
	for _, test := range wantAll(t, p, "ran", w.executor("./checkout")...).Data.Tests {
		if test.Where != "remote" {
			t.Errorf("%s ran here", test.ID)
		}
	}
	wantAll(t, orders(t), "cached", w.executor("./checkout")...)

	p.replace("checkout/checkout.go", `"Idempotency-Key"`, `"X-Order"`)
	code, e := p.test(w.executor("./checkout:TestCrash")...)
	if test := e.Data.Tests[0]; code != 1 || len(test.Attachments) < 3 || !strings.Contains(test.Failure.Message, "after POST /charges") {
		t.Errorf("%+v", test)
	}

	// A worker's earlier answer must not stand for a fake that has changed.
	other := orders(t)
	other.replace("assay.toml", "[mail]", `default = { status = 201, body = '{"id": "ch_1"}' }`+"\n[mail]")
	if _, e = other.test(w.executor("./checkout:TestReceipt")...); outcome(e.Data.Tests[0]) != "ran" || e.Data.Tests[0].Where != "remote" {
		t.Errorf("with a default: %+v", e)
	}
	other.replace("assay.toml", "ch_1", "ch_2")
	if code, e = other.test(w.executor("./checkout:TestReceipt")...); code != 1 {
		t.Errorf("with another default: %+v", e)
	}

	p.shell("git init -q && echo payments.yaml >.gitignore")
	_, e = p.test(w.executor("./checkout:TestDeclined")...)
	wantText(t, e.said(event.RanLocally), "payments.yaml is missing or differs")
}

// BenchmarkFakes gives the time for each test of a run that does nothing but what the name says.
func BenchmarkFakes(b *testing.B) {
	const tests, settings = 200, "[fake.a]\nhost = 'a.test'\ndefault = { body = '{}' }\n[mail]\nport = 2525\n"
	kinds := []struct{ name, settings, body string }{
		{"NoFakes", "", ""},
		{"Unused", settings, ""},
		{"HTTP", settings, `get(t, "http://a.test")`},
		{"HTTPS", settings, `get(t, "https://a.test")`},
		{"ScriptedHTTPS", settings, `assaytest.Fake(t, "a").Script("GET /", assaytest.Answer{}); get(t, "https://a.test")`},
	}
	files := outsideModule(b)
	files["m_test.go"] = `package m

import ("net/http"; "testing"; "github.com/assay-build/assay/assaytest")

func get(t *testing.T, url string) {
	if r, err := http.Get(url); err != nil || r.StatusCode != 200 {
		t.Fatal(r, err)
	}
}
`
	for _, kind := range kinds {
		for i := range tests {
			files["m_test.go"] += fmt.Sprintf("func Test%s_%d(t *testing.T) { %s }\n", kind.name, i, kind.body)
		}
	}
	p := newProject(b, files)
	for _, kind := range kinds {
		b.Run(kind.name, func(b *testing.B) {
			p.write(map[string]string{"assay.toml": kind.settings})
			run := func() time.Duration {
				cmd := p.command("test", "--no-cache", "--jobs=1", "-run=^Test"+kind.name+"_")
				if out, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, out)
				}
				return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			run()
			var cpu time.Duration
			for b.Loop() {
				cpu += run()
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*tests), "ms/test")
			b.ReportMetric(cpu.Seconds()*1000/float64(b.N*tests), "cpu-ms/test")
		})
	}
}
