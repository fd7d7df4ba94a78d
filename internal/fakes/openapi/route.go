package openapi

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// Route is a method and a path, in which {name} stands for any text within one segment.
type Route struct {
	Method, Path string
	// Exactness is higher for the route that wins where two match.
	Exactness int
	pattern   func() *regexp.Regexp
}

var (
	routeForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([A-Z]+) +(/(?:[^{}?#\x00-\x1f]|\{[^{}/]+\})*)$`) })
	parameter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{[^{}/]+\}`) })
)

// ParseRoute reads a text such as "GET /charges/{id}".
func ParseRoute(text string) (Route, error) {
	match := routeForm().FindStringSubmatch(text)
	if match == nil || strings.HasSuffix(text, " ") {
		return Route{}, fmt.Errorf(`malformed route %q: write a method in capitals and a path with no host or query, as in "POST /charges" or "GET /charges/{id}"`, text)
	}
	return newRoute(match[1], match[2]), nil
}

func newRoute(method, path string) Route {
	literals := parameter().Split(path, -1)
	return Route{method, path, len(strings.Join(literals, "")), sync.OnceValue(func() *regexp.Regexp {
		for i, literal := range literals {
			literals[i] = regexp.QuoteMeta(strings.ToValidUTF8(literal, "\uFFFD"))
		}
		return regexp.MustCompile("^" + strings.Join(literals, "[^/]+") + "$")
	})}
}

// Matches reports whether a request is for the route.
func (r Route) Matches(method, path string) bool {
	start, _, open := strings.Cut(r.Path, "{")
	return method == r.Method && (path == r.Path || open && strings.HasPrefix(path, start) && r.pattern().MatchString(path))
}

func (r Route) String() string { return r.Method + " " + r.Path }
