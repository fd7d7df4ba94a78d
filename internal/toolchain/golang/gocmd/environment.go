package gocmd

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/mod/modfile"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/workspace"
)

// KeptSettings are the answers of `go env` that assay uses. Settings for
// fetching modules can hold credentials, and are never stored.
var KeptSettings = slices.Concat(TargetSettings, CgoSettings,
	strings.Fields(`GOROOT GOTOOLDIR GOCACHE GOMODCACHE GOPATH GOVERSION GOWORK GOHOSTOS GOHOSTARCH GOTOOLCHAIN`))

// targetSettings shape every binary, and cgoSettings those that hold C code.
var (
	TargetSettings = strings.Fields(`GOOS GOARCH GO386 GOAMD64 GOARM GOARM64 GOMIPS GOMIPS64 GOPPC64 GORISCV64
		GOEXPERIMENT GOFIPS140 GOFLAGS CGO_ENABLED`)
	CgoSettings = strings.Fields(`CC CXX CGO_CFLAGS CGO_CPPFLAGS CGO_CXXFLAGS CGO_FFLAGS CGO_LDFLAGS PKG_CONFIG`)
)

// Environment is the go command as one module sees it.
type Environment struct {
	// Key covers all that Settings depends on.
	Key      cas.Digest
	Settings map[string]string
	// Alone says that the module lies under a go.work that does not use it.
	Alone bool
	// Ignored holds the ignore lines of its go.mod.
	Ignored []string

	// Dir is the module's folder, and Work the go.work that it is given, or "".
	Dir, Work string
	// Choice is that of its Toolchain.
	Choice string

	program string
}

// Environment asks `go env` only if something that it reads has changed.
func (t *Toolchain) Environment(ctx context.Context, dir, work string) (*Environment, error) {
	program, err := exec.LookPath("go")
	if err != nil {
		return nil, event.Errorf(event.ToolchainBroken, "the go command is not on PATH").WithHelp("install Go from https://go.dev/dl")
	}
	name, env := "go env "+dir, &Environment{}
	key, direct := t.environmentKey(program, dir, work)
	known := t.Notes.Read(name, env) && env.Key == key
	if _, err := os.Stat(env.Settings["GOTOOLDIR"]); known && direct && err == nil {
		env.program, env.Dir, env.Work = program, dir, work
		return env, nil
	}
	before := env.Settings
	env = &Environment{Key: key, Alone: LeftOutOf(work, dir), Ignored: IgnoredIn(dir), program: program, Dir: dir, Work: work, Choice: t.Choice}
	out, problems, err := env.Run(ctx, "env", "-json")
	if err == nil {
		err = json.Unmarshal(out, &env.Settings)
	}
	if err != nil {
		return nil, t.Failure(ctx, dir, problems, err)
	}
	maps.DeleteFunc(env.Settings, func(name, _ string) bool { return !slices.Contains(KeptSettings, name) })
	if after, _ := t.environmentKey(program, dir, work); after == key && (!known || !maps.Equal(before, env.Settings)) {
		t.Notes.Write(name, env)
	}
	return env, nil
}

// environmentKey also reports whether program is a toolchain's own go command.
// A version manager's shim can choose another toolchain for reasons of its own.
func (t *Toolchain) environmentKey(program, dir, work string) (key cas.Digest, direct bool) {
	var parts []string
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "GO") || strings.HasPrefix(name, "CGO_") || strings.HasPrefix(name, "XDG_C") ||
			name == "HOME" || slices.Contains(CgoSettings, name) {
			parts = append(parts, pair)
		}
	}
	slices.Sort(parts)
	// The default of CGO_ENABLED depends on whether there is a C compiler.
	for _, compiler := range []string{"gcc", "clang"} {
		path, _ := exec.LookPath(compiler)
		parts = append(parts, path)
	}
	program, _ = filepath.EvalSymlinks(program)
	root := filepath.Dir(filepath.Dir(program))
	configDir, _ := os.UserConfigDir()
	files := []string{
		program, filepath.Join(root, "go.env"), filepath.Join(configDir, "go", "env"), os.Getenv("GOENV"),
		filepath.Join(dir, "go.mod"), work,
	}
	for _, file := range files {
		parts = append(parts, file, t.Digest(file))
	}
	_, err := os.Stat(filepath.Join(root, "pkg", "tool"))
	return cas.Join(parts...), err == nil
}

// Digest returns a file's digest as text, the same for all that cannot be read.
func (t *Toolchain) Digest(path string) string {
	digest, _ := t.Memo.File(path)
	return string(digest[:])
}

// WorkFile returns the go.work that the go command takes in a folder, or "".
func WorkFile(dir string) string {
	if named := os.Getenv("GOWORK"); named != "" && named != "auto" {
		return named
	}
	if work := workspace.FindUp(dir, "go.work"); work != "" {
		return filepath.Join(work, "go.work")
	}
	return ""
}

