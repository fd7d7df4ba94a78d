// Package golang is the adapter for Go. It gives each package as a toolchain.Group,
// forms the command for its tests and reads what they did. Below it, gocmd drives the
// go command, matching reads targets, listing knows the packages, direct and building
// make their binaries, source digests code, probe makes them report on themselves, output reads verdicts, and gotools lints.
package golang

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/building"
	"github.com/assay-build/assay/internal/toolchain/golang/cases"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/gotools"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/matching"
	"github.com/assay-build/assay/internal/workspace"
)

// Ecosystem returns Go's tools. Each module is a project, also in a go.work.
func Ecosystem() toolchain.Ecosystem {
	return toolchain.Ecosystem{
		Name: "go", Markers: []string{"go.mod"}, LockFiles: []string{"go.sum", "go.work", "go.work.sum"},
		Module: "go.mod", WorkFile: "go.work", Foreign: []string{"vendor", "testdata"},
		IsSource: gocmd.IsSource, IsCode: isCode, Planner: newPlanner,
		Runners: []toolchain.Runner{gotools.Runner()}, Checkers: gotools.Checkers(), Builders: []toolchain.Builder{gotools.Builder()},
	}
}

func isCode(path string) bool {
	return strings.HasSuffix(path, ".go") && !strings.Contains("/"+path, "/testdata/")
}

// CheckFlags reports the first flag of `go test` whose value is wrong.
func CheckFlags(flags []toolchain.Flag) error {
	_, err := gocmd.ParseFlags(flags)
	return err
}

// planner implements toolchain.Planner, and is the builder of all its groups.
type planner struct {
	toolchain *gocmd.Toolchain
	lister    *listing.Lister
	storeDir  string
	types     building.TypeChecker
	// chosen holds a *planner for each other toolchain that a request has named.
	chosen sync.Map
}

func newPlanner(root string, s *store.Store, memo *cas.Memo) toolchain.Planner {
	t := gocmd.New(root, s, memo)
	return &planner{toolchain: t, lister: listing.NewLister(t), storeDir: s.Dir()}
}

func (p *planner) ParseTarget(dir, text string) (toolchain.Target, bool) {
	return matching.Parse(p.toolchain.Root, dir, text)
}

func (p *planner) Plan(ctx context.Context, request toolchain.Request) (toolchain.Found, error) {
	if err := CheckFlags(request.Flags); err != nil {
		return toolchain.Found{}, err
	}
	if request.Toolchain != p.toolchain.Choice {
		t := p.toolchain.Choose(request.Toolchain)
		other, _ := p.chosen.LoadOrStore(t.Choice, &planner{toolchain: t, lister: listing.NewLister(t), storeDir: p.storeDir})
		return other.(*planner).Plan(ctx, request)
	}
	packages, found, err := p.lister.Packages(ctx, request)
	type place struct {
		module *listing.Module
		inside bool
	}
	// What depends on the module alone is worked out once.
	common, links := map[place]toolchain.Info{}, listing.NewLinks()
	for _, pkg := range packages {
		key := place{pkg.Module, workspace.Within(p.toolchain.Root, pkg.Dir)}
		if _, known := common[key]; !known {
			common[key] = p.moduleInfo(key.module, key.inside)
			if notice, ok := pkg.Module.Env.ReleaseNotice(); ok && !slices.Contains(found.Notices, notice) {
				found.Notices = append(found.Notices, notice)
			}
		}
		g := newGroup(common[key], code{pkg, &p.types, links, sync.OnceValue(func() *cases.Folder { return cases.Read(pkg.Dir, nil) })})
		g.info.Options = g.info.Options.Within(toolchain.PartsAsked(request.Targets, &g.info))
		found.Groups = append(found.Groups, g)
	}
	return found, err
}

// moduleInfo is what a module's groups have in common. inside is false for those
// that a go.work has brought in from outside the workspace's root.
func (p *planner) moduleInfo(m *listing.Module, inside bool) toolchain.Info {
	root := p.toolchain.Root
	info := toolchain.Info{Tool: matching.Tool, Workspace: root, MarksErrors: m.Env.MarksErrors(), Options: m.Options.Options, Tools: m.Tools, Builder: p}
	if !inside {
		info.Workspace = m.Env.Dir
	}
	// The user's own modules stay visible wherever they lie.
	readable := slices.Clone(m.Tools.Readable)
	if !workspace.Within(info.Workspace, root) {
		readable = append(readable, root)
	}
	for _, file := range m.Listing.Watch.Files {
		if dir := filepath.Dir(file); filepath.Base(file) == "go.mod" && !workspace.Within(info.Workspace, dir) {
			readable = append(readable, gocmd.RealPath(dir))
		}
	}
	info.Tools.Readable = slices.Clip(readable)
	return info
}

func (p *planner) Tools(ctx context.Context, dir string) (environ.Tools, bool) {
	if module := gocmd.ModuleOf(dir); workspace.Within(p.toolchain.Root, module) {
		if env, err := p.toolchain.Environment(ctx, module, gocmd.WorkFile(module)); err == nil {
			return p.toolchain.Tools(env), true
		}
	}
	return environ.Tools{}, false
}

func (p *planner) Describe(ctx context.Context, dir string) (string, error) {
	return p.toolchain.Describe(ctx, dir)
}

func (p *planner) Save() error {
	err := p.toolchain.Save()
	for _, other := range p.chosen.Range {
		err = errors.Join(err, other.(*planner).Save())
	}
	return err
}
