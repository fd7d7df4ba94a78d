package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/assay-build/assay/internal/event"
)

// watching is a running `assay test --watch --json`.
type watching struct {
	*project
	cmd     *exec.Cmd
	output  io.Closer
	answers chan envelope
}

func (p *project) watch(args ...string) *watching {
	p.t.Helper()
	w := &watching{project: p, cmd: p.command(append([]string{"test", "--watch", "--json"}, args...)...), answers: make(chan envelope, 1000)}
	w.cmd.Stderr = os.Stderr
	out, err := w.cmd.StdoutPipe()
	if err == nil {
		err = w.cmd.Start()
	}
	if err != nil {
		p.t.Fatal(err)
	}
	w.output = out
	go func() {
		defer close(w.answers)
		for decoder := json.NewDecoder(bufio.NewReader(out)); ; {
			var e envelope
			if decoder.Decode(&e) != nil {
				return
			}
			w.answers <- e
		}
	}()
	p.t.Cleanup(func() {
		_ = w.cmd.Process.Signal(os.Interrupt) // It may have ended.
		_ = w.cmd.Wait()
	})
	return w
}

func (w *watching) next() envelope {
	w.t.Helper()
	select {
	case e, ok := <-w.answers:
		if !ok {
			w.t.Fatal("the watch ended")
		}
		return e
	case <-time.After(2 * time.Minute):
		w.t.Fatal("the watch gave no answer")
	}
	return envelope{}
}

// answer checks the next answer. want lists the tests that are not cached passes.
func (w *watching) answer(kind event.WatchEvent, want ...string) envelope {
	w.t.Helper()
	e := w.next()
	var got []string
	for name, outcome := range e.outcomes() {
		if outcome != "cached" {
			got = append(got, name+"="+outcome)
		}
	}
	slices.Sort(got)
	if e.Data.Watch.Event != kind || kind != event.Broke && !slices.Equal(got, want) {
		w.t.Fatalf("got %s with %v, want %s with %v: %+v", e.Data.Watch.Event, got, kind, want, e.Diagnostics)
	}
	return e
}

// save replaces a file as editors do, by a rename.
func (w *watching) save(name, text string) {
	w.t.Helper()
	w.write(map[string]string{name + "~": text})
	if err := os.Rename(w.dir+"/"+name+"~", w.dir+"/"+name); err != nil {
		w.t.Fatal(err)
	}
}

func library(one, two, unused string) string {
	return fmt.Sprintf("package lib\n\nimport \"fmt\"\n\nfunc One() int { return %s }\n\nfunc Two() int { return %s }\n\nfunc Unused() string { return fmt.Sprintf(%s) }\n", one, two, unused)
}

func watchedFiles() map[string]string {
	return map[string]string{
		"go.mod": goMod, "lib/lib.go": library("1", "2", `"a"`), "app/testdata/word": "yes", "README.md": "",
		"app/app_test.go": `package app

import (
	"os"
	"testing"

	"example.com/m/lib"
)

func TestOne(t *testing.T) {
	if lib.One() != 1 {
		t.Fail()
	}
}

func TestTwo(t *testing.T) {
	if lib.Two() != 2 {
		t.Fail()
	}
}

func TestWord(t *testing.T) {
	if word, _ := os.ReadFile("testdata/word"); string(word) != "yes" {
		t.Fail()
	}
}
`,
	}
}

