package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var directSeeds = flag.Int("direct-seeds", 1, "generated modules for each way of building")

// witness is a package of a generated module. Report logs all that a neighbour in the
// binary, or another way of building, could change.
const witness = `package witness

import (
	"crypto"
	"flag"
	"fmt"
	"image"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

var started []string

func Start(name string) string {
	started = append(started, name)
	return name
}

func state() string {
	var flags []string
	flag.VisitAll(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			flags = append(flags, f.Name)
		}
	})
	_, _, png := image.DecodeConfig(strings.NewReader("\x89PNG\r\n\x1a\n"))
	return fmt.Sprint(started, flags, png, crypto.MD5.Available(), testing.Testing())
}

func Report(t *testing.T, facts ...any) {
	if os.Args[0] == "child" {
		fmt.Print(state())
		return
	}
	_, file, line, _ := runtime.Caller(1)
	info, _ := debug.ReadBuildInfo()
	for _, fact := range append(facts, file, line, filepath.Base(os.Args[0]), strings.HasPrefix(os.Args[1], "-test."), state(), info) {
		t.Logf("saw %q", fmt.Sprint(fact))
	}
}

// Child starts the binary, or a copy, with no environment and under another name.
func Child(t *testing.T, copied bool) string {
	program, _ := os.Executable()
	if to := filepath.Join(t.TempDir(), "copy"); copied && exec.Command("cp", program, to).Run() == nil {
		program = to
	}
	out, err := (&exec.Cmd{Path: program, Args: []string{"child", "-test.run=^TestPlain$"}, Env: []string{}}).Output()
	text, _, _ := strings.Cut(string(out), "PASS")
	return fmt.Sprint(text, err)
}
`

// generateModule returns a module whose packages import, start and test in many ways.
func generateModule(random *rand.Rand, packages int) map[string]string {
	files := map[string]string{
		"go.mod":             "module example.com/m\n\ngo 1.24\n\nrequire example.com/lib v1.0.0\n\nreplace example.com/lib => ./lib\n",
		"lib/go.mod":         "module example.com/lib\n\ngo 1.21\n",
		"lib/lib.go":         "package lib\n\nimport \"runtime\"\n\nfunc Where() string {\n\t_, file, _, _ := runtime.Caller(0)\n\treturn file\n}\n",
		"witness/witness.go": witness,
	}
	often := func(text string) string { return []string{text, ""}[random.IntN(2)] }
	seldom := func(text string) string { return []string{text, "", "", ""}[random.IntN(4)] }
	var importable []string
	for n := range packages {
		// Names repeat, hold dots, and sort in another order than the imports.
		dir, name := fmt.Sprintf("%c%d/%s", 'a'+random.IntN(26), n, []string{"list", "list.v2"}[random.IntN(2)]), "list"
		if random.IntN(5) == 0 {
			name = "main"
		}
		imports := func() (text string) {
			for _, path := range importable {
				text += seldom(fmt.Sprintf("import _ %q\n", path))
			}
			return text + seldom("import _ \"image/png\"\n") + seldom("import _ \"crypto/md5\"\n") + "import \"example.com/m/witness\"\n"
		}
		files[dir+"/a.go"] = fmt.Sprintf("package %s\n%svar _ = witness.Start(%q)\nfunc main() {}\nfunc Half(n int) int {\nif n < 0 {\nreturn 0\n}\nreturn n / 2\n}\n", name, imports(), dir)
		files[dir+"/b.go"] = fmt.Sprintf("package %s\nimport (\"embed\"; \"io/fs\")\n//go:embed %sdata\nvar data embed.FS\n//go:embed data/_*\nvar _ embed.FS\n"+
			"func Names() []string {\nnames, _ := fs.Glob(data, \"data/*\")\nreturn names\n}\n", name, often("all:"))
		files[dir+"/data/shown"], files[dir+"/data/_hidden"] = "", ""
		tests := "import (\"flag\"; \"fmt\"; \"testing\"; \"example.com/lib\")\nvar _ = flag.Bool(\"update\", false, \"\")\nfunc init() { witness.Start(\"its tests\") }\n" +
			often("func TestMain(m *testing.M) {\nwitness.Start(\"TestMain\")\nm.Run()\n}\n") + seldom("//line ../grammar.y:40\n") +
			"func TestPlain(t *testing.T) { witness.Report(t, Half(4), Names(), lib.Where()) }\n" +
			often("func TestChild(t *testing.T) { witness.Report(t, witness.Child(t, false)) }\n") +
			seldom("func TestCopy(t *testing.T) { witness.Report(t, witness.Child(t, true)) }\n") +
			seldom("func TestFails(t *testing.T) { t.Fail() }\n") + "func BenchmarkHalf(*testing.B) {}\n" +
			"func FuzzHalf(f *testing.F) {\nf.Add(1)\nf.Fuzz(func(*testing.T, int) {})\n}\n" +
			fmt.Sprintf("func Example() {\nfmt.Println(Half(%d))\n// Output: 1\n}\n", 2+random.IntN(3))
		header := seldom("//go:debug panicnil=1\n\n")
		if name == "main" || random.IntN(2) == 0 {
			files[dir+"/a_test.go"] = fmt.Sprintf("%spackage %s\n%s%s", header, name, imports(), tests)
		} else {
			files[dir+"/a_test.go"] = fmt.Sprintf("%spackage list_test\nimport . \"example.com/m/%s\"\n%s%s", header, dir, imports(), tests)
		}
		if name != "main" {
			importable = append(importable, "example.com/m/"+dir)
		}
	}
	// These external tests import a package that imports the one under test.
	for _, path := range importable[:min(len(importable), 2)] {
		files[strings.TrimPrefix(path, "example.com/m/")+"/z_test.go"] = fmt.Sprintf(
			"package list_test\nimport (\"testing\"; _ %q; \"example.com/m/witness\")\nfunc TestAround(t *testing.T) { witness.Report(t) }\n", importable[len(importable)-1])
	}
	return files
}

