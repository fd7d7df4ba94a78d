package direct

import (
	"cmp"
	"go/version"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/probe"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// form says how a unit and its imports are compiled. The zero form is the user's text.
type form struct {
	// outline is for checks: see outlined.
	outline, probes bool
	// covered is the import path of the package whose statements are counted, if the unit is it or links it.
	covered string
}

// formOf returns the form in which a unit is compiled for a binary of form f.
func (s *session) formOf(i int, f form) form {
	if f.covered != "" && s.unit(i).Path != f.covered && !slices.ContainsFunc(s.below(i), func(j int) bool { return s.unit(j).Path == f.covered }) {
		f.covered = ""
	}
	return f
}

// compileImports begins the steps of a unit's local imports, and returns them by import path.
func (s *session) compileImports(i int, f form) map[string]*step {
	steps := map[string]*step{}
	for _, imported := range s.localImports(i) {
		steps[s.unit(imported).Path] = s.compile(imported, f)
	}
	return steps
}

// compile returns the step that makes a local unit's archive.
func (s *session) compile(i int, f form) *step {
	f = s.formOf(i, f)
	id := stepID{"compile", i, f}
	if known := s.steps[id]; known != nil {
		return known
	}
	u, locals := s.unit(i), s.compileImports(i, f)
	return s.begin(id, slices.Collect(maps.Values(locals)), func() (result, []*fault) {
		outsiders, note, flags := s.outsideImports(i), "", []string(nil)
		write := func(r *mirror) []string { return r.copy(u.GoFiles) }
		var given rewritten
		switch {
		case f.outline:
			given = s.outlined(i, func(*source.File) bool { return false })
			note, flags, write = "types only", outlineFlags, given.write
		case f.covered == u.Path:
			note, write, outsiders = "with counters in mode "+s.coverMode(), s.counted, append(outsiders, "runtime/coverage", "sync/atomic")
		case f.probes && s.m.Probes(u):
			given = s.probed(i)
			note, write = "with probes", given.write
		}
		imports := s.importsOf(outsiders, locals)
		shown := s.shownDir(i, f.outline) // No outline is linked, so all checkouts can share it.
		key := s.key("compile", s.m.Contents[i]().Digest.String(), symbolPath(u), u.Module, shown, note, given.digest(), imports.digest())
		made, ok := s.cached(u.ID(), key, func(dir, out string) bool {
			r := &mirror{m: s.m, unit: i, top: dir, shown: shown}
			_, err := s.compileUnit(r, note, imports, out, append(slices.Clone(flags), write(r)...))
			return err == nil
		})
		if !ok {
			if faults := s.trial(i, imports); faults != nil {
				return made, faults
			}
			return made, doubt("%s does not compile %s", u.Path, note)
		} else if !f.outline {
			s.noteCompiled(i)
		}
		return made, nil
	})
}

// symbolPath is the package's name among the linker's symbols. A command under test is a library.
func symbolPath(u *listing.Unit) string {
	if u.Name == "main" && u.ForTest == "" {
		return "main"
	}
	return u.Path
}

// cached returns the archive with that key. If there is none, compile must write it to out.
func (s *session) cached(name string, key cas.Digest, compile func(dir, out string) bool) (made result, ok bool) {
	start := time.Now()
	if archive, found := s.Cache.get(key); found {
		s.Timer.Since(start, "look up", name, "compiled before")
		return result{archive: s.Cache.path(key), outward: exportDigest(archive)}, true
	}
	made, _ = s.inFolder(func(dir string) (result, []*fault) {
		out := dir + ".a"
		if !compile(dir, out) {
			return result{}, nil
		}
		archive, err := os.ReadFile(out)
		if err != nil {
			return result{}, nil
		} else if s.Cache.put(key, archive) && os.Remove(out) == nil {
			out = s.Cache.path(key)
		}
		return result{archive: out, outward: exportDigest(archive)}, nil
	})
	return made, made.archive != ""
}

// compilerArgs are those that the go command gives for any package.
func (s *session) compilerArgs(path, importConfig, out string) []string {
	args := []string{"-o", out, "-p", path, "-importcfg", importConfig, "-complete", "-nolocalimports", "-pack", "-dwarf=false"}
	if s.m.Options.Race {
		args = append(args, "-race")
	}
	return args
}

// languageOf follows the go command, for which a go.mod without a go line means 1.16.
func languageOf(u *listing.Unit) string { return "go" + cmp.Or(u.GoVersion, "1.16") }

// compileUnit runs the compiler on files in a mirror. args ends with them.
func (s *session) compileUnit(r *mirror, note string, imports imports, out string, args []string) (printed string, err error) {
	u, importConfig := s.unit(r.unit), filepath.Join(r.top, "importcfg")
	common := append(s.compilerArgs(symbolPath(u), importConfig, out), "-lang="+version.Lang(languageOf(u)), "-trimpath", r.rewrites())
	if len(u.Embeds) > 0 {
		embedConfig := filepath.Join(r.top, "embedcfg")
		common, err = append(common, "-embedcfg", embedConfig), os.WriteFile(embedConfig, r.embedConfig(), 0o600)
	}
	if err := cmp.Or(r.err, err, os.WriteFile(importConfig, imports.config(), 0o600)); err != nil {
		return "", err
	}
	return s.run(u.ID(), note, nil, "compile", append(common, args...)...)
}

// probed returns a unit's files with probes.
func (s *session) probed(i int) rewritten {
	u := s.unit(i)
	files, err := s.m.Files(i)
	given := rewritten{names: append([]string{probe.DeclarationFile}, u.GoFiles...), texts: [][]byte{probe.Declaration(u.Name)}, err: err}
	for j, file := range files {
		given.texts = append(given.texts, probe.Insert(u, u.GoFiles[j], file, s.m.Options.Race))
	}
	return given
}

// trial compiles a unit as the user wrote it, once, for the compiler's opinion alone.
func (s *session) trial(i int, imports imports) []*fault {
	once, _ := s.trials.LoadOrStore(i, sync.OnceValue(func() []*fault {
		_, faults := s.inFolder(func(dir string) (result, []*fault) {
			r := &mirror{m: s.m, unit: i, top: dir}
			printed, err := s.compileUnit(r, "as it is written", imports, filepath.Join(dir, "trial.a"), r.copy(s.unit(i).GoFiles))
			if err == nil {
				s.noteCompiled(i)
				return result{}, nil
			} else if problems := r.problems(printed, event.BuildFailed); problems != nil {
				return result{}, problems
			}
			return result{}, doubt("the compiler failed on %s: %v", s.unit(i).Path, err)
		})
		return faults
	}))
	return once.(func() []*fault)()
}
