package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

// ownShop is a shop whose keys no other test has, so that tests can share a worker.
func ownShop(t *testing.T) *project {
	t.Helper()
	files := shopFiles()
	files["assay.toml"] = "[test]\nenv = { SCENARIO = \"" + t.Name() + "\" }\n[remote]\nown_builds = true\n"
	return newProject(t, files)
}

func TestRemoteCache(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	cache := "--remote-cache=" + startWorker(t).url

	t.Run("a second checkout builds nothing and runs what its edits reach", func(t *testing.T) {
		ownShop(t).expectRemote(shopRan, 0, cache, ownBuilds+"=false")
		second := ownShop(t)
		e := second.expectRemote("TestAdd=cached* TestDouble=cached* TestRate=cached*", 0, cache, "-v")
		if wantText(t, []string{e.Data.Tests[0].Output}, "adding up"); e.Data.StagesMS.Build != 0 {
			t.Error("it built something")
		}
		second.expectRemote(shopCached, 0)
		second.replace("shop.go", "2 * a", "a + a")
		second.write(map[string]string{"testdata/rate.txt": "8"})
		second.expectRemote("TestAdd=cached* TestDouble=ran TestRate=failed", 0, cache, ownBuilds+"=false")

		// Both versions of Double are known now, and the failure withdrew no pass of other inputs.
		ownShop(t).expectRemote(shopCached, 0, cache)
		third := ownShop(t)
		third.replace("shop.go", "2 * a", "a + a")
		third.expectRemote(shopCached, 0, cache)
	})

	t.Run("why and --affected use the remote traces", func(t *testing.T) {
		ownShop(t).expectRemote(shopRan, 0, cache)
		second := ownShop(t)
		second.shell("git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first")
		second.replace("shop.go", "2 * a", "a + a")
		out, err := second.command("why", "TestDouble", cache).Output()
		if wantText(t, []string{string(out)}, "the remote cache's result does not hold here: shop.Double changed"); err != nil {
			t.Error(err)
		}
		second.expectRemote("TestDouble=ran", 0, cache, "--remote-read-only", "--affected=HEAD")
	})

	t.Run("shared passes do not excuse broken code", func(t *testing.T) {
		ownShop(t).expectRemote(shopRan, 0, cache)
		second := ownShop(t)
		second.write(map[string]string{"unused.go": "package shop\n\nfunc unused() int { return \"\" }\n"})
		if code, e := second.test(cache); code != 1 || e.said(event.BuildFailed) == nil {
			t.Fatalf("exit %d: %+v", code, e)
		}
	})

	t.Run("an undo after a failure is answered by the cluster", func(t *testing.T) {
		ownShop(t).expectRemote(shopRan, 0, cache)
		second := ownShop(t)
		second.replace("shop.go", "2 * a", "3 * a")
		second.expectRemote("TestAdd=cached TestDouble=failed TestRate=cached", 0, cache)
		second.replace("shop.go", "3 * a", "2 * a")
		second.expectRemote(shopCached, 0, cache)
	})

	t.Run("read-only adds nothing", func(t *testing.T) {
		first := ownShop(t)
		first.env = []string{"ASSAY_REMOTE_READ_ONLY=true"}
		first.expectRemote(shopRan, 0, cache)
		ownShop(t).expectRemote(shopRan, 0, cache)
		ownShop(t).expectRemote(shopCached, 0, cache, "--remote-read-only")
	})

	t.Run("a failure masks the passes that it contradicts", func(t *testing.T) {
		// No key sees the go command's build cache, so a file there makes the test flaky.
		flag := filepath.Join(buildCache(), "flaky-"+filepath.Base(filepath.Dir(t.TempDir())))
		t.Cleanup(func() { _ = os.Remove(flag) })
		checkout := func() *project {
			p := ownShop(t)
			p.write(map[string]string{"flaky_test.go": `package shop

import (
	"os"
	"testing"
)

func complain(t *testing.T) { t.Fatal("unlucky") }

func TestFlaky(t *testing.T) {
	if _, err := os.Stat("` + flag + `"); err == nil {
		complain(t)
	}
}
`})
			return p
		}
		only := "--name=Flaky"
		checkout().expectRemote("TestFlaky=ran", 0, cache, only)
		if err := os.WriteFile(flag, nil, 0o644); err != nil {
			t.Fatal(err)
		}
		here := checkout()
		here.expectRemote("TestFlaky=failed", 0, only)
		here.expectRemote("TestFlaky=failed", 0, cache, "--remote-read-only", only)

		// In another checkout of that store, the failure's own trace does not hold.
		beside := checkout()
		beside.store = here.store
		beside.replace("flaky_test.go", "unlucky", "very unlucky")
		beside.expectRemote("TestFlaky=failed", 0, cache, "--remote-read-only", only)

		checkout().expectRemote("TestFlaky=cached", 0, cache, only)
		here.expectRemote("TestFlaky=failed", 0, cache, only)
		checkout().expectRemote("TestFlaky=failed", 0, cache, only)
	})
}

func TestRemoteBlobsThatAreDamagedOrEvictedAreMisses(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	w := startWorker(t)
	cache := "--remote-cache=" + w.url
	ownShop(t).expectRemote(shopRan, 0, cache)

	w.eachBlob(t, "passed", flipLastByte)
	wantText(t, ownShop(t).expectRemote(shopRan, 1, cache).said(event.RemoteFailed), "damaged")
	ownShop(t).expectRemote(shopCached, 0, cache)

	w.eachBlob(t, "passed", func(path string, _ []byte) error { return os.Remove(path) })
	ownShop(t).expectRemote(shopRan, 0, cache)
	ownShop(t).expectRemote(shopCached, 0, cache)
}
