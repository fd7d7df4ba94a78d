// Package openapi reads the responses of an OpenAPI 3 description. It checks answers
// against them, and makes up answers that fit.
//
// Schemas are validated by google/jsonschema-go. The libraries made for OpenAPI compile
// their meta-schemas as the program starts, which every run of assay would pay for.
package openapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Contract is a description that has been read. It is safe for concurrent use.
type Contract struct {
	operations []operation
	schemas    *schemas
}

// Response is an answer. ContentType may be empty.
type Response struct {
	Status            int
	ContentType, Body string
}

type operation struct {
	Route
	// responses has the contents for each status, range such as 2XX, or "DEFAULT".
	responses map[string][]content
}

// content is one media type of a response.
type content struct {
	mediaType string
	// schema is a name in schemas, or "". example is JSON, or nil.
	schema  string
	example any
}

// Parse reads a description in JSON or YAML. Its error is an *Error.
func Parse(data []byte) (*Contract, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	root, err := decode(data)
	c := &Contract{schemas: &schemas{
		root: root, named: map[string]*jsonschema.Schema{}, bodies: map[string]*jsonschema.Schema{}, targets: map[*jsonschema.Schema]*jsonschema.Schema{},
	}}
	if err == nil {
		err = c.read(root)
	}
	if err == nil {
		return c, nil
	}
	problem, ok := errors.AsType[*Error](err)
	if !ok {
		problem = &Error{Message: err.Error()}
	} else if problem.at != nil {
		problem.Line = lineOf(data, problem.at)
	}
	return nil, problem
}

func (c *Contract) read(root node) error {
	if version := root.get("openapi"); !strings.HasPrefix(fmt.Sprint(version.value), "3") {
		return version.errorf("a version such as 3.0.3 or 3.1.0 is wanted; convert a Swagger 2 file first")
	} else if paths := root.get("paths"); len(paths.object()) == 0 {
		return paths.errorf("an object with at least one path is wanted")
	}
	for _, path := range root.get("paths").children() {
		if strings.HasPrefix(path.key(), "x-") {
			continue
		} else if !strings.HasPrefix(path.key(), "/") {
			return path.errorf("a path starts with /")
		}
		item, err := root.follow(path)
		if err != nil {
			return err
		}
		for _, op := range item.children() {
			if !slices.Contains(strings.Fields("get put post delete options head patch trace query"), op.key()) {
				continue
			}
			responses, err := c.readResponses(root, op)
			if err != nil {
				return err
			}
			for _, base := range bases(op, item, root) {
				c.operations = append(c.operations, operation{newRoute(strings.ToUpper(op.key()), base+path.key()), responses})
			}
		}
	}
	slices.SortStableFunc(c.operations, func(a, b operation) int { return b.Exactness - a.Exactness })
	return c.schemas.resolve()
}

// bases returns the paths in the servers' URLs, from the first of some places that lists servers.
func bases(places ...node) (paths []string) {
	for _, place := range places {
		for _, server := range place.get("servers").children() {
			path := server.get("url").text()
			for _, variable := range server.get("variables").children() {
				path = strings.ReplaceAll(path, "{"+variable.key()+"}", fmt.Sprint(variable.get("default").value))
			}
			if _, rest, absolute := strings.Cut(path, "//"); absolute {
				_, path, _ = strings.Cut(rest, "/")
			}
			paths = append(paths, strings.TrimSuffix("/"+strings.Trim(path, "/"), "/"))
		}
		if paths != nil {
			return slices.Compact(paths)
		}
	}
	return []string{""}
}

