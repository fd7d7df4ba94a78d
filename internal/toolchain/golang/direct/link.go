package direct

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/building"
	"github.com/assay-build/assay/internal/toolchain/golang/probe"
)

// patience is how long compiled packages wait for the rest of their group before they
// are linked without it. It triples each time, so a long build links only a few times more.
const patience = 5 * time.Second

// startGroup begins all that a group needs, and sends an outcome for each member.
func (s *session) startGroup(g *group, linknames *step, outcomes chan<- outcome) {
	compiled := make(chan *member, len(g.members))
	for _, m := range slices.Backward(g.members) {
		m.compiled = map[string]*step{}
		for _, path := range slices.Sorted(maps.Keys(m.locals)) {
			m.compiled[path] = s.compile(m.locals[path].unit, m.locals[path].form)
		}
		m.vetted = s.vetTops(m.Job)
		s.running.Go(func() {
			steps := slices.Collect(maps.Values(m.compiled))
			if await(steps) == nil {
				compiled <- m
				return
			}
			compiled <- nil
			outcomes <- outcome{job: m.Job, faults: await(append(steps, m.vetted...))}
		})
	}
	s.running.Go(func() {
		var (
			ready   []*member
			tired   <-chan time.Time
			waiting = patience
		)
		flush := func() {
			if members := ready; len(members) > 0 {
				s.running.Go(func() { s.deliver(members, linknames, outcomes) })
			}
			ready, tired = nil, nil
		}
		defer flush()
		for left := len(g.members); left > 0; {
			select {
			case <-tired:
				flush()
			case m := <-compiled:
				if left--; m == nil {
					continue
				} else if ready = append(ready, m); tired == nil && !s.Repeatable {
					tired, waiting = time.After(waiting), 3*waiting
				}
			}
		}
	})
}

// deliver links some members, and hands over each one's binary once it has passed vet.
func (s *session) deliver(members []*member, linknames *step, outcomes chan<- outcome) {
	slices.SortFunc(members, func(a, b *member) int { return strings.Compare(a.Path, b.Path) })
	var faults []*fault
	if len(members) > 1 {
		faults = await([]*step{linknames})
	}
	binaries := make([]building.Binary, len(members))
	if faults == nil {
		release := s.slots.take(0)
		_, faults = s.inFolder(func(dir string) (result, []*fault) {
			if err := s.link(dir, members, binaries); err != nil {
				return result{}, doubt("%v", err)
			}
			return result{}, nil
		})
		release()
	}
	for i, m := range members {
		s.running.Go(func() {
			o := outcome{job: m.Job, faults: append(await(m.vetted), faults...)}
			if o.faults == nil {
				o.binary = binaries[i]
			}
			outcomes <- o
		})
	}
}

// link makes one binary, and fills in each member's name for it.
func (s *session) link(dir string, members []*member, binaries []building.Binary) (err error) {
	first, shared := members[0], len(members) > 1
	locals, outsiders := map[string]*step{}, map[string]bool{}
	for _, m := range members {
		maps.Copy(locals, m.compiled)
		maps.Copy(outsiders, m.outsiders)
		for _, variant := range m.locals {
			if _, err := s.m.Files(variant.unit); err != nil {
				return err // Its tests and directives are unknown.
			}
		}
	}
	all := s.importsOf(slices.Collect(maps.Keys(outsiders)), locals)
	main, wanted := s.mainText(members)
	if shared {
		all[gatePath], err = s.generate(gatePath, s.gateText(members, all), nil)
	}
	if first.Probes && err == nil {
		all[reporterPath], err = s.generate(reporterPath, probe.Reporter("hits", s.m.Env, s.m.Options.Race), s.importsOf(probe.Imports, nil))
	}
	if err != nil {
		return err
	}
	seen := imports{}
	for _, path := range wanted {
		seen[path] = all[path]
	}
	if all["main"], err = s.generate("main", main, seen); err != nil {
		return err
	}
	name, flags := first.ID, []string{"-X", "testing.testBinary=1"}
	if shared {
		// The gate names symbols that the linker lets no one name. checkLinknames has held the rest to that rule.
		name, flags = fmt.Sprintf("%s and %d more", name, len(members)-1), append(flags, "-checklinkname=0")
	}
	if first.Root.Defaults != "" {
		flags = append(flags, "-X=runtime.godebugDefault="+first.Root.Defaults)
	}
	out, err := s.runLinker(dir, name, all, s.buildInfo(first.Package), flags)
	for i := 0; i < len(members) && err == nil; i++ {
		binaries[i] = building.Binary{Probed: first.Probes, Link: out}
		if binaries[i].Path, err = building.NameFor(members[i].Package, out, s.Scratch); shared {
			binaries[i].Member = memberArg(i)
		}
	}
	return err
}

