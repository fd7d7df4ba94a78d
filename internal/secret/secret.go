// Package secret finds the credentials among variables, and keeps them out of
// text. Text that is only shown is redacted. Text that must be read back, such as
// a path in a trace, is sealed: each secret gives way to a mark with its digest.
package secret

import (
	"bytes"
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/assay-build/assay/cas"
	"github.com/assay-build/assay/internal/event"
)

// Redacted is shown in the place of a secret.
const Redacted = "[redacted]"

// markStart begins the mark of a sealed secret. No path can hold it.
const markStart = "\x00\x01\x00"

var anyMark = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(markStart + "[0-9a-f]{64}") })

// Set is the secrets of one environment. A nil Set has none.
type Set struct{ redact, seal, unseal *strings.Replacer }

// Find returns the secrets among some variables, and those that are known otherwise.
func Find(variables map[string]string, known ...string) *Set {
	var texts []string
	for _, secret := range known {
		texts = append(texts, forms(secret)...)
	}
	for name, value := range variables {
		for _, secret := range find(name, value) {
			texts = append(texts, forms(secret)...)
		}
	}
	if len(texts) == 0 {
		return nil
	}
	// Of two that begin at one place, a replacer takes the one that is listed first.
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var redact, seal, unseal []string
	for _, text := range slices.Compact(texts) {
		mark := markStart + cas.Join(text).String()
		redact, seal, unseal = append(redact, text, Redacted), append(seal, mark, mark, text, mark), append(unseal, mark, text)
	}
	return &Set{strings.NewReplacer(redact...), strings.NewReplacer(seal...), strings.NewReplacer(unseal...)}
}

// Redact replaces each secret, and each mark that could not be unsealed.
func (s *Set) Redact(text string) string {
	if IsSealed(text) {
		text = anyMark().ReplaceAllLiteralString(text, Redacted)
	}
	if s == nil {
		return text
	}
	return s.redact.Replace(text)
}

// Seal replaces each secret by its mark. It leaves a sealed text as it is.
func (s *Set) Seal(text string) string {
	if s == nil {
		return text
	}
	return s.seal.Replace(text)
}

// Unseal gives back the very text that was sealed. It reports false if one of
// the secrets is not in this set.
func (s *Set) Unseal(text string) (string, bool) {
	if s != nil && IsSealed(text) {
		text = s.unseal.Replace(text)
	}
	return text, !IsSealed(text)
}

// IsSealed reports whether a text holds a mark.
func IsSealed(text string) bool { return strings.Contains(text, markStart) }

// SealAll seals each of some texts.
func (s *Set) SealAll(texts []string) (sealed []string) {
	for _, text := range texts {
		sealed = append(sealed, s.Seal(text))
	}
	return sealed
}

// UnsealAll undoes SealAll. It leaves out what it cannot unseal, and then reports false.
func (s *Set) UnsealAll(sealed []string) (texts []string, all bool) {
	for _, one := range sealed {
		if text, ok := s.Unseal(one); ok {
			texts = append(texts, text)
		}
	}
	return texts, len(texts) == len(sealed)
}

// RedactDiagnostic redacts the message and the help.
func (s *Set) RedactDiagnostic(d event.Diagnostic) event.Diagnostic {
	d.Message, d.Help = s.Redact(d.Message), s.Redact(d.Help)
	return d
}

// RedactHints redacts the messages, which name paths and addresses.
func (s *Set) RedactHints(hints []event.Hint) []event.Hint {
	hints = slices.Clone(hints)
	for i := range hints {
		hints[i].Message = s.Redact(hints[i].Message)
	}
	return hints
}

// RedactVerdict leaves alone the name of the test itself, which is source text.
func (s *Set) RedactVerdict(v event.Verdict) event.Verdict {
	if s == nil {
		return v
	}
	test := v.Name
	return v.Edited(func(v *event.Verdict) {
		v.Name = test + s.Redact(strings.TrimPrefix(v.Name, test))
		v.RewriteTexts(s.Redact)
	})
}

// RedactName leaves alone the start of a test's name if that is its file's own text.
func (s *Set) RedactName(name, file string) string {
	hidden := s.Redact(name)
	if hidden == name {
		return name
	}
	source, _ := os.ReadFile(file) // Then none of it is.
	head, _, _ := strings.Cut(name, "[")
	for part := range strings.SplitSeq(strings.ReplaceAll(head, "::", " > "), " > ") {
		if !bytes.Contains(source, []byte(part)) {
			return hidden
		}
	}
	if tail := s.Redact(name[len(head):]); s.Redact(head)+tail == hidden {
		return head + tail
	}
	return hidden
}
