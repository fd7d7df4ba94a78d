package openapi

import (
	"errors"
	"strings"
	"testing"
	"time"
)

// withSchema is a description in which GET /pets/{id} answers with a schema.
func withSchema(schema string) string {
	return `openapi: 3.0.3
paths:
  /pets/{id}:
    get:
      responses:
        204: {}
        200:
          content:
            application/json; charset=utf-8:
              schema: ` + schema + `
components:
  schemas:
    Pet: { oneOf: [$ref: "#/components/schemas/Cat"] }
    Cat: { allOf: [$ref: "#/components/schemas/Pet", { required: [lives], properties: { lives: { type: integer, minimum: 9 } } }] }
    A tree/x: { type: object, required: [up], properties: { up: { nullable: true, allOf: [$ref: "#/components/schemas/A%20tree~1x"] } } }
`
}

func TestSchemas(t *testing.T) {
	route, _ := ParseRoute("GET /pets/7")
	for _, c := range []struct{ schema, example, unfit string }{
		{`{ $ref: "#/components/schemas/Pet" }`, `{"lives":9}`, `{"lives": 8}`},
		{`{ $ref: "#/components/schemas/A tree~1x" }`, `{"up":{"up":{"up":null}}}`, `{"up": {}}`},
		{`{ type: integer, minimum: 5, exclusiveMinimum: true }`, `6`, `5`},
		{`{ type: number, exclusiveMinimum: 0, exclusiveMaximum: 1 }`, `0.5`, `1`},
		{`{ type: [string, "null"], pattern: '^ch_[a-f]{3}\d+$' }`, `"ch_aaa0"`, `"ch_"`},
		{`{ type: string, pattern: '(?!x)', minLength: 7 }`, `"stringx"`, `""`},
		{`{ type: string, format: date }`, `"2000-01-02"`, `null`},
		{`{ type: string, example: 2020-01-01 }`, `"2020-01-01"`, `not json`},
		{`{ type: array, minItems: 2, items: { enum: [a, b] } }`, `["a","a"]`, `["a", "c"]`},
		{`{ type: boolean, example: wrong }`, `true`, `0`},
		{`{ required: [key], properties: { key: { writeOnly: true } }, additionalProperties: false }`, `{}`, `{"other": 1}`},
	} {
		contract, err := Parse([]byte("\ufeff" + strings.ReplaceAll(withSchema(c.schema), "\n", "\r\n")))
		if err != nil {
			t.Errorf("%s: %v", c.schema, err)
			continue
		}
		got, err := contract.Example("GET", "/pets/7", time.Date(2000, 1, 2, 0, 0, 0, 0, time.UTC))
		if want := (Response{200, "application/json", c.example}); got != want || err != nil || contract.Check(route, got) != nil {
			t.Errorf("%s: got %v, %v", c.schema, got, err)
		}
		if contract.Check(route, Response{Status: 200, Body: c.unfit}) == nil {
			t.Errorf("%s takes %s", c.schema, c.unfit)
		}
	}
}

func TestStatusesAndTypes(t *testing.T) {
	contract, err := Parse([]byte(withSchema("{}")))
	route, _ := ParseRoute("GET /pets/{name}")
	if err != nil {
		t.Fatal(err)
	}
	for r, fits := range map[Response]bool{
		{Status: 204}: true, {Status: 503, Body: "down"}: true, {Status: 429}: true,
		{Status: 404}: false, {Status: 200}: false, {200, "text/html", "{}"}: false,
	} {
		if err := contract.Check(route, r); (err == nil) != fits {
			t.Errorf("%v: %v", r, err)
		}
	}
}

func TestMalformed(t *testing.T) {
	for text, want := range map[string]Error{
		"":                                     {Message: "a version"},
		"\xff\xfeo\x00":                        {Message: "not UTF-8"},
		"swagger: '2.0'":                       {Line: 1, Message: "Swagger 2"},
		"openapi: 3.1.0\n\npaths: 3":           {Line: 3, Message: "at least one path"},
		"openapi: 3.1.0\na: b\n c: d":          {Line: 3, Message: "invalid YAML"},
		"{\n\t\"openapi\": \"3.1.0\",\n}":      {Line: 3, Message: "invalid JSON"},
		withSchema(`{ $ref: "#/nowhere" }`):    {Line: 10, Message: "there is no #/nowhere"},
		withSchema(`{ $ref: "other.yaml" }`):   {Line: 10, Message: "bundle"},
		withSchema(`{ required: yes please }`): {Line: 10, Message: "wrong kind"},
		"{\"openapi\": \"3.1.0\", \"paths\": {\n\t\"pets\": {}}}": {Line: 2, Message: "starts with /"},
	} {
		_, err := Parse([]byte(text))
		if got, ok := errors.AsType[*Error](err); !ok || got.Line != want.Line || !strings.Contains(got.Message, want.Message) {
			t.Errorf("%q: got %#v", text, err)
		}
	}
}

func TestRoutes(t *testing.T) {
	for _, text := range []string{"", "/a", "post /a", "POST a", "POST /a?b=c", "POST /{a", "POST /a ", "POST https://a.test/b"} {
		if _, err := ParseRoute(text); err == nil {
			t.Errorf("%q is taken", text)
		}
	}
	route, _ := ParseRoute("GET /a+/{id}.json")
	for path, want := range map[string]bool{"/a+/1.json": true, "/aa/1.json": false, "/a+/1xjson": false, "/a+/1/2.json": false, "/a+/.json": false} {
		if route.Matches("GET", path) != want || route.Matches("PUT", path) {
			t.Errorf("%s: want %v", path, want)
		}
	}
}
