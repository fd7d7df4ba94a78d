package pipeline

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/internal/event"
)

// shortestSecret keeps a value such as "1" from blotting out ordinary output.
const shortestSecret = 4

// passwordForms match the ways in which an address holds a password, which is
// their first group.
var passwordForms = sync.OnceValue(func() (forms []*regexp.Regexp) {
	for _, form := range []string{
		`password\s*=\s*'((?:[^'\\]|\\.)*)'`,
		`password\s*=\s*"((?:[^"\\]|\\.)*)"`,
		`(?:^|\s)(?:ssl)?password\s*=\s*((?:[^\s'"\\]|\\.)(?:[^\s\\]|\\.)*)`,
		`[?&](?:ssl)?password=([^&\s]+)`,
		`;\s*(?:password|pwd)\s*=\s*([^;'"][^;]*)`,
		`^(?:password|pwd)\s*=\s*([^;'"][^;]*);`,
		`://[^\s:/@]*:([^\s/]+)@`,
		// With no scheme, as in user:password@tcp(host)/name and user:password@host:1.
		`^[^\s:/]*:((?:[^/]|/[^/])(?:[^:]|:+[^:/])*:*)@(?:\w+\(.*\)|[\w.:-]*/|[\w.-]+:\d{1,5}$)`,
	} {
		forms = append(forms, regexp.MustCompile("(?i)"+form))
	}
	return forms
})

// escapes undoes the backslashes of a keyword's value.
var escapes = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`, `\ `, " ")

// secretsIn returns the parts of a variable's value that must not be shown: all
// of it if its name suggests a credential, and the password of an address.
func secretsIn(name, value string) []string {
	var secrets []string
	upper := strings.ToUpper(name)
	if slices.ContainsFunc([]string{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY"}, func(word string) bool { return strings.Contains(upper, word) }) ||
		slices.ContainsFunc(strings.Split(upper, "_"), func(word string) bool { return word == "KEY" || word == "PASS" || word == "AUTH" }) {
		secrets = append(secrets, value)
	}
	if address, err := url.Parse(value); err == nil {
		if password, ok := address.User.Password(); ok {
			_, escaped, _ := strings.Cut(address.User.String(), ":")
			secrets = append(secrets, password, escaped)
		}
		secrets = append(secrets, address.Query().Get("password"))
	}
	// Most runs have no such value, and compile nothing.
	if lower := strings.ToLower(value); strings.Contains(lower, "@") || strings.Contains(lower, "password") || strings.Contains(lower, "pwd") {
		for _, form := range passwordForms() {
			for _, match := range form.FindAllStringSubmatch(value, -1) {
				secrets = append(secrets, match[1], escapes.Replace(match[1]))
			}
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortestSecret })
}

// IsSecret reports whether a variable's value must stay out of reports.
func IsSecret(name, value string) bool { return len(secretsIn(name, value)) > 0 }

// newRedactor returns nil if there is nothing to hide.
func newRedactor(variables map[string]string) *strings.Replacer {
	var secrets []string
	for name, value := range variables {
		secrets = append(secrets, secretsIn(name, value)...)
		if IsSecret(name, value) && strings.Contains(value, "\n") {
			// Package testing indents each line of a message.
			secrets = append(secrets, slices.DeleteFunc(strings.Fields(value), func(word string) bool { return len(word) < 16 })...)
		}
	}
	if secrets == nil {
		return nil
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "[redacted]")
	}
	return strings.NewReplacer(pairs...)
}

func (e *environment) redact(text string) string {
	if e.secrets == nil {
		return text
	}
	return e.secrets.Replace(text)
}

// redactVerdict leaves alone the name of the test itself, which is source text.
func (e *environment) redactVerdict(v event.Verdict, test string) event.Verdict {
	if e.secrets == nil {
		return v
	}
	v.Name, v.SkipReason = test+e.redact(strings.TrimPrefix(v.Name, test)), e.redact(v.SkipReason)
	if v.Failure != nil {
		f := *v.Failure
		f.Message, f.Diff, f.Source = e.redact(f.Message), e.redact(f.Diff), e.redact(f.Source)
		for _, text := range []**string{&f.Expected, &f.Actual} {
			if *text != nil {
				*text = new(e.redact(**text))
			}
		}
		v.Failure = &f
	}
	v.Subtests = slices.Clone(v.Subtests)
	for i, sub := range v.Subtests {
		v.Subtests[i] = e.redactVerdict(sub, test)
	}
	return v
}
