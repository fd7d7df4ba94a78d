package trace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/sandbox"
)

// checkout makes a workspace of some files, and returns a function that takes its present state.
func checkout(t *testing.T, names ...string) (root string, now func() State) {
	t.Helper()
	root = filepath.Join(t.TempDir(), "checkout")
	for _, name := range names {
		write(t, filepath.Join(root, name), name)
	}
	scope := Scope{Root: root, Memo: &cas.Memo{}, IsCode: func(path string) bool { return strings.HasSuffix(path, ".go") }}
	env := &environ.Environment{Values: map[string]string{"PATH": "/usr/bin:/no such home/bin"}}
	return root, func() State { return State{Source: Opaque{}, View: scope.View(), Env: env} }
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// seen is a process that began after every change so far, and before none.
func seen(level sandbox.Level, accesses ...sandbox.Access) Observation {
	o := Observation{Level: level}
	o.Started, o.Accesses = time.Now().Add(time.Hour), accesses
	return o
}

func TestWhatAnAccessPutsInATrace(t *testing.T) {
	root, now := checkout(t, "a.txt", "dir/b.txt", "../beside.txt", "../tool/lib")
	file, dir, above := filepath.Join(root, "a.txt"), filepath.Join(root, "dir"), filepath.Dir(root)
	timed := func(o *Observation) { o.SeesTime = func(sandbox.Access) bool { return true } }
	ran := func(program string) func(*Observation) {
		return func(o *Observation) { o.Programs, o.Others = []string{"/tmp/m.test", program}, LaterPrograms }
	}
	for name, c := range map[string]struct {
		access sandbox.Access
		adjust func(*Observation)
		want   string
	}{
		"a read":                              {sandbox.Access{Path: file, Ops: sandbox.Read}, nil, "content a.txt"},
		"a look":                              {sandbox.Access{Path: file, Ops: sandbox.Stat}, nil, "status a.txt"},
		"a look in vain":                      {sandbox.Access{Path: root + "/none", Ops: sandbox.Stat, Missing: true}, nil, "status none"},
		"a listing":                           {sandbox.Access{Path: dir, Ops: sandbox.List}, nil, "content dir"},
		"a folder that was removed":           {sandbox.Access{Path: dir, Ops: sandbox.Write}, nil, "content dir"},
		"a tool's listing":                    {sandbox.Access{Path: dir, Ops: sandbox.List}, func(o *Observation) { o.ByTool = true }, "entries dir"},
		"a listing beside an output":          {sandbox.Access{Path: dir, Ops: sandbox.List}, func(o *Observation) { o.OutputFolders = []string{dir} }, "listing dir"},
		"a file's time":                       {sandbox.Access{Path: file, Ops: sandbox.Stat}, timed, "status a.txt, time a.txt"},
		"a folder's time":                     {sandbox.Access{Path: dir, Ops: sandbox.Stat}, timed, "status dir, time dir"},
		"no system file's time":               {sandbox.Access{Path: "/etc", Ops: sandbox.Stat}, timed, "status /etc"},
		"a file that some program used":       {sandbox.Access{Path: file, Ops: sandbox.Stat, By: 2}, ran("/usr/bin/make"), "status a.txt, time a.txt"},
		"a folder that some program used":     {sandbox.Access{Path: dir, Ops: sandbox.Stat, By: 2}, ran("/usr/bin/make"), "status dir"},
		"a file that only the test used":      {sandbox.Access{Path: file, Ops: sandbox.Stat, By: 1}, ran("/usr/bin/make"), "status a.txt"},
		"a file that a program may be handed": {sandbox.Access{Path: file, Ops: sandbox.Read, By: 1}, ran("/usr/bin/gzip"), "content a.txt, time a.txt"},
		"a program past the list":             {sandbox.Access{Path: file, Ops: sandbox.Stat, By: 1 << 63}, ran("/usr/bin/cat"), "status a.txt, time a.txt"},
		"a file that cat read":                {sandbox.Access{Path: file, Ops: sandbox.Read, By: 2}, ran("/usr/bin/cat"), "content a.txt"},
		"a cat of the test's own":             {sandbox.Access{Path: file, Ops: sandbox.Read, By: 2}, ran("/tmp/cat"), "content a.txt, time a.txt"},
		"a file that git looked at":           {sandbox.Access{Path: file, Ops: sandbox.Stat, By: 2}, ran("/usr/bin/git"), "content a.txt"},
		"git's index":                         {sandbox.Access{Path: root + "/.git/index", Ops: sandbox.Read, By: 2}, ran("/usr/bin/git"), "staged"},
		"git's index, read by the test":       {sandbox.Access{Path: root + "/.git/index", Ops: sandbox.Read, By: 3, Missing: true}, ran("/usr/bin/git"), "content .git/index"},
		"a search above":                      {sandbox.Access{Path: above + "/x/y", Ops: sandbox.Stat, Missing: true}, nil, "above x/y, status " + above + "/x/y"},
		"a logged read":                       {sandbox.Access{Path: file, Ops: sandbox.Read}, func(o *Observation) { o.Level, o.Logged = sandbox.None, true }, "content a.txt"},
		"a logged run that moves files":       {sandbox.Access{Path: file, Ops: sandbox.Read}, func(o *Observation) { o.Level, o.Logged, o.ChangesFiles = sandbox.None, true, true }, "names, content a.txt"},
		"a folder above":                      {sandbox.Access{Path: above, Ops: sandbox.Stat}, nil, ""},
		"a file beside the checkout":          {sandbox.Access{Path: above + "/beside.txt", Ops: sandbox.Read}, nil, "content " + above + "/beside.txt, checkout"},
		"a trusted file":                      {sandbox.Access{Path: above + "/tool/lib", Ops: sandbox.Read}, func(o *Observation) { o.Trusted = []string{above + "/tool"} }, ""},
		"a search of PATH":                    {sandbox.Access{Path: "/usr/bin/no such tool", Ops: sandbox.Stat, Missing: true}, nil, "status /usr/bin/no such tool, variable PATH"},
		"a folder on PATH is not there":       {sandbox.Access{Path: "/no such home", Ops: sandbox.Stat, Missing: true}, nil, "status /no such home, variable PATH"},
		"no observer":                         {sandbox.Access{Path: above, Ops: sandbox.Stat}, func(o *Observation) { o.Level = sandbox.None }, "data"},
		"no observer, and a program":          {sandbox.Access{Path: above, Ops: sandbox.Stat}, func(o *Observation) { o.Level, o.SeesPath = sandbox.None, true }, "tree, git, variable PATH"},
	} {
		o := seen(sandbox.Namespaces, c.access)
		if c.adjust != nil {
			c.adjust(&o)
		}
		paths, err := o.Paths(now(), now())
		var names []string
		for _, input := range paths {
			names = append(names, input.Name)
		}
		if got := strings.Join(names, ", "); err != nil || got != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}

func TestAChangeDuringTheRunLeavesNoTrace(t *testing.T) {
	root, now := checkout(t, "a.txt", "b.txt")
	file := filepath.Join(root, "a.txt")
	check := func(name string, o Observation, before State, want string) {
		t.Helper()
		if _, err := o.Paths(before, now()); fmt.Sprint(err) != want {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
	saved := seen(sandbox.Namespaces, sandbox.Access{Path: file, Ops: sandbox.Read | sandbox.Write})
	saved.Started = time.Now().Add(-time.Hour)
	check("saved", saved, now(), "a.txt changed while it ran")
	saved.KeepsWrites = true
	check("its own product", saved, now(), "<nil>")
	check("made", seen(sandbox.Namespaces, sandbox.Access{Path: file, Ops: sandbox.Stat, Missing: true}), now(), "a.txt changed while it ran")

	before := now()
	before.Prime(sandbox.None, root)
	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	check("removed", seen(sandbox.Namespaces, sandbox.Access{Path: file, Ops: sandbox.Read}), before, "a.txt changed while it ran")
	check("removed, unobserved", seen(sandbox.None), before, "the workspace changed while it ran")
	listed := seen(sandbox.Namespaces, sandbox.Access{Path: root, Ops: sandbox.List})
	listed.OutputFolders = []string{root}
	check("removed beside an output", listed, before, "the workspace changed while it ran")
}

func TestATraceSaysWhatChanged(t *testing.T) {
	for _, c := range []struct{ name, edited, want string }{
		{"content a.txt", "b.txt", ""},
		{"content a.txt", "a.txt", "a.txt changed"},
		{"status new.txt", "new.txt", "new.txt appeared"},
		{Data, "a.go", ""},
		{Data, "b.txt", "a file of the workspace changed"},
		{Names, "a.txt", ""},
		{Names, ".a.txt.swp", ""},
		{Names, "new.txt", "a file of the workspace was added, removed or made another kind"},
		{above + "new.txt", "../new.txt", "a folder above the workspace has new.txt, or lost it"},
		{Tree, "a.go", "a file of the workspace changed"},
		{Tree, ".git/HEAD", ""},
		{Git, ".git/HEAD", "the git repository changed"},
		{Git, ".git/objects/x", ""},
	} {
		root, now := checkout(t, "a.txt", "b.txt", "a.go", ".git/HEAD")
		stored := actions.Trace{Paths: []actions.Input{now().Input(c.name)}}
		write(t, filepath.Join(root, c.edited), "edited, and longer")
		if got := now().Changes(stored); got != c.want {
			t.Errorf("%s after an edit of %s: got %q, want %q", c.name, c.edited, got, c.want)
		}
	}
	_, now := checkout(t)
	for age, want := range map[time.Duration]string{time.Hour: "", -time.Hour: "its result is older than max_age"} {
		if got := now().Changes(actions.Trace{Paths: []actions.Input{Until(time.Now().Add(age))}}); got != want {
			t.Errorf("until %s from now: got %q", age, got)
		}
	}
}
