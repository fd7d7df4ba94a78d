package direct

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// The compiler finds a few errors late, when it makes machine code. A function's own text causes
// most of them. An edit elsewhere can cause one kind: a type too large for a channel or a stack frame.

// unitKey stands for the fact that a unit has no late error.
func (s *session) unitKey(i int) cas.Digest {
	parts := []string{"compiled", s.m.Contents[i]().Digest.String()}
	if s.anyFile(i, func(file *source.File) bool { return file.MindsSizes }) || s.seesLargeTypes(i) {
		for _, j := range append([]int{i}, s.below(i)...) {
			parts = append(parts, s.m.Outwards[j]().String(), s.importsOf(s.outsideImports(j), nil).digest())
		}
	}
	return s.key(parts...)
}

// fileKey stands for the fact that a file's own text causes none.
func (s *session) fileKey(file *source.File) cas.Digest {
	return s.key("compiled file", cas.Sum(file.Src).String())
}

// seesLargeTypes reports whether code with no channel or array of its own can meet too large a type.
func (s *session) seesLargeTypes(i int) bool {
	return slices.ContainsFunc(append([]int{i}, s.below(i)...), func(j int) bool {
		return s.anyFile(j, func(file *source.File) bool { return file.SharesSizes })
	})
}

// anyFile reports whether a file of a unit has some property, or is unreadable.
func (s *session) anyFile(i int, has func(*source.File) bool) bool {
	files, err := s.m.Files(i)
	return err != nil || slices.ContainsFunc(files, has)
}

// noteCompiled stores that a unit has no late error.
func (s *session) noteCompiled(i int) {
	if key := s.unitKey(i); !s.Cache.has(key) {
		files, _ := s.m.Files(i) // Without its key, a file is only compiled again.
		for _, file := range files {
			s.Cache.mark(s.fileKey(file))
		}
		s.Cache.put(key, nil)
	}
}

// findLateErrors returns the step that makes machine code of those of a unit's files that may have one.
func (s *session) findLateErrors(i int) *step {
	id := stepID{tool: "late", unit: i}
	if known := s.steps[id]; known != nil {
		return known
	} else if s.Cache.has(s.unitKey(i)) {
		return s.begin(id, nil, func() (result, []*fault) { return result{}, nil })
	}
	locals := s.compileImports(i, form{outline: true})
	return s.begin(id, slices.Collect(maps.Values(locals)), func() (result, []*fault) {
		imports, all := s.importsOf(s.outsideImports(i), locals), s.seesLargeTypes(i)
		return s.inFolder(func(dir string) (result, []*fault) {
			r := &mirror{m: s.m, unit: i, top: dir}
			files := s.outlined(i, func(file *source.File) bool { return all || file.MindsSizes || !s.Cache.has(s.fileKey(file)) }).write(r)
			if _, err := s.compileUnit(r, "its new files", imports, filepath.Join(dir, "late.a"), files); err != nil {
				return result{}, s.trial(i, imports)
			}
			s.noteCompiled(i)
			return result{}, nil
		})
	})
}
