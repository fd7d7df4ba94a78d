package fakes

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParseMessage(t *testing.T) {
	const whole = `Subject: =?iso-8859-1?q?Re=E7u?=
Content-Type: multipart/mixed; boundary=a

--a
Content-Type: multipart/alternative; boundary=b

--b
Content-Type: text/plain; charset=windows-1252
Content-Transfer-Encoding: quoted-printable

=805, on one =
line
--b
Content-Type: text/html

<p>5</p>
--b--
--a
Content-Type: text/plain
Content-Disposition: attachment; filename*=utf-8''re%C3%A7u.txt
Content-Transfer-Encoding: base64

AAH/
--a--
`
	const torn = "Content-Type: multipart/mixed; boundary=a\n\n--a\n\nno end"
	for raw, want := range map[string]Message{
		whole:               {Subject: "Reçu", Text: "€5, on one line", HTML: "<p>5</p>", Attachments: []Attachment{{"reçu.txt", "text/plain", []byte{0, 1, 255}}}},
		"Subject: a\n\nb\n": {Subject: "a", Text: "b\n"},
		"no header\n":       {Text: "no header\n"},
		torn:                {Text: torn},
		"Content-Type: text/plain; charset=unheard-of\n\nas sent": {Text: "as sent"},
	} {
		got := parseMessage([]byte(strings.ReplaceAll(raw, "\n", "\r\n")))
		got.Header = nil
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q:\n%s", raw, diff)
		}
	}
}