// transcript returns each test's verdict and what it saw, from the events of `go test -json`.
func transcript(t *testing.T, cmd *exec.Cmd) map[string]string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, _ := cmd.Output() // Some tests fail.
	tests := map[string]string{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var e struct{ Action, Package, Test, Output string }
		if err := decoder.Decode(&e); err != nil {
			t.Fatalf("%v: %v", cmd, err)
		}
		if _, saw, ok := strings.Cut(e.Output, " saw "); ok && e.Test != "" {
			tests[e.Package+" "+e.Test] += saw
		} else if e.Test != "" && (e.Action == "pass" || e.Action == "fail") {
			tests[e.Package+" "+e.Test] += e.Action
		}
	}
	if len(tests) == 0 {
		t.Fatalf("%v ran no test:\n%s%s", cmd, out, &stderr)
	}
	return tests
}

// profiled returns the compiles, vets and links in a profile, each with its note.
func profiled(t *testing.T, file string) (steps []string) {
	t.Helper()
	var profile struct {
		TraceEvents []struct {
			Name string
			Args struct{ Note *string }
		}
	}
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &profile) != nil {
		t.Fatalf("no profile: %v", err)
	}
	for _, e := range profile.TraceEvents {
		if e.Args.Note != nil && !strings.HasPrefix(e.Name, "look up") {
			steps = append(steps, strings.TrimSpace(e.Name+" "+*e.Args.Note))
		}
	}
	slices.Sort(steps)
	return steps
}

func TestGeneratedModulesBehaveAsUnderGoTest(t *testing.T) {
	needProgram(t, "gcc")
	ways := []struct {
		name, toolchain string
		flags, own      []string
	}{
		{name: "usual"},
		{name: "unobserved", flags: []string{"-tags=a,b"}, own: []string{"--sandbox", "off"}},
		{name: "race", flags: []string{"-race"}},
		{name: "cover", flags: []string{"-coverprofile=../cover"}},
		{name: "trimpath", flags: []string{"-trimpath"}},
		{name: "newest", toolchain: "go1.27.3"},
	}
	for n := range *directSeeds * len(ways) {
		way := ways[n%len(ways)]
		t.Run(fmt.Sprintf("%s %d", way.name, n), func(t *testing.T) {
			t.Parallel()
			p := newProject(t, generateModule(rand.New(rand.NewPCG(uint64(n), 0)), 7))
			if way.toolchain != "" {
				p.env = needToolchain(t, way.toolchain)
			}
			covered := func() []string {
				text, _ := os.ReadFile(filepath.Join(p.dir, "../cover"))
				return slices.Sorted(strings.Lines(string(text)))
			}
			native := exec.Command("env", slices.Concat(p.env, []string{"go", "test", "-json", "-count=1"}, way.flags, []string{"./..."})...)
			native.Dir = p.dir
			want, wantCovered := transcript(t, native), covered()
			profile := filepath.Join(t.TempDir(), "profile")
			// The second run takes the kept binaries.
			for _, run := range []string{"built", "kept"} {
				got := transcript(t, p.command(slices.Concat([]string{"test", "-json", "-count=1", "--profile", profile}, way.flags, way.own, []string{"./..."})...))
				steps := profiled(t, profile)
				shared := slices.ContainsFunc(steps, func(step string) bool { return strings.HasPrefix(step, "link ") && strings.HasSuffix(step, " more") })
				declined := slices.ContainsFunc(steps, func(step string) bool {
					return strings.Contains(step, "because") && !strings.Contains(step, "./witness")
				})
				if shared != (run == "built") || declined {
					t.Fatalf("%s: %q", run, steps)
				}
				for _, test := range slices.Sorted(maps.Keys(want)) {
					if got[test] != want[test] {
						t.Fatalf("%s, %s:\n got %s\nwant %s", test, run, got[test], want[test])
					}
				}
				if len(got) != len(want) || !slices.Equal(covered(), wantCovered) {
					t.Fatalf("%s: %d tests and the coverage %q, want %d and %q", run, len(got), covered(), len(want), wantCovered)
				}
			}
		})
	}
}

