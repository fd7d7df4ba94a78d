package direct

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
	"github.com/assay-build/assay/internal/toolchain/golang/gocmd"
	"github.com/assay-build/assay/internal/toolchain/golang/listing"
)

// mirror is a folder that stands for the file system's top while one tool runs on one unit.
// The tool reads the planned text there, whatever the user saves meanwhile.
type mirror struct {
	m    *listing.Module
	unit int
	top  string
	// shown, if not empty, names the unit's folder in all that the compiler writes.
	shown string
	// err is the first that any of its methods met.
	err error
}

func (r *mirror) dir() string { return r.top + r.m.Listing.Units[r.unit].Dir }

// write makes a file, by its name from the unit's folder, and returns its path.
func (r *mirror) write(name string, text []byte) string {
	path := filepath.Join(r.dir(), name)
	r.err = cmp.Or(r.err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, text, 0o600))
	return path
}

// rewritten is a unit's files as assay has changed them. Keys cover the text itself, so
// builds of assay that share a cache need not agree on how to rewrite.
type rewritten struct {
	names []string
	texts [][]byte
	// err says that the files could not be read.
	err error
}

func (w rewritten) digest() string {
	parts := make([]string, len(w.texts))
	for i, text := range w.texts {
		parts[i] = cas.Sum(text).String()
	}
	return cas.Join(parts...).String()
}

func (w rewritten) write(r *mirror) (paths []string) {
	for i, text := range w.texts {
		paths = append(paths, r.write(w.names[i], text))
	}
	r.err = cmp.Or(r.err, w.err)
	return paths
}

// copy writes some of the unit's files as they were planned.
func (r *mirror) copy(names []string) []string {
	dir, paths := r.m.Listing.Units[r.unit].Dir, make([]string, len(names))
	for i, name := range names {
		planned, built := r.m.Contents[r.unit]().Files[filepath.Join(dir, name)]
		if !built {
			planned = r.m.Planned(dir, name)
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || cas.Sum(text) != planned {
			r.err = cmp.Or(r.err, fmt.Errorf("%s changed during the run", r.m.Toolchain.Name(filepath.Join(dir, name))))
		}
		paths[i] = r.write(name, text)
	}
	return paths
}

// shownDir is the name that compiled code has for a unit's folder.
func shownDir(m *listing.Module, u *listing.Unit, trimmed bool) string {
	if !trimmed && m.Options.Values["trimpath"] != "true" {
		return u.Dir
	}
	shown := u.Path
	if u.External() {
		shown = u.ForTest
	}
	if module := m.Listing.Modules[u.Module]; module.Version != listing.NoVersion {
		return module.Path + "@" + module.Version + strings.TrimPrefix(shown, module.Path)
	}
	return shown
}

// rewrites is the compiler's -trimpath. The second serves a //line comment that leads out of the folder.
func (r *mirror) rewrites() string {
	u := &r.m.Listing.Units[r.unit]
	first, _, _ := strings.Cut(u.Dir[1:], "/")
	return r.dir() + "=>" + cmp.Or(r.shown, shownDir(r.m, u, false)) + ";" + r.top + "/" + first + "=>/" + first
}

// problems reads what a tool printed. It is nil unless all of that is about the user's lines.
func (r *mirror) problems(printed string, code event.Code) []*fault {
	if strings.Count(printed, ".go:") > strings.Count(printed, r.dir()+"/") {
		return nil // It names a place in an import, which may be an outline.
	}
	printed = strings.ReplaceAll(printed, r.dir()+"/", gocmd.Relative(r.m.Env.Dir, r.m.Listing.Units[r.unit].Dir)+"/")
	found := r.m.Toolchain.Diagnostics(r.m.Env.Dir, strings.ReplaceAll(printed, r.top, ""), code)
	if len(found) == 0 || slices.ContainsFunc(found, func(d event.Diagnostic) bool {
		// These come of a file that has gone from a cache, or of a limit of the machine.
		return d.File == "" || strings.Contains(d.Message, "could not import") || strings.Contains(d.Message, "internal compiler error")
	}) {
		return nil
	}
	return []*fault{{problems: found}}
}

// embedConfig copies the unit's embedded files, and tells the compiler which go with each pattern.
func (r *mirror) embedConfig() []byte {
	u := &r.m.Listing.Units[r.unit]
	config := struct {
		Patterns map[string][]string
		Files    map[string]string
	}{map[string][]string{}, map[string]string{}}
	// They lie apart, as a Go file can be both embedded and compiled with probes.
	apart := &mirror{m: r.m, unit: r.unit, top: r.top + "/embedded"}
	for i, path := range apart.copy(u.Embeds) {
		config.Files[u.Embeds[i]] = path
	}
	for _, pattern := range r.m.Listing.Watch.Embeds[u.Dir] {
		config.Patterns[pattern] = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(u.Embeds))), func(name string) bool { return !embeds(pattern, name) })
	}
	text, err := json.Marshal(config)
	r.err = cmp.Or(r.err, apart.err, err)
	return text
}

// embeds reports whether a pattern matches a file, or a folder in which the file is not hidden.
func embeds(pattern, name string) bool {
	pattern, all := strings.CutPrefix(pattern, "all:")
	for ; name != "."; name = path.Dir(name) {
		if matched, _ := path.Match(pattern, name); matched {
			return true
		} else if !all && gocmd.Hidden(path.Base(name)) {
			break
		}
	}
	return false
}
