package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

// executor names the worker, and keeps its templates among the test's own files.
func (w *referenceWorker) executor(more ...string) []string {
	return append([]string{"--remote-executor=" + w.url, ownBuilds, "--remote-worker-cache=" + filepath.Join(w.work, "cache")}, more...)
}

// servedFiles has a test of a service, and one of a database that a command migrates.
func servedFiles() map[string]string {
	files := testsOf(map[string]string{
		"Redis": `if out, _ := exec.Command("redis-cli", "ping").Output(); string(out) != "PONG\n" { t.Fatal(string(out)) }`,
		"Table": `if out, err := exec.Command("psql", "-c", "TABLE things").CombinedOutput(); err != nil { t.Fatal(string(out)) }`,
	})
	files["db/schema"] = "CREATE TABLE things ();"
	files["assay.toml"] = `[postgres]
migrate = ["psql", "-f", "db/schema"]
[service.redis]
port = 6379
run = ["redis-server", "--port", "{port}", "--bind", "127.0.0.1", "--save", ""]
`
	return files
}

// testsOf is a module with a test for each name and body.
func testsOf(bodies map[string]string) map[string]string {
	source := `package m

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

var _, _, _, _ = net.Dial, exec.Command, time.Now, filepath.Join

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func here() string {
	_, file, _, _ := runtime.Caller(0)
	return file
}
`
	for name, body := range bodies {
		source += "\nfunc Test" + name + "(t *testing.T) {\n" + body + "\n}\n"
	}
	return map[string]string{"go.mod": "module example.com/m\n\ngo 1.26\n", "m_test.go": source}
}

