package direct

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
)

// vetConfig is the file that tells vet of one package: see golang.org/x/tools/go/analysis/unitchecker.
type vetConfig struct {
	ID, Compiler, Dir, ImportPath, ModulePath, GoVersion string
	GoFiles, IgnoredFiles                                []string
	ImportMap, PackageFile, PackageVetx                  map[string]string
	Standard                                             map[string]bool
	VetxOnly                                             bool
	VetxOutput                                           string
}

func (s *session) vets(job Job) bool {
	return job.Vet && job.Earlier == nil && s.m.Options.Values["vet"] != "off"
}

// vetTops returns the steps whose faults are vet's findings in a package and its tests.
func (s *session) vetTops(job Job) (steps []*step) {
	if !s.vets(job) {
		return nil
	}
	for _, i := range job.Root.Tops {
		vetted, verdict := s.vet(i), &step{done: make(chan struct{})}
		s.running.Go(func() {
			defer close(verdict.done)
			<-vetted.done
			verdict.faults = slices.Concat(vetted.faults, vetted.findings)
		})
		steps = append(steps, verdict)
	}
	return steps
}

// vet returns the step that vets a local unit. It needs only the outlines of its
// imports, so it runs beside the compiler.
func (s *session) vet(i int) *step {
	id := stepID{tool: "vet", unit: i}
	if known := s.steps[id]; known != nil {
		return known
	}
	u, outlines, vetted := s.unit(i), s.compileImports(i, form{outline: true}), map[string]*step{}
	for _, imported := range s.localImports(i) {
		vetted[s.unit(imported).Path] = s.vet(imported)
	}
	needs := slices.Concat(slices.Collect(maps.Values(outlines)), slices.Collect(maps.Values(vetted)), []*step{s.facts})
	return s.begin(id, needs, func() (result, []*fault) {
		start, imports, facts := time.Now(), s.importsOf(s.outsideImports(i), outlines), imports{}
		for path := range imports {
			if facts[path] = s.outsideFacts[path]; vetted[path] != nil {
				facts[path] = vetted[path].result
			}
		}
		parts := []string{"vet", s.m.Contents[i]().Digest.String(), u.Module, s.vetFlags(), strconv.FormatBool(s.tops[i]), imports.digest(), facts.digest()}
		for _, name := range s.ignored(i) {
			parts = append(parts, name, s.m.Planned(u.Dir, name).String())
		}
		key := s.key(parts...)
		if known, ok := s.Cache.get(key); ok {
			s.Timer.Since(start, "look up", u.ID(), "vetted before")
			return factsResult(known), nil
		}
		made, faults := s.inFolder(func(dir string) (result, []*fault) {
			return s.runVet(&mirror{m: s.m, unit: i, top: dir}, imports, facts)
		})
		if faults == nil && made.findings == nil {
			s.Cache.put(key, made.facts)
		}
		return made, faults
	})
}

func factsResult(facts []byte) result { return result{facts: facts, outward: cas.Sum(facts)} }

func (s *session) vetFlags() string {
	return strings.Join(s.m.Options.VetFlags(s.m.Env.Release()), " ")
}

// ignored lists the files that build constraints leave out, whose directives vet reads all the same.
func (s *session) ignored(i int) []string {
	if !s.tops[i] {
		return nil
	}
	return s.unit(i).Ignored
}

