package golang

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/executor"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/building"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/output"
	"github.com/assay-build/assay/internal/toolchain/golang/probe"
	"github.com/assay-build/assay/sandbox"
)

const (
	coverName    = "cover"
	countersName = "gocoverdir"
)

// program is a test binary as a toolchain.Program.
type program struct {
	group  *group
	binary building.Binary
	// scratch holds the private folders of its processes.
	scratch    string
	buildPlain func(context.Context) (building.Binary, error)

	once       sync.Once
	plain      toolchain.Program
	plainError error
}

func (p *program) Probed() bool { return p.binary.Probed }

func (p *program) Plain(ctx context.Context) (toolchain.Program, error) {
	if !p.binary.Probed && p.binary.Member == "" {
		return p, nil
	}
	p.once.Do(func() {
		switch binary, err := p.buildPlain(ctx); {
		case err != nil:
			p.plainError = err
		case len(binary.Errors) > 0:
			p.plainError = binary.Errors[0] // The source was edited since the first build.
		default:
			p.plain = &program{group: p.group, binary: binary, scratch: p.scratch}
		}
	})
	return p.plain, p.plainError
}

func (p *program) Discard() {
	_ = os.Remove(p.binary.Path) // The scratch folder goes too, but later.
}

func (p *program) Follow(l toolchain.Launch) func(string) []event.Line {
	return output.NewFollower(l.Tests, p.group.info.MarksErrors).Take
}

// Action forms the command, as `go test` would.
func (p *program) Action(l toolchain.Launch) executor.Action {
	info, o := &p.group.info, p.group.pkg.Options
	a := executor.Action{
		Program: p.binary.Path, Dir: info.Dir, Env: l.Env.Pairs(info.Dir, l.Extra),
		Marker: output.Marker, Files: map[string]int64{probe.TestLogName: -1},
		Args: slices.Concat([]string{
			"-test.testlogfile=" + executor.Folder + "/" + probe.TestLogName, "-test.paniconexit0", "-test.timeout=" + l.Timeout.String(), "-test.v=test2json",
		}, p.group.selection(l), o.RunArgs),
	}
	if p.binary.Member != "" {
		a.Args = slices.Insert(a.Args, 0, p.binary.Member)
	}
	a.Readable, a.Shared = slices.Concat(info.Tools.Readable, l.Env.Programs()), slices.Clone(info.Tools.Shared)
	if l.Timeout > 0 {
		// The binary's own alarm comes first, and prints where each test was.
		a.Timeout = l.Timeout + min(max(l.Timeout/2, 2*time.Second), time.Minute)
	}
	if p.binary.Probed {
		a.Files[probe.HitsName], a.Files[probe.ValuesName] = probe.HitsSize, 0
	}
	if p.binary.Probed && l.Level == sandbox.None && probe.Logs(p.group.pkg.Module.Env) {
		a.Files[probe.LogName], a.Given = -1, map[string][]byte{probe.LogName: probe.NewLog(p.scratch)}
	}
	if o.Cover {
		a.Files[coverName], a.Args = 0, append(a.Args, "-test.coverprofile="+executor.Folder+"/"+coverName)
		// Child processes leave their counters here, and the binary adds them to its own.
		const counters = executor.Folder + "/" + countersName
		a.Env = slices.DeleteFunc(a.Env, func(pair string) bool { return strings.HasPrefix(pair, "GOCOVERDIR=") })
		a.Folders, a.Env, a.Args = []string{countersName}, append(a.Env, "GOCOVERDIR="+counters), append(a.Args, "-test.gocoverdir="+counters)
	}
	if o.Cover && o.Values["gocoverdir"] != "" {
		a.Files[countersName+"/"] = -1
	}
	if o.Values["artifacts"] == "true" {
		dir := filepath.Join(o.OutputDir, gocmd.ArtifactsFolder)
		_ = os.MkdirAll(dir, 0o777) // Package testing says why it cannot write there.
		a.Shared, a.Args = append(a.Shared, dir), append(a.Args, "-test.artifacts", "-test.outputdir="+o.OutputDir)
	}
	if o.Count > 1 {
		a.Args = append(a.Args, "-test.count="+strconv.Itoa(o.Count))
	}
	if o.FailFast {
		a.Args = append(a.Args, "-test.failfast")
	}
	if o.Shuffle {
		a.Args = append(a.Args, "-test.shuffle="+strconv.FormatInt(l.Seed, 10))
	}
	a.Args = append(a.Args, l.Args...)
	return a
}

// selection names no test when all are to run: Linux limits an argument to 128 KiB.
func (g *group) selection(l toolchain.Launch) []string {
	narrowed := slices.ContainsFunc(l.Tests, g.info.Options.For(l).Narrows)
	if len(l.Tests) > 1 && len(l.Tests) == len(g.info.Tests) && !narrowed {
		return nil
	}
	args := g.filterArgs(l)
	if !narrowed {
		args[0] += g.inner()
	}
	return args
}