func copyOf(t *testing.T, dir string) *project {
	t.Helper()
	p := newProject(t, nil)
	if err := os.CopyFS(p.dir, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestRemoteExecution(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "git")
	t.Parallel()
	w := startWorker(t)

	t.Run("tests are judged here and cached one by one", func(t *testing.T) {
		ownShop(t).expectRemote("TestAdd=ran* TestDouble=ran* TestRate=ran*", 0, w.executor()...)
		second := ownShop(t)
		second.replace("shop.go", "2 * a", "3 * a")
		e := second.expectRemote("TestAdd=cached* TestDouble=failed* TestRate=cached*", 0, w.executor()...)
		if f := e.Data.Tests[1].Failure; f.File != "shop_test.go" || f.Message != "wrong product" {
			t.Errorf("failure: %+v", f)
		}
		second.replace("shop.go", "3 * a", "2 * a")
		second.write(map[string]string{"testdata/rate.txt": "8"})
		second.expectRemote("TestAdd=cached* TestDouble=cached* TestRate=failed*", 0, w.executor()...)
		out, err := second.command(append([]string{"doctor"}, w.executor()...)...).Output()
		if err != nil || !strings.Contains(string(out), "sandbox level namespaces") {
			t.Errorf("doctor: %v\n%s", err, out)
		}
	})

	t.Run("the worker gets what git would track, exactly", func(t *testing.T) {
		p := newProject(t, testsOf(map[string]string{
			"Caller":   `read(t, filepath.Join(filepath.Dir(here()), "new.txt"))`,
			"Declared": `read(t, "gen/made.txt")`,
			"Exact": `info, err := os.Stat("link")
				if err != nil || info.Mode() != 0o640 || info.ModTime().Year() != 2001 { t.Fatal(info, err) }`,
			"Ignored":  `if _, err := os.Stat(".env"); err != nil { t.Log("passes either way") }`,
			"Listing":  `if _, err := os.ReadDir("logs"); err != nil { t.Fatal(err) }`,
			"Password": `if os.Getenv("SHOP_TOKEN") == "" { t.Fatal("no token") }`,
		}))
		p.write(map[string]string{
			".gitignore": ".env\ngen\n*.log\n", ".env": "private-dotenv", "logs/a.log": "private-log", "logs/kept": "", "gen/made.txt": "made", "odd \xff": "x",
			"assay.toml": "[remote]\ninputs = [\"gen\"]\n[[test.rule]]\nname = \"Password\"\npass_env = [\"SHOP_TOKEN\"]\n",
		})
		p.env = []string{"SHOP_TOKEN=private-token"}
		p.shell(`git init -q && git add . && git config a.b private-git && echo >new.txt && chmod 640 odd* && touch -t 200101020304 odd* && ln -s odd* link`)
		e := p.expectRemote("TestCaller=ran* TestDeclared=ran* TestExact=ran* TestIgnored=ran TestListing=ran TestPassword=ran", 0, w.executor()...)
		for _, why := range []string{"the worker lacks .env", "it lists the folder logs", "secrets among"} {
			wantText(t, e.said(event.RanLocally), why)
		}

		plain := newProject(t, testsOf(map[string]string{"Dot": `read(t, ".secrets/key")`, "Plain": `read(t, "data")`}))
		plain.write(map[string]string{".secrets/key": "private-dot", "data": ""})
		plain.expectRemote("TestDot=ran TestPlain=ran*", 0, w.executor()...)
		for _, secret := range []string{"private-dotenv", "private-log", "private-token", "private-git", "private-dot"} {
			w.eachBlob(t, secret, func(string, []byte) error {
				t.Errorf("the cluster holds %s", secret)
				return nil
			})
		}
	})

	t.Run("each test has its own database", func(t *testing.T) {
		needProgram(t, "psql")
		_, local := orders(t).test()
		p := orders(t)
		code, e := p.test(w.executor()...)
		if code != 0 || len(e.Diagnostics) > 0 || !maps.Equal(e.outcomes(), local.outcomes()) || !maps.Equal(e.Data.Kinds, local.Data.Kinds) || e.Data.Kinds["db"] == 0 {
			t.Fatalf("exit %d: %+v, and locally %+v", code, e, local)
		}
		for _, test := range e.Data.Tests {
			if test.Where != "remote" {
				t.Errorf("%s ran here", test.ID)
			}
		}
		if kept, _ := filepath.Glob(filepath.Join(w.work, "cache/postgres/templates/????????*")); len(kept) == 0 {
			t.Error("the worker kept no template")
		}
		second := orders(t)
		second.write(map[string]string{"db/migrations/0009_more.up.sql": "CREATE TABLE more ();"})
		if code, after := second.test(w.executor()...); code != 0 || after.Data.Counts.Executed != e.Data.Kinds["db"] {
			t.Errorf("after a new migration: exit %d: %+v", code, after)
		}
	})

	t.Run("services and a migrate command run on the worker", func(t *testing.T) {
		needProgram(t, "psql")
		needProgram(t, "redis-server")
		files := servedFiles()
		newProject(t, files).expectRemote("TestRedis=ran* TestTable=ran*", 0, w.executor()...)
		p := newProject(t, files)
		p.expectRemote("TestRedis=cached TestTable=cached", 0, w.executor()...)

		// The worker's template serves a later batch, and the test still depends on what made it.
		table := w.executor("--name=Table")
		p.expectRemote("TestTable=ran*", 0, append(table, "--no-cache")...)
		p.write(map[string]string{"db/schema": "CREATE TABLE others ();"})
		wantText(t, p.expectRemote("TestTable=failed", 0, table...).said(event.RanLocally), "a worker had migrated")

		// The command's variables count although the test's own stay the same.
		files["assay.toml"] += "[[test.rule]]\nenv = { PGOPTIONS = \"\" }\n[test]\nenv = { PGOPTIONS = \"-c work_mem=8MB\" }\n"
		p.write(files)
		p.expectRemote("TestTable=ran*", 0, table...)
		p.replace("assay.toml", "work_mem=8MB", "default_transaction_read_only=on")
		p.expectRemote("TestTable=failed", 0, table...)

		// So does PATH, which chooses the program.
		p.write(map[string]string{
			"assay.toml":      "[postgres]\nmigrate = [\"make-schema\"]\n",
			"old/make-schema": "#!/bin/sh\npsql -c 'CREATE TABLE things ()'", "new/make-schema": "#!/bin/sh\npsql -c 'CREATE TABLE others ()'",
		})
		p.shell("chmod +x */make-schema")
		p.env = []string{"PATH=" + p.dir + "/old:" + os.Getenv("PATH")}
		p.expectRemote("TestTable=ran*", 0, table...)
		p.env = []string{"PATH=" + p.dir + "/new:" + os.Getenv("PATH")}
		p.expectRemote("TestTable=failed", 0, table...)
	})
}

func TestRemoteWorkerOfAnotherMake(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "psql")
	needProgram(t, "unshare")
	t.Parallel()
	p := newProject(t, testsOf(map[string]string{
		"Caller": `read(t, here())`,
		"Login": `conn, _ := net.Dial("tcp", "127.0.0.1:5432")
			conn.Write([]byte("\x00\x00\x00\x10\x00\x03\x00\x00user\x00a\x00\x00"))
			conn.Read(make([]byte, 1))`,
		"Outside": `os.ReadFile("../beside")`,
		"System":  `read(t, "/etc/shells")`,
		"Tool":    `if _, err := exec.LookPath("rare-tool"); err != nil { t.Log("passes either way") }`,
		"Unlucky": `if read(t, "/etc/shells") == "" { t.Fatal("no shells") }`,
	}))
	tools := t.TempDir()
	p.write(map[string]string{"../beside": ""})
	p.shell(`touch ` + tools + `/rare-tool && chmod +x ` + tools + `/rare-tool`)
	p.env = []string{"PATH=" + tools + ":" + os.Getenv("PATH")}
	// It has neither the checkout's folder, nor the tool, nor PostgreSQL, and another system file.
	w := startWorker(t, "unshare", "-Urm", "sh", "-ec", `
		for dir in "$0" "$1" /usr/lib/postgresql; do mount -t tmpfs none "$dir"; done
		touch "$0/empty"; mount --bind "$0/empty" /etc/shells; shift; exec "$@"`, filepath.Dir(p.store), tools)

	e := p.expectRemote("TestCaller=ran* TestLogin=ran TestOutside=ran TestSystem=ran* TestTool=ran TestUnlucky=ran", 0, w.executor()...)
	for _, why := range []string{"lacks PostgreSQL", "/beside", "lacks the program rare-tool", "/etc/shells differs"} {
		wantText(t, e.said(event.RanLocally), why)
	}
	// What read the worker's own file holds for that platform, and no other.
	p.expectRemote("TestSystem=cached*", 0, w.executor("--name=System")...)
	p.expectRemote("TestSystem=ran*", 0, w.executor("--name=System", "--remote-property=pool=other")...)
	p.expectRemote("TestSystem=ran", 0, "--name=System")
}