func TestWatchAnswersEachSave(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	w := newProject(t, watchedFiles()).watch()
	w.answer(event.Ran, "TestOne=ran", "TestTwo=ran", "TestWord=ran")

	w.save("lib/lib.go", library("7", "2", `"a"`))
	if e := w.answer(event.Ran, "TestOne=failed"); !slices.Equal(e.Data.Watch.Changed, []string{"lib/lib.go"}) {
		t.Errorf("changed: %v", e.Data.Watch.Changed)
	}
	// The failure stays listed, and is not rerun.
	w.save("README.md", "text")
	w.answer(event.NothingToRerun, "TestOne=cached_failed")
	w.save("lib/lib.go", library("1", "2", `"a"`))
	if e := w.answer(event.Ran); e.Data.StagesMS.Build != 0 {
		t.Errorf("an undo built for %d ms", e.Data.StagesMS.Build)
	}

	w.save("lib/lib.go", library("1", "2", `"b"`))
	w.answer(event.NothingToRerun)
	w.save("lib/lib.go", library("1", "2", `3`))
	w.answer(event.Broke)
	w.save("lib/lib.go", library("1", "2", `"c"`))
	w.answer(event.ErrorsFixed)

	// Vet's finding may follow the first answer.
	w.save("lib/lib.go", library("1", "2", `"%d"`))
	e := w.next()
	if e.Data.Watch.Event == event.NothingToRerun {
		e = w.next()
	}
	if e.Data.Watch.Event != event.Broke || e.Diagnostics[0].Code != event.VetFailed {
		t.Fatalf("got %+v", e)
	}
	// The next good save runs what changed while the build was broken.
	w.save("app/testdata/word", "no")
	w.answer(event.Broke)
	w.save("lib/lib.go", library("1", "2", `"d"`))
	w.answer(event.Ran, "TestWord=cached_failed")
	w.save("app/testdata/word", "yes")
	w.answer(event.Ran)

	w.shell(`mkdir -p ../new/deep && printf 'package deep\nimport "testing"\nfunc TestNew(t *testing.T) {}\n' > ../new/deep/a_test.go && mv ../new new`)
	w.answer(event.Ran, "TestNew=ran")
	w.save("new/deep/a_test.go", "package deep\nimport \"testing\"\nfunc TestNew(t *testing.T) { t.Fail() }\n")
	w.answer(event.Ran, "TestNew=failed")
	w.shell("mv new ../gone")
	w.answer(event.Ran)
	w.save("assay.toml", "[[test.rule]]\nname = \"Two\"\nenv = { A = \"b\" }\n")
	w.answer(event.Ran, "TestTwo=ran")

	// An idle watch holds no lock.
	w.expect(0, map[string]string{"TestOne": "ran"}, "--no-cache", "--name", "One")
}

func TestSaveCancelsTheRunItOutdates(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	w := newProject(t, map[string]string{"go.mod": goMod, "m_test.go": stuckTests}).watch("--name", "Stuck")
	eventually(t, "the test to hang", func() bool { return strings.Contains(fmt.Sprint(processesWith(w.dir)), "sleep 1000") })
	w.save("m_test.go", strings.Replace(stuckTests, "err != nil", "err == nil", 1))
	w.answer(event.Ran, "TestStuck=ran")
}

// newGate returns a pipe that holds a test which reads it, until during lets go.
func newGate(t *testing.T) string {
	t.Helper()
	gate := filepath.Join(t.TempDir(), "gate")
	if err := syscall.Mkfifo(gate, 0o600); err != nil {
		t.Fatal(err)
	}
	return gate
}

