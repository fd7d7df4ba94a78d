package e2e

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/assay-build/assay/internal/event"
)

// placesFiles has a test that passes only if compiled code names the files of its own checkout:
// in a function that is called, one that is inlined, a generic one, and under //line comments.
func placesFiles() map[string]string {
	const here = "{\n\t_, file, _, _ := runtime.Caller(0)\n\treturn file\n}\n"
	return map[string]string{
		"go.mod": "module example.com/places\n\ngo 1.26\n",
		"base/base.go": `package base

import "runtime"

//go:noinline
func caller() string {
	_, file, _, _ := runtime.Caller(1)
	return file
}

func Inlined() string { return caller() }

func Generic[T any]() string ` + here + `
//line grammar.y:1
func Generated() string ` + here,
		"up/up.go":     "package up\n\nimport \"runtime\"\n\n//line ../top.y:1\nfunc Up() string " + here,
		"leaf/leaf.go": "package leaf\n\n//go:noinline\nfunc One() int { return 1 }\n",
		"places_test.go": `package places

import (
	_ "net" // These two have C code.
	"os"
	_ "os/user"
	"testing"

	"example.com/places/base"
	"example.com/places/leaf"
	"example.com/places/up"
)

func TestPlaces(t *testing.T) {
	dir, _ := os.Getwd()
	for _, pair := range [][2]string{
		{base.Inlined(), "base/base.go"}, {base.Generic[int](), "base/base.go"}, {base.Generated(), "base/grammar.y"}, {up.Up(), "top.y"},
	} {
		// Not every compiler makes the name in a //line comment absolute.
		if pair[0] != dir+"/"+pair[1] && (pair[0] != "grammar.y" && pair[0] != "../top.y") || leaf.One() < 1 {
			t.Error(pair)
		}
	}
}
`,
	}
}

// moveTo puts the checkout in the place of any other at dir, as on another machine.
func (p *project) moveTo(dir string) *project {
	p.t.Helper()
	if err := errors.Join(os.RemoveAll(dir), os.Rename(p.dir, dir)); err != nil {
		p.t.Fatal(err)
	}
	p.dir = dir
	return p
}

func TestRequiredCacheMayRefuseCompiledPackages(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	f := startFake(t)
	f.intercept(refuse(codes.Unimplemented, "Write"))
	flags := f.flags(ownBuilds+"=false", "--remote-required")
	wantText(t, newProject(t, placesFiles()).expectRemote("TestPlaces=ran", 1, flags...).said(event.RemoteFailed), "unimplemented")
	newProject(t, placesFiles()).expectRemote("TestPlaces=cached*", 0, flags...)
}

func TestRemoteSharesCompiledPackages(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	f := startFake(t)
	shared := f.flags(ownBuilds + "=false")
	// The first machine is warm, and fills the cache as the manual says.
	first := newProject(t, placesFiles())
	first.expectRemote("TestPlaces=ran", 0)
	first.expectRemote("TestPlaces=ran", 0, append(shared, "--no-cache")...)

	// build returns what a new machine at another path has compiled of the module, and how much of the standard library.
	build := func(t *testing.T, one, want string, args ...string) (own []string, outside int) {
		t.Helper()
		p, goCache, profile := newProject(t, placesFiles()), t.TempDir(), filepath.Join(t.TempDir(), "profile")
		p.env = []string{"GOCACHE=" + goCache}
		p.replace("leaf/leaf.go", "return 1", "return "+one)
		p.expectRemote(want, 0, slices.Concat(shared, args, []string{"--profile", profile})...)
		files, _ := filepath.Glob(goCache + "/*/*-d")
		for _, file := range files {
			if data, _ := os.ReadFile(file); bytes.HasPrefix(data, []byte("!<arch>")) && !bytes.Contains(data, []byte("example.com/places")) {
				outside++
			}
		}
		return slices.DeleteFunc(profiled(t, profile), func(step string) bool {
			return !strings.HasPrefix(step, "compile example.com") && !strings.HasPrefix(step, "vet ") && !strings.HasPrefix(step, "go command")
		}), outside
	}
	if own, outside := build(t, "1", "TestPlaces=cached"); len(own)+outside > 0 {
		t.Errorf("with no edit it compiled %q and %d more", own, outside)
	}
	// Package up names a folder outside its own, so it and its importer hold for one path only.
	want := []string{
		"compile example.com/places [example.com/places.test] with probes", "compile example.com/places/leaf types only",
		"compile example.com/places/leaf with probes", "compile example.com/places/up with probes", "vet example.com/places/leaf",
	}
	if own, outside := build(t, "2", "TestPlaces=ran"); !slices.Equal(own, want) || outside > 0 {
		t.Errorf("after an edit it compiled %q and %d more", own, outside)
	}
	if _, outside := build(t, "0", "TestPlaces=failed", "--plain-build"); outside > 0 {
		t.Errorf("the go command compiled %d packages of the standard library", outside)
	}

	// For a package without tests, the go command starts another to count statements.
	first.expectRemote("TestPlaces=ran", 0, append(shared, "-cover")...)

	t.Run("C code is compiled with this machine's headers", func(t *testing.T) {
		needProgram(t, "gcc")
		headers := newProject(t, nil)
		for _, machine := range [][2]string{{"1", "TestLimit=ran"}, {"2", "TestLimit=failed"}} {
			headers.write(map[string]string{"limit.h": "#define LIMIT " + machine[0]})
			p := newProject(t, map[string]string{
				"go.mod":        "module example.com/places\n\ngo 1.26\n",
				"limit.go":      "package places\n\n// #include <limit.h>\nimport \"C\"\n\nconst limit = C.LIMIT\n",
				"limit_test.go": "package places\n\nimport \"testing\"\n\nfunc TestLimit(t *testing.T) {\n\tif limit != 1 {\n\t\tt.Fail()\n\t}\n}\n",
			})
			// The path is in the go command's key. To it, a folder on CPATH is one of the system's.
			p.moveTo(filepath.Join(filepath.Dir(headers.dir), "checkout"))
			p.env = []string{"GOCACHE=" + t.TempDir(), "CPATH=" + headers.dir}
			p.expectRemote(machine[1], 0, append(shared, "--no-cache")...)
		}
	})

	t.Run("a fault of the cluster costs only a compile", func(t *testing.T) {
		f.locked(func() {
			for name, data := range f.blobs {
				if bytes.HasPrefix(data, []byte("!<arch>")) {
					f.blobs[name] = bytes.ReplaceAll(data, []byte("grammar.y"), []byte("damaged.y"))
				}
			}
		})
		p := newProject(t, placesFiles())
		p.replace("leaf/leaf.go", "return 1", "return 3")
		wantText(t, p.expectRemote("TestPlaces=ran", 1, shared...).said(event.RemoteFailed), "damaged")

		f.intercept(refuse(codes.Unavailable, "GetActionResult"))
		wantText(t, newProject(t, placesFiles()).expectRemote("TestPlaces=ran", 1, append(shared, "--no-cache")...).said(event.RemoteFailed), "unavailable")
	})
}