// generate compiles a package of one file that assay wrote.
func (s *session) generate(path string, text []byte, imports imports) (result, error) {
	var failure error
	made, ok := s.cached(path, s.key("generated", path, string(text), imports.digest()), func(dir, out string) bool {
		file, importConfig := filepath.Join(dir, "_testmain.go"), filepath.Join(dir, "importcfg")
		if failure = cmp.Or(os.WriteFile(file, text, 0o600), os.WriteFile(importConfig, imports.config(), 0o600)); failure == nil {
			args := append(s.compilerArgs(path, importConfig, out), "-trimpath", dir+"=>", file)
			if printed, err := s.run(path, "generated", nil, "compile", args...); err != nil {
				failure = fmt.Errorf("%w: %.200s", err, printed)
			}
		}
		return failure == nil
	})
	if !ok {
		return made, fmt.Errorf("the generated package %s was not compiled: %w", path, cmp.Or(failure, os.ErrNotExist))
	}
	return made, nil
}

// runLinker links all, whose "main" is the program, and returns the binary's path.
func (s *session) runLinker(dir, name string, all imports, buildInfo string, flags []string) (string, error) {
	settings := s.m.Env.Settings
	compiler, ids := settings["CC"], []string{buildInfo}
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if ids = append(ids, contentName(all[path].archive)); s.outside.Packages[path].CXX {
			compiler = settings["CXX"]
		}
	}
	if err := s.relocateAll(dir, all); err != nil {
		return "", err
	}
	// The linker adds runtime/cgo by itself where it needs it.
	if cgo, ok := s.outside.Packages["runtime/cgo"]; ok {
		all["runtime/cgo"] = result{archive: cgo.Archive}
	}
	out, importConfig := filepath.Join(dir, "program"), filepath.Join(dir, "importcfg")
	if err := os.WriteFile(importConfig, fmt.Appendf(all.config(), "modinfo %q\n", buildInfo), 0o600); err != nil {
		return "", err
	}
	args := append([]string{"-o", out, "-importcfg", importConfig, "-s", "-w", "-buildmode=exe", "-buildid=" + cas.Join(ids...).String(), "-extld=" + compiler}, flags...)
	if s.m.Options.Race {
		args = append(args, "-race")
	}
	var variables []string
	if s.m.Options.Values["trimpath"] == "true" {
		variables = []string{"GOROOT="}
	}
	if printed, err := s.run(name, "", variables, "link", append(args, all["main"].archive)...); err != nil {
		return "", fmt.Errorf("the link failed: %w: %.200s", err, printed)
	}
	return out, nil
}

// checkLinknames begins the step that has the linker judge, once for each outside package, the
// symbols that it names without an import. The link of a shared binary cannot do so.
func (s *session) checkLinknames(groups []*group) *step {
	linked := map[string]bool{}
	for _, g := range groups {
		for _, m := range g.members {
			if len(g.members) > 1 {
				maps.Copy(linked, m.outsiders)
			}
		}
	}
	return s.begin(stepID{tool: "linknames"}, nil, func() (result, []*fault) {
		text, named, keys := "package main\n", []string{"runtime"}, []cas.Digest(nil)
		for _, path := range slices.Sorted(maps.Keys(linked)) {
			p := s.outside.Packages[path]
			if key := s.key("linknames", p.ID); p.Linknames && !s.Cache.has(key) {
				keys = append(keys, key)
			} else if !p.Standard {
				continue
			}
			text, named = text+fmt.Sprintf("import _ %q\n", path), append(named, path)
		}
		if keys == nil {
			return result{}, nil
		}
		return s.inFolder(func(dir string) (_ result, _ []*fault) {
			all := s.importsOf(slices.Collect(maps.Keys(linked)), nil)
			main, err := s.generate("main", []byte(text+"func main() {}\n"), s.importsOf(named, nil))
			if all["main"] = main; err == nil {
				_, err = s.runLinker(dir, "other modules, to check their linknames", all, "", nil)
			}
			if err != nil {
				return result{}, doubt("%v", err)
			}
			for _, key := range keys {
				s.Cache.put(key, nil)
			}
			return result{}, nil
		})
	})
}
