// Package direct builds Go tests by running the compiler, vet and the linker itself.
// Each run of a tool is cached by what the tool can see, so an importer is compiled
// again only if its imports' export data changed. Many packages share one binary.
// The go command still compiles the standard library and outside code. What this package
// cannot vouch for it declines, and package building takes that over.
package direct

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/store"
	"github.com/assay-build/assay/internal/toolchain/golang/building"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/sharing"
)

// Builder builds packages of one plan. It is safe for concurrent use.
type Builder struct {
	// Scratch is a folder that outlives the binaries' use.
	Scratch string
	// Planned is when the plan was finished.
	Planned time.Time
	Cache   Cache
	Shared  sharing.Cache
	// Fresh has the go command name its packages again, so that they are all shared.
	Fresh bool
	// Repeatable links each group whole, however long a member takes.
	Repeatable bool
	Timer      event.Timer
}

// Job is what is wanted of one package.
type Job struct {
	*listing.Package
	// Program is false if a check is enough.
	Program, Probes bool
	// Vet is false if its program need not wait for vet.
	Vet bool
	// Earlier is what Compiled gave when its check passed in the same surroundings, or nil.
	Earlier []byte
}

// Build hands over each job's outcome as soon as it is known, from the caller's goroutine.
// It returns the jobs that it declines. An error says that ctx ended.
func (b Builder) Build(ctx context.Context, jobs []Job, done func(*listing.Package, building.Binary)) (declined []Job, err error) {
	for len(jobs) > 0 && ctx.Err() == nil {
		m := jobs[0].Module
		var own, others []Job
		for _, job := range jobs {
			if job.Module == m {
				own = append(own, job)
			} else {
				others = append(others, job)
			}
		}
		jobs = others
		for o := range b.start(ctx, m, own) {
			switch doubt, problems := sumUp(o.faults); {
			case ctx.Err() != nil:
			case doubt != "" && problems == nil:
				b.Timer.Since(time.Now(), "go command", o.job.ID, "because "+doubt)
				declined = append(declined, o.job)
			default:
				o.binary.Errors, o.binary.Settled = problems, true // Each tool was given the planned text.
				done(o.job.Package, o.binary)
			}
		}
	}
	return declined, ctx.Err()
}

// outcome is what became of a job. With faults it has no binary.
type outcome struct {
	job    Job
	binary building.Binary
	faults []*fault
}

// session builds jobs of one module.
type session struct {
	Builder
	ctx context.Context
	m   *listing.Module
	// dir holds what the tools are given and leave.
	dir string
	// settings covers all that every tool's result depends on.
	settings cas.Digest
	outside  outside
	slots    slots
	// steps is filled by one goroutine, in the order in which they are wanted.
	steps   map[stepID]*step
	running sync.WaitGroup
	// tops holds the units that `go test` vets.
	tops map[int]bool
	// facts ends once outsideFacts holds vet's facts about outside packages.
	facts        *step
	outsideFacts imports
	// trials holds a func() []*fault for each unit that was compiled as the user wrote it.
	trials sync.Map
	// closures holds the answers of below.
	closures sync.Map
}

// open readies a session for the jobs that it can vouch for. decline gets the others.
func (b Builder) open(ctx context.Context, m *listing.Module, jobs []Job, decline func(Job, string)) (*session, []Job) {
	s := &session{Builder: b, ctx: ctx, m: m, steps: map[stepID]*step{}, tops: map[int]bool{}}
	s.Cache.shared, s.Cache.ctx = b.Shared.Catalog(m), ctx
	s.slots.free = cmp.Or(m.Options.Jobs, runtime.GOMAXPROCS(0))
	keep := func(obstacle func(Job) string) {
		jobs = slices.DeleteFunc(slices.Clone(jobs), func(job Job) bool {
			why := obstacle(job)
			if why != "" {
				decline(job, why)
			}
			return why != ""
		})
	}
	shared := cmp.Or(moduleObstacle(m), folderObstacle(b.Scratch))
	if keep(func(Job) string { return shared }); len(jobs) > 0 {
		var units []int
		for _, job := range jobs {
			units = append(units, job.Root.Linked...)
		}
		m.ParseAll(slices.Compact(slices.Sorted(slices.Values(units))))
	}
	if keep(obstacle); len(jobs) == 0 {
		return s, nil
	}
	var err error
	if s.dir, err = os.MkdirTemp(b.Scratch, "direct"); err == nil {
		s.settings = settingsOf(m)
		err = s.readOutside(jobs)
	}
	keep(func(job Job) string {
		if err != nil {
			return err.Error()
		}
		return s.outsideObstacle(job)
	})
	for _, root := range m.Listing.Roots {
		for _, i := range root.Tops {
			s.tops[i] = true
		}
	}
	return s, jobs
}

