package direct

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/building"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// askAgainAfter is how long the go command's answer is used. It drops from its cache
// what it has not itself used for five days.
const askAgainAfter = 24 * time.Hour

// outside is what the go command has compiled of the standard library and other modules.
type outside struct {
	Asked time.Time
	// Shared says that it was asked through the shared cache.
	Shared bool
	// Wanted holds the import paths that it was asked for, and Packages those with all that they import.
	Wanted   []string
	Packages map[string]outsider
}

// outsider is one such package.
type outsider struct {
	// Archive is a file in a cache, or "" if the package does not build. ID covers its content.
	Archive, ID string
	Imports     []string
	Standard    bool
	// C says that it has C code or objects, and CXX that some is C++.
	C, CXX bool
	// Linknames says that it may name a symbol which it does not import.
	Linknames bool
	// OtherEnds holds the packages that its go:linkname directives name.
	OtherEnds []string
	// Plugins says that it is package plugin, or links it.
	Plugins bool
}

// implied lists what a test binary's main imports, and what the linker or the cover tool adds.
func (s *session) implied() []string {
	paths := []string{"os", "reflect", "runtime", "syscall", "testing", "testing/internal/testdeps"}
	if s.m.Options.Race {
		paths = append(paths, "runtime/race")
	}
	if s.m.Options.Cover {
		paths = append(paths, "internal/coverage/cfile", "runtime/coverage", "sync/atomic")
	}
	return paths
}