// during saves a file while a test waits at a gate.
func (w *watching) during(gate, name, text string) {
	w.t.Helper()
	var pipe *os.File
	eventually(w.t, "a test to reach the gate", func() bool {
		pipe, _ = os.OpenFile(gate, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	w.save(name, text)
	if err := pipe.Close(); err != nil {
		w.t.Fatal(err)
	}
}

func TestWatchFollowsSavesWhileTestsCanWrite(t *testing.T) {
	t.Parallel()
	gate := newGate(t)
	w := newProject(t, map[string]string{
		"go.mod": goMod, "data": "0", "assay.toml": "[[test.rule]]\nsandbox = false\n",
		"m_test.go": fmt.Sprintf(`package m

import (
	"os"
	"testing"
)

func TestData(t *testing.T) {
	if data, _ := os.ReadFile("data"); string(data) == "bad" {
		t.FailNow()
	}
	os.ReadFile(%q)
}
`, gate),
	}).watch()
	for _, text := range []string{"1", "2", "bad"} {
		w.during(gate, "data", text)
		w.answer(event.Ran, "TestData=ran")
	}
	w.answer(event.Ran, "TestData=failed")
}

func TestWatchFollowsOnlyItsOwnFilesOutside(t *testing.T) {
	t.Parallel()
	gate := newGate(t)
	p := newProject(t, map[string]string{
		"go.mod":        goMod + "\nrequire example.com/lib v0.0.0\n\nreplace example.com/lib => ../lib\n",
		"../lib/go.mod": "module example.com/lib\n", "../lib/lib.go": "package lib\n\nconst Wait = true\n",
		"../shared/v.go": "package m\n\nconst good = true\n",
		"m_test.go": fmt.Sprintf(`package m

import (
	"os"
	"testing"

	"example.com/lib"
)

func TestM(t *testing.T) {
	if lib.Wait {
		os.ReadFile(%q)
	} else if !good {
		t.Fail()
	}
}
`, gate),
	})
	p.shell("ln -s ../shared/v.go v.go")
	w := p.watch("--sandbox", "off")
	// The folder has no watch before the first answer.
	w.during(gate, "../lib/lib.go", "package lib\n\nconst Wait = false\n")
	w.answer(event.Ran, "TestM=ran")
	w.answer(event.Ran, "TestM=ran")

	w.write(map[string]string{"../notes": "", "../other.go": "", "../shared/notes": ""})
	w.save("../shared/v.go", "package m\n\nconst good = false\n")
	if e := w.answer(event.Ran, "TestM=failed"); !slices.Equal(e.Data.Watch.Changed, []string{"../shared/v.go"}) {
		t.Errorf("changed: %v", e.Data.Watch.Changed)
	}
}

func TestWatchKeepsToTheFailuresItBeganWith(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	files := watchedFiles()
	files["lib/lib.go"] = library("7", "2", `"a"`)
	p := newProject(t, files)
	p.expect(1, map[string]string{"TestOne": "failed", "TestTwo": "ran", "TestWord": "ran"})
	w := p.watch("--failed")
	w.answer(event.Ran, "TestOne=failed")
	w.save("lib/lib.go", library("1", "8", `"a"`))
	w.answer(event.Ran, "TestOne=ran")
	w.save("lib/lib.go", library("9", "8", `"a"`))
	w.answer(event.Ran, "TestOne=failed")
}

func TestWatchEndsWhenNothingReads(t *testing.T) {
	t.Parallel()
	w := newProject(t, watchedFiles()).watch()
	w.next()
	if err := w.output.Close(); err != nil {
		t.Fatal(err)
	}
	if err := w.cmd.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestWatchSettlesOnAFreshRunsVerdicts(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	w := newProject(t, watchedFiles()).watch()
	last := w.next()
	edits := rapid.Custom(func(t *rapid.T) [2]string {
		pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
		return rapid.SampledFrom([][2]string{
			{"lib/lib.go", library(pick("one", "1", "3 - 2", "5", `"x"`), pick("two", "2", "One() + 1", "0"), pick("unused", `"a"`, `"b"`, `"%d"`))},
			{"app/testdata/word", pick("word", "yes", "no")},
			{"app/more_test.go", "package app\n" + pick("more", "", "import \"testing\"\nfunc TestMore(t *testing.T) { t.Fail() }\n", "func init() { panic(1) }\n")},
		}).Draw(t, "edit")
	})
	state := func(e envelope) string {
		if slices.ContainsFunc(e.Diagnostics, func(d event.Diagnostic) bool { return d.Severity == event.Error }) {
			return "broken"
		}
		statuses := map[string]event.Status{}
		for _, test := range e.Data.Tests {
			statuses[test.Name] = test.Status
		}
		return fmt.Sprint(slices.Sorted(maps.Keys(statuses)), statuses)
	}
	for seed := range 8 {
		// Some saves land in the middle of the run for the one before.
		for i, edit := range rapid.SliceOfN(edits, 1, 4).Example(seed) {
			w.save(edit[0], edit[1])
			time.Sleep(time.Duration(i*seed*15) * time.Millisecond)
		}
		fresh := *w.project
		fresh.store = t.TempDir()
		_, want := fresh.test()
		for len(w.answers) > 0 || state(last) != state(want) {
			last = w.next()
		}
	}
}

func TestSwitchOfBranchIsOneRun(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "git")
	t.Parallel()
	p := newProject(t, watchedFiles())
	const commit = "git add . && git -c user.name=a -c user.email=a@example.com commit -qm change"
	p.shell("git init -qb main && " + commit + " && git switch -qc topic")
	other := map[string]string{"lib/lib.go": library("3 - 2", "2", `"a"`)}
	for i := range 300 {
		other[fmt.Sprintf("lib/more%d.go", i)] = fmt.Sprintf("package lib\n\nfunc More%d() {}\n", i)
	}
	p.write(other)
	p.shell(commit + " && git switch -q main")
	w := p.watch()
	w.next()
	w.shell("git switch -q topic")
	w.answer(event.Ran, "TestOne=ran")
	w.save("app/testdata/word", "no")
	w.answer(event.Ran, "TestWord=failed")
}

func TestWatchNamesTheLimitToRaise(t *testing.T) {
	needNamespaces(t)
	needProgram(t, "unshare")
	t.Parallel()
	p := newProject(t, watchedFiles())
	// A user namespace has limits of its own.
	p.wrapper = []string{"unshare", "-r", "sh", "-c", `echo 2 > /proc/sys/user/max_inotify_watches && exec "$@"`, "sh"}
	if e := p.expect(3, map[string]string{}, "--watch"); !strings.Contains(e.Diagnostics[0].Help, "fs.inotify.max_user_watches") {
		t.Errorf("got %+v", e.Diagnostics)
	}
}

func TestWatchOutlivesItsFolders(t *testing.T) {
	needNamespaces(t)
	t.Parallel()
	p := newProject(t, map[string]string{
		"go.mod": goMod + "\nrequire example.com/lib v0.0.0\n\nreplace example.com/lib => ../../far/lib\n", "assay.toml": "",
		"../../far/lib/go.mod": "module example.com/lib\n", "../../far/lib/lib.go": "package lib\n\nconst Word = \"lib0\"\n",
		"p/p_test.go": "package p\n\nimport (\n\t\"testing\"\n\n\t\"example.com/lib\"\n)\n\nfunc TestA(t *testing.T) { t.Fatal(\"own0\", lib.Word) }\n",
	})
	w := p.watch()
	await := func(word string) {
		for {
			if tests := w.next().Data.Tests; len(tests) == 1 && strings.Contains(tests[0].Output, word) {
				return
			}
		}
	}
	await("own0")
	top := &project{t: t, dir: filepath.Dir(p.store)}
	for _, c := range []struct{ folder, remove, file, from, to string }{
		{"outer/module", "rm -r outer/module", "outer/module/p/p_test.go", "own0", "own1"},
		{"outer", "mv outer moved", "outer/module/p/p_test.go", "own1", "own2"},
		{"far", "rm -r far", "far/lib/lib.go", "lib0", "lib1"},
	} {
		top.shell("cp -r " + c.folder + " copy && " + c.remove)
		for w.next().Data.Watch.Event != event.Broke {
			t.Log("an answer came before the folder was missed")
		}
		top.shell("mv copy " + c.folder)
		await(c.from)
		top.shell("sed -i s/" + c.from + "/" + c.to + "/ " + c.file)
		await(c.to)
	}
}