// close waits for every tool to end.
func (s *session) close() {
	s.running.Wait()
	if s.Cache.shared.Flush(); s.dir != "" {
		_ = store.RemoveTree(s.dir) // The scratch folder goes too, but later.
	}
}

// start returns one outcome for each job. Binaries are worked on first, the small ones
// before the large, so that tests run while the rest is built and checked.
func (b Builder) start(ctx context.Context, m *listing.Module, jobs []Job) <-chan outcome {
	outcomes := make(chan outcome, len(jobs))
	s, jobs := b.open(ctx, m, jobs, func(job Job, why string) { outcomes <- outcome{job: job, faults: doubt("%s", why)} })
	s.askForFacts(jobs)
	groups := s.group(slices.DeleteFunc(slices.Clone(jobs), func(job Job) bool { return !job.Program }))
	linknames := s.checkLinknames(groups)
	for _, g := range groups {
		s.startGroup(g, linknames, outcomes)
	}
	for _, job := range jobs {
		if !job.Program {
			steps := s.check(job)
			s.running.Go(func() { outcomes <- outcome{job: job, faults: await(steps)} })
		}
	}
	go func() {
		s.close()
		close(outcomes)
	}()
	return outcomes
}

// Exports returns the export data of all that one module's packages link, by the ids
// of `go list`. It is nil if any of them is declined or broken.
func (b Builder) Exports(ctx context.Context, packages []*listing.Package) map[string]string {
	jobs := make([]Job, len(packages))
	for i, p := range packages {
		jobs[i] = Job{Package: p}
	}
	s, jobs := b.open(ctx, packages[0].Module, jobs, func(Job, string) {})
	defer s.close()
	if len(jobs) < len(packages) {
		return nil
	}
	files, steps := map[string]string{}, map[string]*step{}
	for path, p := range s.outside.Packages {
		files[path] = p.Archive
	}
	for _, p := range packages {
		for _, i := range p.Root.Linked {
			for _, imported := range s.localImports(i) {
				steps[s.unit(imported).ID()] = s.compile(imported, form{outline: true})
			}
		}
	}
	for id, step := range steps {
		if <-step.done; step.faults != nil || filepath.Dir(step.archive) == s.dir { // That folder is about to go.
			return nil
		}
		files[id] = step.archive
	}
	return files
}

func (s *session) unit(i int) *listing.Unit { return &s.m.Listing.Units[i] }

// localImports returns the units of the user's own that a unit imports.
func (s *session) localImports(i int) []int {
	return slices.DeleteFunc(slices.Clone(s.unit(i).Imports), func(imported int) bool { return s.unit(imported).Origin != listing.Local })
}

// below returns the units of the user's own that a unit imports, directly or not, in the order of their paths.
func (s *session) below(i int) []int {
	if known, ok := s.closures.Load(i); ok {
		return known.([]int)
	}
	reached := map[int]bool{}
	for _, imported := range s.localImports(i) {
		reached[imported] = true
		for _, j := range s.below(imported) {
			reached[j] = true
		}
	}
	units := slices.SortedFunc(maps.Keys(reached), func(a, b int) int { return cmp.Compare(s.unit(a).Path, s.unit(b).Path) })
	s.closures.Store(i, units)
	return units
}

// outsideImports returns the import paths of the other packages that a unit imports.
func (s *session) outsideImports(i int) []string {
	paths := slices.Clone(s.unit(i).Standard)
	for _, imported := range s.unit(i).Imports {
		if u := s.unit(imported); u.Origin != listing.Local {
			paths = append(paths, u.Path)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "unsafe" })
}

// localUnits returns the units of the user's own that a job links.
func (s *session) localUnits(job Job) []int {
	return slices.DeleteFunc(slices.Clone(job.Root.Linked), func(i int) bool { return s.unit(i).Origin != listing.Local })
}