func (c *Contract) readResponses(root, op node) (map[string][]content, error) {
	responses := map[string][]content{}
	if list := op.get("responses"); op.object() == nil || list.value != nil && list.object() == nil {
		return nil, list.errorf("an object with a response for each status is wanted")
	}
	for _, response := range op.get("responses").children() {
		status := strings.ToUpper(response.key())
		if strings.HasPrefix(status, "X-") {
			continue
		} else if number, err := strconv.Atoi(strings.Replace(status, "XX", "00", 1)); status != "DEFAULT" && (err != nil || number < 100 || number > 599) {
			return nil, response.errorf("a status, a range such as 2XX, or default is wanted")
		}
		response, err := root.follow(response)
		if err != nil {
			return nil, err
		}
		responses[status] = nil
		for _, media := range response.get("content").children() {
			one := content{mediaType: bareType(media.key()), example: media.get("example").value}
			if examples := media.get("examples").children(); one.example == nil && len(examples) > 0 {
				example, _ := root.follow(examples[0]) // Then one is made up.
				one.example = example.get("value").value
			}
			if schema := media.get("schema"); schema.value != nil {
				if one.schema, err = c.schemas.addBody(schema); err != nil {
					return nil, err
				}
			}
			responses[status] = append(responses[status], one)
		}
	}
	return responses, nil
}

func bareType(text string) string {
	kind, _, _ := mime.ParseMediaType(text)
	return cmp.Or(kind, text)
}

func (c content) isJSON() bool {
	return strings.HasSuffix(c.mediaType, "json") || c.mediaType == "*/*" && c.schema != ""
}

func (c *Contract) find(method, path string) *operation {
	if i := slices.IndexFunc(c.operations, func(op operation) bool { return op.Matches(method, path) }); i >= 0 {
		return &c.operations[i]
	}
	return nil
}

// Has reports whether a route is one of the description's.
func (c *Contract) Has(route Route) bool { return c.find(route.Method, route.Path) != nil }

// Check says why a response is not one of a route's. Any provider can be down or busy,
// so 429 and 5xx need not be described, and need no body.
func (c *Contract) Check(route Route, r Response) error {
	op := c.find(route.Method, route.Path)
	if op == nil {
		return errors.New("there is no such operation")
	}
	status, outage := strconv.Itoa(r.Status), r.Status >= 500 || r.Status == http.StatusTooManyRequests
	for _, key := range []string{status, status[:1] + "XX", "DEFAULT"} {
		if contents, ok := op.responses[key]; ok && (!outage || r.Body != "") {
			return c.checkBody(contents, r)
		}
	}
	if outage || len(op.responses) == 0 {
		return nil
	}
	return fmt.Errorf("the status %s is not among %s", status, strings.Join(slices.Sorted(maps.Keys(op.responses)), ", "))
}

func (c *Contract) checkBody(contents []content, r Response) error {
	if len(contents) == 0 {
		return nil
	}
	kind, isJSON := bareType(r.ContentType), json.Valid([]byte(r.Body))
	i := slices.IndexFunc(contents, func(c content) bool { return c.mediaType == kind || kind == "" && c.isJSON() == isJSON })
	if i < 0 {
		i = slices.IndexFunc(contents, func(c content) bool {
			return kind == "" || c.mediaType == "*/*" || strings.HasSuffix(c.mediaType, "/*") && strings.HasPrefix(kind, strings.TrimSuffix(c.mediaType, "*"))
		})
	}
	switch {
	case i < 0:
		return fmt.Errorf("its Content-Type is %s, not %s", kind, contents[0].mediaType)
	case !contents[i].isJSON() || contents[i].mediaType == "*/*" && !isJSON:
		return nil
	case !isJSON:
		return errors.New("its body is not JSON")
	}
	return c.schemas.validate(contents[i].schema, r.Body)
}

// lastCause cuts the validator's error down to the innermost schema that it names.
func lastCause(err error) error {
	text := err.Error()
	if steps := regexp.MustCompile(`^(?:validating (\S+): )+`).FindStringSubmatch(text); steps != nil {
		place := strings.NewReplacer("/$defs/", "", "components~1schemas~1", "", "~1", "/").Replace(steps[1])
		if strings.HasPrefix(place, "/properties/") {
			_, place, _ = strings.Cut(strings.TrimPrefix(place, "/properties/"), "/")
			place = strings.TrimSuffix("body/"+place, "/")
		}
		text = place + ": " + text[len(steps[0]):]
	}
	text, _, _ = strings.Cut(text, "\n")
	return errors.New(text)
}