func TestOnlyWhatChangedIsBuilt(t *testing.T) {
	needNamespaces(t)
	const test = "import \"testing\"\n\nfunc Test%s(t *testing.T) {\n\tif %s < 1 {\n\t\tt.Fail()\n\t}\n}\n"
	base := "package base\n\ntype Row struct{ N int }\n\n//go:noinline\nfunc One() int { return 1 }\n"
	p := newProject(t, map[string]string{
		"go.mod": "module m\n\ngo 1.24\n", "base/base.go": base,
		"mid/mid.go":       "package mid\n\nimport \"m/base\"\n\n//go:noinline\nfunc Two() int { return base.One() + base.Row{N: 1}.N }\n",
		"a/list/a.go":      "package list\n\nimport \"m/mid\"\n\nfunc Get() int { return mid.Two() }\n",
		"b/list/b.go":      "package list\n\nimport \"m/mid\"\n\nfunc Get() int { return mid.Two() }\n",
		"idle/idle.go":     "package idle\n\nimport \"m/base\"\n\nfunc Get() int { return base.Row{}.N }\n",
		"a/list/a_test.go": "package list\n\n" + fmt.Sprintf(test, "A", "Get()"), "b/list/b_test.go": "package list\n\n" + fmt.Sprintf(test, "B", "Get()"),
		"idle/idle_test.go": "package idle\n\n" + fmt.Sprintf(test, "Idle", "1"),
	})
	profile := filepath.Join(t.TempDir(), "profile")
	build := func(exit int, args ...string) (envelope, []string) {
		t.Helper()
		code, report := p.test(append(args, "--profile", profile)...)
		if code != exit {
			t.Fatalf("exit %d, want %d: %+v", code, exit, report)
		}
		return report, profiled(t, profile)
	}
	build(0)

	p.write(map[string]string{"base/base.go": strings.Replace(base, "return 1", "return 2", 1)})
	if _, steps := build(0); !slices.Equal(slices.DeleteFunc(steps, func(step string) bool { return strings.HasSuffix(step, "generated") }),
		[]string{"compile m/base with probes", "link ./a/list and 1 more", "vet m/base"}) {
		t.Errorf("after an edit to a body: %q", steps)
	}

	// The importer has no test to run, and is checked all the same.
	p.write(map[string]string{"base/base.go": base + "\nfunc Unused() {}\n"})
	if _, steps := build(0); !slices.Contains(steps, "vet m/idle [m/idle.test]") || slices.ContainsFunc(steps, func(step string) bool {
		return strings.HasPrefix(step, "compile m/idle") || strings.HasPrefix(step, "link") || strings.Contains(step, "list")
	}) {
		t.Errorf("after a new declaration: %q", steps)
	}

	// Errors are the go command's, to the column.
	for _, broken := range []map[string]string{
		{"base/base.go": strings.Replace(base, "N int", "M int", 1)},
		{"base/base.go": base + "\nfunc Unused() {\n\tvar x int\n}\n\nfunc One() {}\n"},
		{"base/base.go": base + "\nfunc Unused( {\n"},
		{"base/base.go": base + "\nfunc Huge(x [1 << 31]byte) {}\n"},
		{"base/base.go": base + "\nfunc Zero[T any]() {}\n", "idle/more_test.go": "package idle\n\nimport \"m/base\"\n\nfunc zero() { base.Zero() }\n"},
		{"base/base.go": base, "idle/more_test.go": "package idle\n\nimport \"fmt\"\n\nfunc show() { fmt.Printf(\"%d\", \"text\") }\n"},
		{"idle/more_test.go": "package idle\n\nimport \"testing\"\n\nfunc BenchmarkWrong(*testing.T) {}\n"},
	} {
		p.write(broken)
		messages := func(args ...string) (all []string) {
			report, _ := build(1, args...)
			for _, d := range report.Diagnostics {
				all = append(all, fmt.Sprintln(d.Code, d.File, d.Line, d.Column, d.Message))
			}
			return slices.Sorted(slices.Values(all))
		}
		if got, want := messages(), messages("--plain-build"); len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("with %q:\n got %q\nwant %q", broken, got, want)
		}
	}
}

func TestCoverageIsThatOfOnePackage(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{
		"go.mod": "module m\n\ngo 1.24\n",
		"a/a.go": "package a\n\nfunc One() int { return 1 }\n", "b/b.go": "package b\n\nfunc Two() int { return 2 }\n",
		"a/a_test.go": "package a\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) { t.Log(One(), \"saw\", testing.Coverage()) }\n",
		"b/b_test.go": "package b\n\nimport \"testing\"\n\nfunc TestB(*testing.T) { Two() }\n",
	})
	native := exec.Command("go", "test", "-json", "-cover", "./...")
	native.Dir = p.dir
	if got, want := transcript(t, p.command("test", "-json", "-cover", "./...")), transcript(t, native); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
