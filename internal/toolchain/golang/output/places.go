package output

import (
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/assay-build/assay/internal/event"
)

const frameLimit = 50

// position is a line of a file, named as the output names it.
type position struct {
	file string
	line int
}

// parsePosition reads "file:line".
func parsePosition(s string) (position, bool) {
	colon := strings.LastIndexByte(s, ':')
	if colon <= 0 {
		return position{}, false
	}
	line, err := strconv.ParseUint(s[colon+1:], 10, 31)
	return position{s[:colon], int(line)}, err == nil
}

// place is a line of the user's code. Its file is empty if it is not theirs.
type place struct {
	position
	source string
	call   call
}

// places finds positions in the workspace, and asks about each only once.
type places struct {
	process Process
	root    string
	known   map[position]place
}

func newPlaces(p Process) *places {
	return &places{process: p, root: strings.TrimSuffix(filepath.ToSlash(p.Root), "/") + "/", known: map[position]place{}}
}

// find takes a position from a log line or a stack.
func (ps *places) find(at position) place {
	found, ok := ps.known[at]
	if ok {
		return found
	}
	if file := ps.relative(at.file); file != "" {
		found.position = position{strings.Clone(file), at.line}
		if ps.process.Source != nil {
			found.source = clip(ps.process.Source(found.file, found.line), sourceLimit)
			found.call = callIn(found.source)
		}
	}
	ps.known[at] = found
	return found
}

// relative gives the name in the workspace of a file that the user wrote, or "".
func (ps *places) relative(file string) string {
	base := path.Base(file)
	switch {
	case base == "_testmain.go" || strings.Contains(base, "assay_probe"):
		return ""
	case path.IsAbs(file):
		inside, ok := strings.CutPrefix(path.Clean(file), ps.root)
		if !ok || ps.process.Root == "" || isDependency(inside) {
			return ""
		}
		return inside
	case ps.process.Locate == nil:
		return ""
	case file == base:
		return ps.process.Locate(base)
	}
	// Under -trimpath a file goes by its import path. The standard library's
	// have no dot in their first element.
	if isDependency(file) || !strings.Contains(topName(file), ".") {
		return ""
	}
	if located := ps.process.Locate(base); strings.HasSuffix(file, "/"+located) {
		return located
	}
	return ""
}

// isDependency recognises a vendor folder and a module cache.
func isDependency(file string) bool {
	_, version, versioned := strings.Cut(file, "@v")
	return strings.Contains("/"+file, "/vendor/") || versioned && version != "" && isDigit(version[0])
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// frames keeps the calls of a stack that are in the user's code.
func (ps *places) frames(stack []stackCall) []event.Frame {
	var frames []event.Frame
	for _, c := range stack {
		if file := ps.relative(c.file); file != "" && len(frames) < frameLimit {
			frames = append(frames, event.Frame{Function: clip(c.function, sourceLimit), File: strings.Clone(file), Line: c.line})
		}
	}
	return frames
}

// setFrames also places f at the innermost frame.
func (ps *places) setFrames(f *event.Failure, frames []event.Frame) {
	if len(frames) > 0 {
		f.Frames = frames
		ps.find(position{ps.root + frames[0].File, frames[0].Line}).mark(f)
	}
}

func (p place) mark(f *event.Failure) { f.File, f.Line, f.Source = p.file, p.line, p.source }
