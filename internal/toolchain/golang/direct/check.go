package direct

import (
	"cmp"
	"maps"
	"slices"

	"github.com/assay-build/assay/internal/toolchain/golang/source"
)

// check begins the steps that stand in for the build of a package with no test to run. Each unit
// is type-checked. Only text that may hold a new error is compiled to machine code.
func (s *session) check(job Job) (steps []*step) {
	units := s.localUnits(job)
	if job.Earlier != nil {
		edited := job.EditedSince(job.Earlier)
		units = slices.DeleteFunc(units, func(i int) bool { return !slices.Contains(edited, i) })
	}
	for _, i := range units {
		if whole := s.wholeCompile(i); whole != nil {
			steps = append(steps, whole)
			continue
		}
		// Vet type-checks what it reports on.
		if steps = append(steps, s.findLateErrors(i)); !s.vets(job) || !slices.Contains(job.Root.Tops, i) {
			steps = append(steps, s.compile(i, form{outline: true}))
		}
	}
	return append(steps, s.vetTops(job)...)
}

// wholeCompile returns a step that already compiles a unit for some binary, or nil.
func (s *session) wholeCompile(i int) *step {
	return cmp.Or(s.steps[stepID{"compile", i, form{probes: true}}], s.steps[stepID{"compile", i, form{}}], s.steps[stepID{"compile", i, form{covered: s.unit(i).ForTest}}])
}

// outlineFlags leave bodies and symbols' numbers out of the export data.
var outlineFlags = []string{"-N", "-l", "-linkshared"}

// outlined words a unit's files so that they are type-checked whole, and give next to no
// machine code: the compiler drops what follows a panic. Every declaration claims the first
// line. So the export data changes only with what importers can name, and with generic bodies.
// Files that are wanted whole are left as they are.
func (s *session) outlined(i int, whole func(*source.File) bool) rewritten {
	files, err := s.m.Files(i)
	given := rewritten{names: s.unit(i).GoFiles, err: err}
	for _, file := range files {
		text := file.Src
		if !whole(file) {
			text = outline(file)
		}
		given.texts = append(given.texts, text)
	}
	return given
}

func outline(file *source.File) []byte {
	additions := map[int]string{}
	for _, start := range file.Starts {
		additions[start] = "/*line :1:1*/"
	}
	for _, fn := range file.Funcs {
		if fn.Brace > 0 && !fn.Generic {
			additions[fn.Brace] = "panic(0);"
		}
	}
	text, done := make([]byte, 0, len(file.Src)+16*len(additions)), 0
	for _, offset := range slices.Sorted(maps.Keys(additions)) {
		text, done = append(append(text, file.Src[done:offset]...), additions[offset]...), offset
	}
	return append(text, file.Src[done:]...)
}
