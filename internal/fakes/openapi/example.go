package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// Example returns an answer for the lowest status of success: the description's own example
// if that fits its schema, and else one made from the schema. Dates in it are now.
func (c *Contract) Example(method, path string, now time.Time) (Response, error) {
	op := c.find(method, path)
	if op == nil {
		return Response{}, errors.New("its OpenAPI file has no such operation")
	}
	statuses := slices.Sorted(maps.Keys(op.responses))
	i := slices.IndexFunc(statuses, func(status string) bool { return status[0] == '2' || status[0] == '3' || status == "DEFAULT" })
	if i < 0 {
		return Response{}, errors.New("its OpenAPI file describes no success for that")
	}
	number, _ := strconv.Atoi(statuses[i]) // A range is not one.
	r, contents := Response{Status: cmp.Or(number, 200)}, op.responses[statuses[i]]
	if len(contents) == 0 {
		return r, nil
	}
	chosen := contents[max(slices.IndexFunc(contents, content.isJSON), 0)]
	if !strings.Contains(chosen.mediaType, "*") {
		r.ContentType = chosen.mediaType
	}
	if !chosen.isJSON() {
		r.Body, _ = chosen.example.(string)
		return r, nil
	}
	schema := cmp.Or(c.schemas.bodies[chosen.schema], &jsonschema.Schema{})
	full, least := maker{c.schemas, now, true, 20_000}, maker{c.schemas, now, false, 20_000}
	var err error
	for _, value := range []any{chosen.example, full.value(schema, 0), least.value(schema, 0)} {
		body, unfit := json.Marshal(value)
		if unfit == nil && value != nil {
			if err = c.schemas.validate(chosen.schema, string(body)); err == nil {
				r.Body = string(body)
				return r, nil
			}
		}
	}
	return r, fmt.Errorf("no answer that fits its OpenAPI file could be made, so script one or add an example: %w", cmp.Or(err, errors.New("its body is null")))
}

// maker makes up JSON.
type maker struct {
	*schemas
	now time.Time
	// full takes the schemas' own examples, and fills in what is optional near the top.
	full bool
	// budget bounds the work on schemas that require themselves.
	budget int
}

func (m *maker) value(s *jsonschema.Schema, depth int) any {
	const deepest = 24
	if m.budget--; s == nil || m.budget < 0 || depth > deepest {
		return nil
	}
	var value any
	switch {
	case s.Const != nil:
		return *s.Const
	case m.full && len(s.Examples) > 0:
		return s.Examples[0]
	case m.full && s.Default != nil && json.Unmarshal(s.Default, &value) == nil:
		return value
	case len(s.Enum) > 0:
		return s.Enum[0]
	}
	choices := slices.Concat(s.OneOf, s.AnyOf)
	if nullable := slices.Contains(s.Types, "null") || slices.ContainsFunc(choices, func(c *jsonschema.Schema) bool { return c.Type == "null" }); nullable && !m.fills(depth) {
		return nil
	}
	value = m.ofType(s, depth)
	for _, part := range slices.Concat([]*jsonschema.Schema{m.targets[s]}, s.AllOf, choices[:min(len(choices), 1)]) {
		more := m.value(part, depth)
		into, _ := value.(map[string]any)
		if from, ok := more.(map[string]any); ok && into != nil {
			into = maps.Clone(into) // It may be the description's own example.
			maps.Copy(into, from)
			value = into
		} else if more != nil && (value == nil || !isOpen(part)) {
			value = more
		}
	}
	return value
}

// isOpen reports whether a schema says nothing of a value's type.
func isOpen(s *jsonschema.Schema) bool {
	return s.Type == "" && s.Types == nil && s.Ref == "" && s.Enum == nil && s.Const == nil && inPlace(s) == nil
}

func (m *maker) fills(depth int) bool { return depth == 0 || m.full && depth < 3 }

func (m *maker) ofType(s *jsonschema.Schema, depth int) any {
	kind := s.Type
	if i := slices.IndexFunc(s.Types, func(kind string) bool { return kind != "null" }); i >= 0 {
		kind = s.Types[i]
	} else if kind == "" && s.Items != nil {
		kind = "array"
	}
	switch kind {
	case "null":
		return nil
	case "boolean":
		return true
	case "integer", "number":
		return number(s, kind == "integer")
	case "string":
		return m.text(s)
	case "array":
		size, items := bound(s.MinItems, 0), []any{}
		if m.full && m.fills(depth+1) {
			size = max(size, min(1, bound(s.MaxItems, 1)))
		}
		for i := 0; i < max(size, len(s.PrefixItems)) && m.budget > 0; i++ {
			items = append(items, m.value(append(slices.Clip(s.PrefixItems), s.Items)[min(i, len(s.PrefixItems))], depth+1))
		}
		return items
	}
	object := map[string]any{}
	for _, name := range slices.Concat(s.Required, slices.Sorted(maps.Keys(s.Properties))) {
		property := s.Properties[name]
		if _, done := object[name]; !done && (slices.Contains(s.Required, name) || m.full && m.fills(depth+1) && !property.WriteOnly) {
			object[name] = m.value(property, depth+1)
		}
	}
	return object
}

func bound[T any](given *T, otherwise T) T {
	if given != nil {
		return *given
	}
	return otherwise
}

// number is 1, or the nearest that the bounds allow.
func number(s *jsonschema.Schema, whole bool) float64 {
	step := bound(s.MultipleOf, 1)
	low := max(math.Ceil(bound(s.Minimum, math.Inf(-1))/step), math.Floor(bound(s.ExclusiveMinimum, math.Inf(-1))/step)+1)
	high := min(math.Floor(bound(s.Maximum, math.Inf(1))/step), math.Ceil(bound(s.ExclusiveMaximum, math.Inf(1))/step)-1)
	if low > high && !whole {
		return (bound(s.Minimum, bound(s.ExclusiveMinimum, 0)) + bound(s.Maximum, bound(s.ExclusiveMaximum, 0))) / 2
	}
	return min(max(1, low), high) * step
}

func (m *maker) text(s *jsonschema.Schema) string {
	const longest = 4096
	if pattern, err := syntax.Parse(s.Pattern, syntax.Perl); err == nil && s.Pattern != "" {
		return matching(pattern.Simplify())
	}
	if text, ok := map[string]string{
		"date-time": m.now.Format(time.RFC3339), "date": m.now.Format(time.DateOnly), "uuid": "00000000-0000-4000-8000-000000000000",
		"email": "user@example.com", "uri": "https://example.com/", "url": "https://example.com/", "hostname": "example.com",
		"ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "byte": "c3RyaW5n",
	}[s.Format]; ok {
		return text
	}
	text := "string" + strings.Repeat("x", min(max(bound(s.MinLength, 0)-len("string"), 0), longest))
	return text[:max(min(len(text), bound(s.MaxLength, longest)), 0)]
}

// matching returns a short text that a simplified pattern matches.
func matching(re *syntax.Regexp) (text string) {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpCharClass:
		// The ranges are sorted, and the first often holds control characters.
		for i := 0; i < len(re.Rune); i += 2 {
			if text = string(min(max(re.Rune[i], '0'), re.Rune[i+1])); re.Rune[i+1] >= '0' {
				break
			}
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "x"
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return matching(re.Sub[0])
	case syntax.OpConcat:
		for _, part := range re.Sub {
			text += matching(part)
		}
	}
	return text
}
