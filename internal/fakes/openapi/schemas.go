package openapi

import (
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// schemas turns those of OpenAPI 3.0 and 3.1 into one JSON Schema of draft 2020-12.
// That has a property for each response's body, and a definition for each $ref.
type schemas struct {
	root          node
	bodies, named map[string]*jsonschema.Schema
	// targets has the definition behind each schema with a $ref.
	targets  map[*jsonschema.Schema]*jsonschema.Schema
	resolved *jsonschema.Resolved
}

// plainKeywords hold no schema, and mean the same in every version.
var plainKeywords = strings.Fields(`type enum const default examples format required dependentRequired writeOnly pattern multipleOf
	minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems uniqueItems minProperties maxProperties`)

func (s *schemas) addBody(n node) (name string, err error) {
	name = strconv.Itoa(len(s.bodies))
	s.bodies[name], err = s.convert(n)
	return name, err
}

func (s *schemas) convert(n node) (*jsonschema.Schema, error) {
	if allows, ok := n.value.(bool); ok && allows {
		return &jsonschema.Schema{}, nil
	} else if ok {
		return &jsonschema.Schema{Not: &jsonschema.Schema{}}, nil
	} else if n.object() == nil {
		return nil, n.errorf("a schema is wanted")
	}
	out, err := readPlain(n)
	if err == nil {
		err = s.convertParts(n, out)
	}
	if err == nil && n.object()["$ref"] != nil {
		err = s.link(n, out)
	}
	if err != nil {
		return nil, err
	}
	// A discriminator picks among schemas that may overlap.
	if n.object()["discriminator"] != nil && out.AnyOf == nil {
		out.AnyOf, out.OneOf = out.OneOf, nil
	}
	out.Required = slices.DeleteFunc(out.Required, func(name string) bool { return out.Properties[name] != nil && out.Properties[name].WriteOnly })
	if n.object()["nullable"] != true {
		return out, nil
	} else if out.Type == "" || out.Enum != nil || inPlace(out) != nil || out.Ref != "" {
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{out, {Type: "null"}}}, nil
	}
	out.Type, out.Types = "", []string{out.Type, "null"}
	return out, nil
}

func readPlain(n node) (*jsonschema.Schema, error) {
	plain := map[string]any{}
	for _, keyword := range plainKeywords {
		if value, ok := n.object()[keyword]; ok {
			plain[keyword] = value
		}
	}
	if _, ok := plain["examples"].([]any); !ok {
		if delete(plain, "examples"); n.object()["example"] != nil {
			plain["examples"] = []any{n.object()["example"]}
		}
	}
	// In 3.0 these are flags on the bounds.
	for flag, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if exclusive, ok := plain[flag].(bool); ok && exclusive {
			plain[flag] = plain[bound]
		} else if ok {
			delete(plain, flag)
		}
	}
	out := &jsonschema.Schema{}
	data, err := json.Marshal(plain)
	if err == nil {
		err = json.Unmarshal(data, out)
	}
	if err != nil {
		return nil, n.errorf("a keyword has the wrong kind of value: %v", err)
	}
	for _, kind := range append(slices.Clip(out.Types), out.Type) {
		if !slices.Contains([]string{"", "null", "boolean", "object", "array", "number", "integer", "string"}, kind) {
			return nil, n.get("type").errorf("there is no type %q", kind)
		}
	}
	// Go has no look-ahead, so such a pattern goes unchecked.
	if _, err := regexp.Compile(out.Pattern); err != nil {
		out.Pattern = ""
	}
	return out, nil
}

func (s *schemas) convertParts(n node, out *jsonschema.Schema) (err error) {
	for _, part := range n.children() {
		one := map[string]**jsonschema.Schema{
			"items": &out.Items, "additionalProperties": &out.AdditionalProperties, "unevaluatedProperties": &out.UnevaluatedProperties,
			"propertyNames": &out.PropertyNames, "contains": &out.Contains, "not": &out.Not, "if": &out.If, "then": &out.Then, "else": &out.Else,
		}[part.key()]
		list := map[string]*[]*jsonschema.Schema{"allOf": &out.AllOf, "anyOf": &out.AnyOf, "oneOf": &out.OneOf, "prefixItems": &out.PrefixItems}[part.key()]
		table := map[string]*map[string]*jsonschema.Schema{"properties": &out.Properties, "patternProperties": &out.PatternProperties}[part.key()]
		switch {
		case one != nil:
			if *one, err = s.convert(part); err != nil {
				return err
			}
		case table != nil:
			*table = map[string]*jsonschema.Schema{}
			fallthrough
		case list != nil:
			for _, child := range part.children() {
				schema, err := s.convert(child)
				if err != nil {
					return err
				}
				if list != nil {
					*list = append(*list, schema)
				} else {
					(*table)[child.key()] = schema
				}
			}
		}
	}
	return nil
}

// link points out at the definition for n's $ref, which it makes if need be.
func (s *schemas) link(n node, out *jsonschema.Schema) error {
	target, err := s.root.target(n)
	if err != nil {
		return err
	}
	name := strings.Join(target.at, "/")
	if s.named[name] == nil {
		s.named[name] = &jsonschema.Schema{} // It may refer to itself.
		converted, err := s.convert(target)
		if err != nil {
			return err
		}
		*s.named[name] = *converted
		s.targets[s.named[name]] = s.targets[converted]
	}
	out.Ref, s.targets[out] = "#/$defs/"+url.PathEscape(strings.NewReplacer("~", "~0", "/", "~1").Replace(name)), s.named[name]
	return nil
}

// inPlace returns the schemas within one that apply to the same value as it does.
func inPlace(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(s.AllOf, s.AnyOf, s.OneOf)
	for _, one := range []*jsonschema.Schema{s.Not, s.If, s.Then, s.Else} {
		if one != nil {
			all = append(all, one)
		}
	}
	return all
}

// cutCircles drops each $ref that would have the validator go round without end, as where a
// Pet is one of Cat and Dog, and each of those is a Pet. open has the schemas on the way here.
func (s *schemas) cutCircles(schema *jsonschema.Schema, open map[*jsonschema.Schema]bool) {
	if _, seen := open[schema]; seen {
		return
	}
	open[schema] = true
	if target := s.targets[schema]; target != nil && open[target] {
		schema.Ref, s.targets[schema] = "", nil
	} else if target != nil {
		s.cutCircles(target, open)
	}
	for _, part := range inPlace(schema) {
		s.cutCircles(part, open)
	}
	open[schema] = false
}

func (s *schemas) resolve() (err error) {
	open := map[*jsonschema.Schema]bool{}
	// Starting at a choice keeps all its branches, and drops their way back.
	for _, choices := range []bool{true, false} {
		for _, name := range slices.Sorted(maps.Keys(s.named)) {
			if schema := s.named[name]; choices == (schema.OneOf != nil || schema.AnyOf != nil) {
				s.cutCircles(schema, open)
			}
		}
	}
	s.resolved, err = (&jsonschema.Schema{Properties: s.bodies, Defs: s.named}).Resolve(nil)
	return err
}

// validate checks JSON against a body's schema. The name "" allows anything.
func (s *schemas) validate(name, body string) error {
	var value any
	if err := json.Unmarshal([]byte(body), &value); err != nil {
		return err
	} else if err := s.resolved.Validate(map[string]any{name: value}); err != nil {
		return lastCause(err)
	}
	return nil
}