// importedBy lists the outside packages that a job's own code and its main import.
func (s *session) importedBy(job Job) []string {
	paths := s.implied()
	for _, i := range s.localUnits(job) {
		paths = append(paths, s.outsideImports(i)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// vendored lists the module's vendored units.
func (s *session) vendored() (units []int) {
	for i := range s.m.Listing.Units {
		if s.unit(i).Origin == listing.Vendored {
			units = append(units, i)
		}
	}
	return units
}

// readOutside starts the go command only if its last answer lacks what the jobs import.
func (s *session) readOutside(jobs []Job) error {
	m, wanted := s.m, map[string]bool{}
	parts := slices.Concat([]string{"outside", string(m.Env.Key[:]), string(m.Config[:])}, m.Options.BuildArgs)
	for _, name := range gocmd.KeptSettings {
		parts = append(parts, m.Env.Settings[name])
	}
	for _, i := range s.vendored() {
		parts = append(parts, m.Contents[i]().Digest.String())
	}
	for _, job := range jobs {
		for _, path := range s.importedBy(job) {
			wanted[path] = true
		}
	}
	key := s.key(parts...)
	if data, ok := s.Cache.private().get(key); ok && gob.NewDecoder(bytes.NewReader(data)).Decode(&s.outside) == nil && s.outside.holds(wanted) {
		if s.Cache.shared == nil || s.outside.Shared && !s.Fresh {
			return nil
		}
	}
	for _, path := range s.outside.Wanted {
		wanted[path] = true
	}
	start := building.Settle(s.Planned, m.OutsideFiles)
	if err := s.listOutside(slices.Sorted(maps.Keys(wanted))); err != nil {
		return err
	} else if !m.OutsideAsPlanned(start) {
		return errors.New("its modules changed during the run")
	}
	var data bytes.Buffer
	if s.outside.holds(wanted) && gob.NewEncoder(&data).Encode(s.outside) == nil {
		s.Cache.private().put(key, data.Bytes())
	}
	return nil
}

// holds reports whether the wanted packages are known, and every archive is still there.
func (o *outside) holds(wanted map[string]bool) bool {
	for path := range wanted {
		if _, known := o.Packages[path]; !known {
			return false
		}
	}
	for _, p := range o.Packages {
		if _, err := os.Stat(p.Archive); err != nil {
			return false
		}
	}
	return time.Since(o.Asked).Abs() < askAgainAfter
}

// runGo runs a go command that builds outside code as `go test` would. It works in dir.
func (s *session) runGo(dir, command string, args ...string) ([]byte, error) {
	overlay, err := building.OverlayFor(s.m, dir, s.vendored())
	if err != nil {
		return nil, err
	}
	flags := slices.Concat([]string{command}, s.m.Options.BuildArgs, []string{overlay, "-cover=false", "-pgo=off"})
	if s.m.Options.Jobs > 0 {
		flags = append(flags, "-p="+strconv.Itoa(s.m.Options.Jobs))
	}
	cmd := s.m.Env.Command(s.ctx, append(flags, args...)...)
	cmd.Env = append(cmd.Env, "GOTMPDIR="+dir, "TMPDIR="+dir)
	out, problems, err := s.Cache.shared.Capture(s.ctx, cmd, dir)
	if err != nil {
		return nil, fmt.Errorf("go %s failed for its imports: %w: %.200s", command, err, problems)
	}
	return out, nil
}

func (s *session) listOutside(wanted []string) error {
	defer s.Timer.Since(time.Now(), "compile", "the standard library and other modules", "by the go command")
	const fields = "-json=ImportPath,Dir,Export,BuildID,Standard,Imports,GoFiles,CgoFiles,CXXFiles,SFiles,SysoFiles,SwigFiles,SwigCXXFiles"
	out, err := s.runGo(s.dir, "list", append([]string{"-e", "-export", "-deps", fields}, wanted...)...)
	s.outside = outside{Asked: time.Now(), Shared: s.Cache.shared != nil, Wanted: wanted, Packages: map[string]outsider{}}
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		var listed struct {
			ImportPath, Dir, Export, BuildID                                                 string
			Standard                                                                         bool
			Imports, GoFiles, CgoFiles, CXXFiles, SFiles, SysoFiles, SwigFiles, SwigCXXFiles []string
		}
		if err = decoder.Decode(&listed); listed.ImportPath == "unsafe" {
			continue
		}
		p := outsider{
			Archive: listed.Export, ID: listed.BuildID, Standard: listed.Standard, Plugins: listed.ImportPath == "plugin",
			C: len(listed.CgoFiles)+len(listed.SysoFiles)+len(listed.SwigFiles)+len(listed.SwigCXXFiles) > 0, CXX: len(listed.CXXFiles)+len(listed.SwigCXXFiles) > 0,
			Linknames: !listed.Standard && (slices.Contains(listed.Imports, "unsafe") || len(listed.SFiles)+len(listed.CgoFiles) > 0),
		}
		if p.Linknames && err == nil {
			p.OtherEnds, err = otherEnds(listed.Dir, append(listed.GoFiles, listed.CgoFiles...))
		}
		if len(listed.CgoFiles)+len(listed.SwigFiles)+len(listed.SwigCXXFiles) > 0 {
			listed.Imports = append(listed.Imports, "runtime/cgo")
		}
		for _, path := range listed.Imports {
			// The go command lists a package after all that it imports.
			if imported, known := s.outside.Packages[path]; known {
				p.Imports, p.Plugins = append(p.Imports, path), p.Plugins || imported.Plugins
			}
		}
		s.outside.Packages[listed.ImportPath] = p
	}
	return err
}

// otherEnds returns the packages that some files name in go:linkname directives.
func otherEnds(dir string, names []string) (paths []string, err error) {
	for _, name := range names {
		src, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		paths = append(paths, source.Linknames(src)...)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(path string) bool { return path == "" }), nil
}

// closure returns some outside packages with all that they import.
func (o *outside) closure(paths []string) map[string]bool {
	reached := map[string]bool{}
	for paths = slices.Clone(paths); len(paths) > 0; {
		path := paths[len(paths)-1]
		if paths = paths[:len(paths)-1]; !reached[path] {
			reached[path], paths = true, append(paths, o.Packages[path].Imports...)
		}
	}
	return reached
}

// imports holds what a tool is told of a package's imports, by import path.
type imports map[string]result

// importsOf joins some outside packages and the steps of some local ones, which have ended well.
func (s *session) importsOf(outsiders []string, locals map[string]*step) imports {
	all := imports{}
	for _, path := range outsiders {
		p := s.outside.Packages[path]
		all[path] = result{archive: p.Archive, outward: cas.Join(p.ID)}
	}
	for path, step := range locals {
		all[path] = step.result
	}
	return all
}

func (all imports) digest() string {
	var parts []string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		outward := all[path].outward
		parts = append(parts, path, string(outward[:]))
	}
	return cas.Join(parts...).String()
}

// config is the text of an importcfg file.
func (all imports) config() []byte {
	var text strings.Builder
	text.WriteString("# import config\n")
	for _, path := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(&text, "packagefile %s=%s\n", path, all[path].archive)
	}
	return []byte(text.String())
}