func TestRemoteWorkerWithoutNamespaces(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "unshare")
	needProgram(t, "setpriv")
	t.Parallel()
	// The limit is that of the worker's own user namespace.
	w := startWorker(t, "unshare", "-Ur", "sh", "-ec", `echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --bounding-set=-all "$@"`, "sh")
	files := testsOf(map[string]string{"Caller": `read(t, here())`, "Data": `if read(t, "data") != "1" { t.Fatal("other data") }`})
	files["data"] = "1"
	p := newProject(t, files)
	e := p.expectRemote("TestCaller=ran TestData=ran*", 0, w.executor()...)
	wantText(t, e.said(event.SandboxWeaker), "its worker lacks namespaces")
	wantText(t, e.said(event.RanLocally), "depends on the checkout's path")

	second := newProject(t, files)
	second.expectRemote("TestCaller=cached* TestData=cached*", 0, w.executor()...)
	// The worker's result has the worker's level in its key.
	second.expectRemote("TestCaller=cached* TestData=ran", 1, w.executor("--sandbox=strict", "--remote-read-only")...)
	p.write(map[string]string{"data": "2"})
	p.expectRemote("TestCaller=cached TestData=failed*", 0, w.executor()...)
}

func TestRemoteWorkerThatBreaks(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	w := startWorker(t)
	p := ownShop(t)
	p.write(map[string]string{"testdata/other.txt": "to be damaged"})
	p.expectRemote("TestRate=ran*", 0, w.executor("--name=Rate")...)
	w.eachBlob(t, "to be damaged", flipLastByte)
	p.expectRemote("TestAdd=ran TestDouble=ran TestRate=cached*", 1, w.executor()...)

	// The go command's build cache is the one folder that a test shares with the host.
	started := filepath.Join(buildCache(), "started-"+filepath.Base(filepath.Dir(t.TempDir())))
	t.Cleanup(func() { _ = os.Remove(started) })
	p = newProject(t, testsOf(map[string]string{
		"Fails": `t.Fatal("as it should")`,
		"Waits": `if _, err := os.Stat("` + started + `"); err != nil { os.WriteFile("` + started + `", nil, 0o644); time.Sleep(time.Minute) }`,
	}))
	go func() {
		soon(func() bool {
			_, err := os.Stat(started)
			return err == nil
		})
		w.kill()
	}()
	e := p.expectRemote("TestFails=failed TestWaits=ran", 1, w.executor()...)
	wantText(t, e.said(event.RemoteFailed), "unavailable")
}
