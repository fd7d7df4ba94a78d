package listing

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/assay-build/assay/actions"
	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/environ"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/matching"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
	"github.com/assay-build/assay/internal/workspace"
)

// listAttempts bounds the tries at listing source that keeps changing.
const listAttempts = 5

// record is a listing with all that it depends on.
type record struct {
	Listing listing
	// Key covers the go command and its settings, and Shape the files.
	Key, Shape cas.Digest
	Outlines   outlines
}

// Module is one module as a plan found it.
type Module struct {
	Toolchain *gocmd.Toolchain
	Tools     environ.Tools
	Env       *gocmd.Environment
	Options   *gocmd.Options
	Listing   listing
	// Config covers the files besides source that shape its builds.
	Config cas.Digest
	// CoverArgs holds the flags for coverage, if that is measured.
	CoverArgs []string
	// Embedded holds the folders with a Go file that some package embeds.
	Embedded map[string]bool
	// Contents has an entry for each of the listing's units.
	Contents []func() *content
	// Outwards covers what an importer's check takes from each unit.
	Outwards []func() cas.Digest
	World    func() *source.World

	lister *Lister
	// fresh says that no kept listing is used.
	fresh bool
	scan  *scan
	// embeddable holds what each folder's go:embed patterns could match.
	embeddable map[string][]string
	// flagFiles are those that the flags may give to the compiler and the linker.
	flagFiles []string
	inputs    func() []actions.Input
	// packages holds a *source.Package for each content and its links.
	packages sync.Map
	// asked holds the answers of pkg-config.
	asked sync.Map
}

// openModule reads a module's settings.
func (l *Lister) openModule(ctx context.Context, dir string, request toolchain.Request) (*Module, error) {
	env, err := l.toolchain.Environment(ctx, dir, gocmd.WorkFor(request.Dir, dir))
	if err != nil {
		return nil, err
	}
	flags, err := gocmd.DefaultFlags(env.Settings["GOFLAGS"])
	if err != nil {
		return nil, err
	}
	m := &Module{Toolchain: l.toolchain, lister: l, Tools: l.toolchain.Tools(env), Env: env, fresh: request.Fresh}
	if m.Options, err = gocmd.ParseFlags(gocmd.Respell(append(flags, request.Flags...), cmp.Or(request.Dir, dir), dir)); err != nil {
		return nil, err
	}
	m.Options.Place(cmp.Or(request.Dir, dir))
	m.flagFiles, m.CoverArgs = m.Options.FlagFiles(dir), m.Options.CoverArgs(request.Dir, dir)
	return m, nil
}

// prepareListing looks at the module's files. The function that it returns lists the patterns.
func (m *Module) prepareListing(ctx context.Context, patterns []string) func() error {
	t := m.Toolchain
	name := strings.Join(slices.Concat([]string{"go list", m.Env.Dir}, m.Options.ListArgs, patterns), " ")
	known := &record{}
	if !m.fresh {
		known = m.lister.record(name)
	}
	m.scan = newScan(t.Memo, known.Outlines)
	m.scan.walk(m.Env.Dir, m.Env.Ignored)
	return func() error { return m.load(ctx, name, known, patterns) }
}

// completeListing lists the targets' folders one by one if ./... has missed any.
// It stops at some errors, and passes over a package that has no file to build.
func (m *Module) completeListing(ctx context.Context, targets []matching.Target) error {
	missed := func(dir string) bool {
		return !slices.ContainsFunc(m.Listing.Roots, func(r root) bool { return m.Listing.Units[r.Base].Dir == dir })
	}
	if m.Listing.Incomplete == "" && !slices.ContainsFunc(targets, func(t matching.Target) bool { return slices.ContainsFunc(t.NamedIn(m.Env.Dir), missed) }) {
		return nil
	}
	patterns, err := matching.PatternsFor(m.Env.Dir, targets, false)
	if err != nil || patterns == nil {
		return err
	}
	if err := m.prepareListing(ctx, patterns)(); err != nil || m.Listing.Incomplete == "" {
		return err
	}
	return event.Errorf(event.BuildFailed, "%s", m.Listing.Incomplete)
}

func (l *Lister) record(name string) *record {
	if known, ok := l.records.Load(name); ok {
		return known.(*record)
	}
	if stored := new(record); l.toolchain.Notes.Read(name, stored) {
		l.records.Store(name, stored)
		return stored
	}
	return &record{}
}

