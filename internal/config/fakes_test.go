package config

import (
	"errors"
	"strings"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

func TestFakesRefused(t *testing.T) {
	const fake = "[fake.a]\nhost = 'a.test'\n"
	for text, want := range map[string]event.Diagnostic{
		"[fake.a]": {Line: 1, Message: "has no host"},
		"[fake.a]\nhost = 'https://me:hunter2@a.test'":           {Line: 2, Message: "no scheme"},
		"[fake.a]\nhost = \"a.test\\n10.0.0.1 b\"":               {Line: 2, Message: "host name"},
		"[fake.a]\nhost = '127.0.0.1:80'":                        {Line: 2, Message: "another machine"},
		fake + "[fake.b]\nhost = 'A.test.:8443'":                 {Line: 4, Message: "both have the host a.test"},
		fake + "default = { status = 99 }":                       {Line: 3, Message: "200 to 599"},
		fake + "default = { bdy = '' }":                          {Line: 3, Message: `"body"`},
		fake + "default = { headers = { 'a b' = 'c' } }":         {Line: 3, Message: "not a valid header"},
		fake + "openapi = '../api.yaml'":                         {Line: 3, Message: "in the workspace"},
		"[mail]":                                                 {Line: 1, Message: "has no port"},
		"[mail]\nport = 25\n[service.a]\nport = 25\nrun = ['a']": {Line: 1, Message: "[service.a]"},
	} {
		_, err := parse([]byte(text))
		got, ok := errors.AsType[event.Diagnostic](err)
		if !ok || got.Line != want.Line || !strings.Contains(got.Message, want.Message) || strings.Contains(got.Message, "hunter2") {
			t.Errorf("%q: got %#v", text, err)
		}
	}
}
