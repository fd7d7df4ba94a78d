package golang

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
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/stamp"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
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

// goModule is one module as a plan found it.
type goModule struct {
	toolchain *Toolchain
	tools     *Tools
	env       *environment
	options   *Options
	request   Request
	survey    *survey
	listing   listing
	// config covers configFiles, and embeddable holds what each folder's go:embed
	// patterns could match.
	config     cas.Digest
	embeddable map[string][]string
	// flagFiles are those that the flags may give to the compiler and the linker.
	flagFiles []string

	contents []func() *content
	outwards []func() cas.Digest
	world    func() *source.World
	inputs   func() []actions.Input
	// packages holds a *source.Package for each content and its links.
	packages sync.Map
	// asked holds the answers of pkg-config.
	asked sync.Map
	// embedded holds the folders with a Go file that some package embeds.
	embedded map[string]bool
}

// openModule reads a module's settings.
func (t *Toolchain) openModule(ctx context.Context, dir string, request Request) (*goModule, error) {
	tools, err := t.toolsUnder(ctx, dir, workFor(request.Dir, dir))
	if err != nil {
		return nil, err
	}
	env := tools.env
	flags, err := defaultFlags(env.Settings["GOFLAGS"])
	if err != nil {
		return nil, err
	}
	m := &goModule{toolchain: t, tools: tools, env: env, request: request}
	if m.options, err = ParseFlags(respell(append(flags, request.Flags...), cmp.Or(request.Dir, dir), dir)); err != nil {
		return nil, err
	}
	m.flagFiles = m.readFlagFiles()
	return m, nil
}

// prepareListing looks at the module's files. The function that it returns lists the patterns.
func (m *goModule) prepareListing(ctx context.Context, patterns []string) func() error {
	t := m.toolchain
	name := strings.Join(slices.Concat([]string{"go list", m.env.dir}, m.options.listArgs, patterns), " ")
	known := &record{}
	if !m.request.Fresh {
		known = t.record(name)
	}
	m.survey = newSurvey(t.memo, known.Outlines)
	m.survey.walk(m.env.dir, m.env.Ignored)
	return func() error { return m.load(ctx, name, known, patterns) }
}

// completeListing lists the targets' folders one by one if ./... has missed any.
// It stops at some errors, and passes over a package that has no file to build.
func (m *goModule) completeListing(ctx context.Context, targets []Target) error {
	missed := func(dir string) bool {
		return !slices.ContainsFunc(m.listing.Roots, func(r root) bool { return m.listing.Units[r.Base].Dir == dir })
	}
	if m.listing.Incomplete == "" && !slices.ContainsFunc(targets, func(t Target) bool { return slices.ContainsFunc(t.namedIn(m.env.dir), missed) }) {
		return nil
	}
	patterns, err := patternsFor(m.env.dir, targets, false)
	if err != nil || patterns == nil {
		return err
	}
	if err := m.prepareListing(ctx, patterns)(); err != nil || m.listing.Incomplete == "" {
		return err
	}
	return event.Errorf(event.BuildFailed, "%s", m.listing.Incomplete)
}

func (t *Toolchain) record(name string) *record {
	if known, ok := t.records.Load(name); ok {
		return known.(*record)
	}
	if stored := new(record); t.notes.read(name, stored) {
		t.records.Store(name, stored)
		return stored
	}
	return &record{}
}

// load starts `go list` only if something that it reads has changed.
func (m *goModule) load(ctx context.Context, name string, known *record, patterns []string) error {
	t := m.toolchain
	parts := []string{string(m.env.Key[:])}
	for _, setting := range keptSettings {
		parts = append(parts, m.env.Settings[setting])
	}
	now := &record{Listing: known.Listing, Key: cas.Join(parts...)}
	m.listing = now.Listing
	now.Shape = m.shape()
	fresh := now.Key != known.Key || now.Shape != known.Shape
	for attempt, settled := 0, !fresh; !settled; attempt++ {
		if attempt == listAttempts {
			return event.Errorf(event.BuildFailed, "the files of %s kept changing while they were listed", m.env.dir).
				WithHelp("run again once they are saved")
		}
		start := time.Now()
		listing, err := t.list(ctx, m, patterns)
		if err != nil {
			return err
		}
		m.survey = newSurvey(t.memo, m.survey.outlines)
		m.survey.walk(m.env.dir, m.env.Ignored)
		same, unseen := m.shape() == now.Shape, m.unwatched(listing.Watch)
		m.listing = listing
		now.Listing, now.Shape = listing, m.shape()
		settled = same && unchangedSince(start, unseen)
	}
	// What is wrong with a package, such as a failed download, can mend unseen.
	if now.Outlines = m.survey.outlines; (fresh || m.survey.learned) && !m.listing.Broken {
		t.records.Store(name, now)
		t.notes.write(name, now)
	}
	m.prepare()
	return nil
}

// configFiles lists the files besides source that shape the module's builds.
func (m *goModule) configFiles() []string {
	dir, work := m.env.dir, m.env.Settings["GOWORK"]
	files := []string{filepath.Join(dir, "go.mod"), filepath.Join(dir, "go.sum"), filepath.Join(dir, "vendor", "modules.txt")}
	if m.env.inWork() {
		files = append(files, work, work+".sum", filepath.Join(filepath.Dir(work), "vendor", "modules.txt"))
	}
	if other := m.options.values["modfile"]; other != "" {
		if !filepath.IsAbs(other) {
			other = filepath.Join(dir, other)
		}
		files = append(files, other, strings.TrimSuffix(other, ".mod")+".sum")
	}
	return slices.Concat(files, m.flagFiles, m.listing.Watch.Files, m.listing.Watch.Borders)
}

func (m *goModule) readConfig() cas.Digest {
	var parts []string
	for _, file := range m.configFiles() {
		parts = append(parts, m.toolchain.digest(file))
	}
	return cas.Join(parts...)
}

// shape completes the survey with the listing's watch list, and covers both.
func (m *goModule) shape() cas.Digest {
	watch := m.listing.Watch
	m.survey.add(watch.Folders)
	m.config = m.readConfig()
	folders := m.survey.shape(watch.Folders)
	parts := []string{string(folders[:]), string(m.config[:])}
	// Even an empty vendor folder makes the go command build from it.
	for _, dir := range []string{m.env.dir, filepath.Dir(m.env.work)} {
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
func (m *goModule) unwatched(watch watchList) []string {
	var paths []string
	known := m.configFiles()
	for _, file := range slices.Concat(watch.Files, watch.Borders) {
		if !slices.Contains(known, file) {
			paths = append(paths, file)
		}
	}
	for _, dir := range watch.Folders {
		if !m.survey.has(dir) {
			paths = append(paths, dir)
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	for dir, patterns := range watch.Embeds {
		if !slices.Equal(patterns, m.listing.Watch.Embeds[dir]) {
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

// unchangedSince reports whether each path that exists last changed before t.
func unchangedSince(t time.Time, paths []string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !stamp.Of(info).Before(t)
	})
}