// load starts `go list` only if something that it reads has changed.
func (m *Module) load(ctx context.Context, name string, known *record, patterns []string) error {
	t := m.Toolchain
	parts := []string{string(m.Env.Key[:])}
	for _, setting := range gocmd.KeptSettings {
		parts = append(parts, m.Env.Settings[setting])
	}
	now := &record{Listing: known.Listing, Key: cas.Join(parts...)}
	m.Listing = now.Listing
	now.Shape = m.shape()
	fresh := now.Key != known.Key || now.Shape != known.Shape
	for attempt, settled := 0, !fresh; !settled; attempt++ {
		if attempt == listAttempts {
			return event.Errorf(event.BuildFailed, "the files of %s kept changing while they were listed", m.Env.Dir).
				WithHelp("run again once they are saved")
		}
		start := time.Now()
		listing, err := m.list(ctx, patterns)
		if err != nil {
			return err
		}
		m.scan = newScan(t.Memo, m.scan.outlines)
		m.scan.walk(m.Env.Dir, m.Env.Ignored)
		same, unseen := m.shape() == now.Shape, m.unwatched(listing.Watch)
		m.Listing = listing
		now.Listing, now.Shape = listing, m.shape()
		settled = same && UnchangedSince(start, unseen)
	}
	// What is wrong with a package, such as a failed download, can mend unseen.
	if now.Outlines = m.scan.outlines; (fresh || m.scan.learned) && !m.Listing.Broken {
		m.lister.records.Store(name, now)
		t.Notes.Write(name, now)
	}
	m.prepare()
	return nil
}

// configFiles lists the files besides source that shape the module's builds.
func (m *Module) configFiles() []string {
	dir, work := m.Env.Dir, m.Env.Settings["GOWORK"]
	files := []string{filepath.Join(dir, "go.mod"), filepath.Join(dir, "go.sum"), filepath.Join(dir, "vendor", "modules.txt")}
	if m.Env.InWork() {
		files = append(files, work, work+".sum", filepath.Join(filepath.Dir(work), "vendor", "modules.txt"))
	}
	if other := m.Options.Values["modfile"]; other != "" {
		other = workspace.Path(dir, other)
		files = append(files, other, strings.TrimSuffix(other, ".mod")+".sum")
	}
	return slices.Concat(files, m.flagFiles, m.Listing.Watch.Files, m.Listing.Watch.Borders)
}

func (m *Module) readConfig() cas.Digest {
	var parts []string
	for _, file := range m.configFiles() {
		parts = append(parts, m.Toolchain.Digest(file))
	}
	return cas.Join(parts...)
}

// shape completes the scan with the listing's watch list, and covers both.
func (m *Module) shape() cas.Digest {
	watch := m.Listing.Watch
	m.scan.add(watch.Folders)
	m.Config = m.readConfig()
	folders := m.scan.shape(watch.Folders)
	parts := []string{string(folders[:]), string(m.Config[:])}
	// Even an empty vendor folder makes the go command build from it.
	for _, dir := range []string{m.Env.Dir, filepath.Dir(m.Env.Work)} {
		if info, err := os.Stat(filepath.Join(dir, "vendor")); err == nil && info.IsDir() && filepath.IsAbs(dir) {
			parts = append(parts, dir)
		}
	}
	m.embeddable = map[string][]string{}
	for _, dir := range slices.Sorted(maps.Keys(watch.Embeds)) {
		m.embeddable[dir] = embeddable(dir, watch.Embeds[dir])
		parts = append(append(parts, dir), m.embeddable[dir]...)
	}
	return cas.Join(parts...)
}

// unwatched lists the paths that a new watch list adds. Nothing was known of
// them when the listing began, so only their change times can vouch for them.
func (m *Module) unwatched(watch watchList) []string {
	var paths []string
	known := m.configFiles()
	for _, file := range slices.Concat(watch.Files, watch.Borders) {
		if !slices.Contains(known, file) {
			paths = append(paths, file)
		}
	}
	for _, dir := range watch.Folders {
		if !m.scan.has(dir) {
			paths = append(paths, dir)
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	for dir, patterns := range watch.Embeds {
		if !slices.Equal(patterns, m.Listing.Watch.Embeds[dir]) {
			paths = append(paths, dir)
			for _, found := range embeddable(dir, patterns) {
				if found[0] == 'd' {
					paths = append(paths, filepath.Join(dir, found[len("d---------"):]))
				}
			}
		}
	}
	return paths
}

// UnchangedSince reports whether each path that exists last changed before t.
func UnchangedSince(t time.Time, paths []string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !stamp.Of(info).Before(t)
	})
}