func (s *session) runVet(r *mirror, imports, facts imports) (result, []*fault) {
	u := s.unit(r.unit)
	config := vetConfig{
		ID: u.Path, Compiler: "gc", Dir: r.dir(), ImportPath: u.Path, ModulePath: u.Module, GoVersion: languageOf(u),
		GoFiles: r.copy(u.GoFiles), IgnoredFiles: r.copy(s.ignored(r.unit)), VetxOnly: !s.tops[r.unit], VetxOutput: filepath.Join(r.top, "facts"),
		ImportMap: map[string]string{"unsafe": "unsafe"}, PackageFile: map[string]string{}, PackageVetx: map[string]string{}, Standard: map[string]bool{"unsafe": true},
	}
	for path, imported := range imports {
		config.ImportMap[path], config.PackageFile[path], config.Standard[path] = path, imported.archive, s.outside.Packages[path].Standard
		if known := facts[path].facts; len(known) > 0 {
			config.PackageVetx[path] = config.VetxOutput + strconv.Itoa(len(config.PackageVetx))
			r.err = cmp.Or(r.err, os.WriteFile(config.PackageVetx[path], known, 0o600))
		}
	}
	text, err := json.Marshal(config)
	file := filepath.Join(r.top, "vet.cfg")
	if err := cmp.Or(r.err, err, os.WriteFile(file, text, 0o600)); err != nil {
		return result{}, doubt("%v", err)
	}
	note := map[bool]string{true: "for its importers"}[config.VetxOnly]
	printed, err := s.run(u.ID(), note, nil, "vet", append(s.m.Options.VetFlags(s.m.Env.Release()), file)...)
	learnt, unwritten := os.ReadFile(config.VetxOutput)
	made := factsResult(learnt)
	if unwritten == nil && !strings.Contains("\n"+printed, "\nvet: ") {
		if made.findings = r.problems(printed, event.VetFailed); err == nil && printed == "" || err != nil && made.findings != nil {
			return made, nil
		}
	}
	// It stopped at a type error, which the compiler words.
	if faults := s.trial(r.unit, imports); faults != nil {
		return result{}, faults
	}
	return result{}, doubt("vet failed on %s: %.200s", u.Path, printed)
}

// askForFacts begins the step that finds vet's facts about what the jobs import from outside.
func (s *session) askForFacts(jobs []Job) {
	keys := map[string]cas.Digest{}
	for _, job := range jobs {
		if !s.vets(job) {
			continue
		}
		for _, i := range s.localUnits(job) {
			for _, path := range s.outsideImports(i) {
				if _, known := keys[path]; !known {
					keys[path] = s.key("facts", s.vetFlags(), s.outside.Packages[path].ID)
				}
			}
		}
	}
	s.outsideFacts = imports{}
	s.facts = s.begin(stepID{tool: "facts"}, nil, func() (result, []*fault) {
		s.recallFacts(keys)
		if len(keys) == 0 {
			return result{}, nil
		}
		return s.inFolder(func(dir string) (result, []*fault) {
			if err := s.fetchFacts(dir, keys); err != nil {
				return result{}, doubt("%v", err)
			}
			return result{}, nil
		})
	})
}

// recallFacts takes the packages whose facts are cached out of keys. Each may cost a round trip.
func (s *session) recallFacts(keys map[string]cas.Digest) {
	const atOnce = 16
	var (
		group errgroup.Group
		mu    sync.Mutex
	)
	group.SetLimit(atOnce)
	for path, key := range maps.Clone(keys) {
		group.Go(func() error {
			if known, ok := s.Cache.get(key); ok {
				mu.Lock()
				defer mu.Unlock()
				s.outsideFacts[path] = factsResult(known)
				delete(keys, path)
			}
			return nil
		})
	}
	_ = group.Wait() // None fails.
}

// contentName is the same for an archive in the go command's cache and for one that was fetched.
func contentName(archive string) string { return strings.TrimSuffix(filepath.Base(archive), "-d") }

// fetchFacts has `go test` vet a file that imports some packages, and takes the facts that vet
// was given. So they come from the go command's cache, if any `go test` has needed them.
func (s *session) fetchFacts(dir string, keys map[string]cas.Digest) error {
	defer s.Timer.Since(time.Now(), "vet", "the standard library and other modules", "by the go command")
	// The number keeps this file's own vet from being cached.
	text, file := fmt.Sprintf("package imports // %d\n", rand.Uint64()), filepath.Join(dir, "imports.go")
	for path := range keys {
		text += fmt.Sprintf("import _ %q\n", path)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return err
	}
	if _, err := s.runGo(dir, "test", "-work", "-vet="+s.m.Options.Values["vet"], file); err != nil {
		return err
	}
	var config vetConfig
	works, _ := os.ReadDir(dir) // Without the file, every package lacks its facts.
	for _, work := range works {
		if text, err := os.ReadFile(filepath.Join(dir, work.Name(), "b001", "vet.cfg")); err == nil {
			_ = json.Unmarshal(text, &config)
		}
	}
	for path, key := range keys {
		facts, err := os.ReadFile(config.PackageVetx[path])
		if err != nil || contentName(config.PackageFile[path]) != contentName(s.outside.Packages[path].Archive) {
			return fmt.Errorf("vet has no facts about %s", path)
		}
		s.outsideFacts[path] = factsResult(facts)
		s.Cache.put(key, facts)
	}
	return nil
}