// IgnoredIn returns the ignore lines of a module's go.mod.
func IgnoredIn(dir string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
	var patterns []string
	if file, err := modfile.ParseLax("go.mod", text, nil); err == nil {
		for _, line := range file.Ignore {
			patterns = append(patterns, line.Path)
		}
	}
	return patterns
}

// UsedBy lists the modules of a go.work. It reports false if that cannot be
// read, which is the go command's to say.
func UsedBy(work string) (modules []string, ok bool) {
	text, err := os.ReadFile(work)
	if err != nil {
		return nil, false
	}
	file, err := modfile.ParseWork(work, text, nil)
	if err != nil {
		return nil, false
	}
	for _, use := range file.Use {
		if dir, _, ok := toolchain.Locate(filepath.Dir(work), use.Path); ok {
			modules = append(modules, dir)
		}
	}
	return modules, true
}

// LeftOutOf reports whether a go.work can be read, and does not use a module.
func LeftOutOf(work, module string) bool {
	modules, ok := UsedBy(work)
	return ok && !slices.Contains(modules, module)
}

// WorkFor returns the go.work that a module is built under, for a user in some
// folder. The user's own can name a module that does not lie below it.
func WorkFor(from, module string) string {
	if modules, _ := UsedBy(WorkFile(from)); slices.Contains(modules, module) {
		return WorkFile(from)
	}
	return WorkFile(module)
}

// SiblingModules lists the go.mod of each module in the go.work, and of each
// folder that stands for a module. They steer versions even if none is linked.
func (e *Environment) SiblingModules() []string {
	var replaced []string
	note := func(file string, replacements []*modfile.Replace) {
		for _, r := range replacements {
			if r.New.Version == "" {
				replaced = append(replaced, filepath.Join(Absolute(filepath.Dir(file), r.New.Path), "go.mod"))
			}
		}
	}
	// What is wrong with any of these files is the go command's to say.
	members := []string{filepath.Join(e.Dir, "go.mod")}
	if text, err := os.ReadFile(e.Settings["GOWORK"]); err == nil && e.InWork() {
		if work, err := modfile.ParseWork(e.Settings["GOWORK"], text, nil); err == nil {
			note(e.Settings["GOWORK"], work.Replace)
			for _, use := range work.Use {
				members = append(members, filepath.Join(Absolute(filepath.Dir(e.Settings["GOWORK"]), use.Path), "go.mod"))
			}
		}
	}
	for _, member := range members {
		text, _ := os.ReadFile(member)
		if file, err := modfile.Parse(member, text, nil); err == nil {
			note(member, file.Replace)
		}
	}
	return append(members, replaced...)
}

// InWork reports whether the module is built under a go.work.
func (e *Environment) InWork() bool {
	return e.Settings["GOWORK"] != "" && e.Settings["GOWORK"] != "off"
}

// Command runs go in the module's folder. Ending ctx ends the compilers too.
func (e *Environment) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := e.command(ctx, e.program, args)
	if e.Choice != "" {
		cmd.Env = append(cmd.Env, ToolchainVariable+"="+e.Choice)
	}
	if e.Alone {
		cmd.Env = append(cmd.Env, "GOWORK=off")
	} else if e.Work != "" {
		cmd.Env = append(cmd.Env, "GOWORK="+e.Work)
	}
	return cmd
}

// Tool runs the compiler, vet or another of the toolchain's tools, with the settings
// that the go command would give it.
func (e *Environment) Tool(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := e.command(ctx, filepath.Join(e.Settings["GOTOOLDIR"], name), args)
	for _, name := range append([]string{"GOROOT"}, TargetSettings...) {
		cmd.Env = append(cmd.Env, name+"="+e.Settings[name])
	}
	return cmd
}

func (e *Environment) command(ctx context.Context, program string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = e.Dir
	cmd.Env = cmd.Environ()
	cmd.SysProcAttr = OwnGroup()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd
}

// Run captures a Command.
func (e *Environment) Run(ctx context.Context, args ...string) (out []byte, problems string, err error) {
	return Capture(e.Command(ctx, args...))
}

// Capture runs a command, and returns its standard output and its standard error.
func Capture(cmd *exec.Cmd) (out []byte, problems string, err error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err = cmd.Output()
	return out, stderr.String(), err
}

// Describe names the Go toolchain that dir gets.
func (t *Toolchain) Describe(ctx context.Context, dir string) (string, error) {
	env, err := t.Environment(ctx, dir, WorkFile(dir))
	if err != nil {
		return "", err
	}
	s := env.Settings
	return s["GOVERSION"] + " for " + s["GOOS"] + "/" + s["GOARCH"] + ", in " + s["GOROOT"], nil
}
