package assaytest

import (
	"net/textproto"
	"testing"
	"time"
)

// Message is a mail that was caught. Its texts are decoded, and their lines end in "\n".
type Message struct {
	// From and To are the envelope's bare addresses, so To includes Cc and Bcc.
	From                string
	To                  []string
	Subject, Text, HTML string
	Header              textproto.MIMEHeader
	Attachments         []Attachment
	// Time is what the test's clock showed.
	Time time.Time
}

// Attachment is a part of a message other than its text.
type Attachment struct {
	Name, ContentType string
	Data              []byte
}

// Mail returns all that the test's process has sent to the port under [mail] in assay.toml, oldest first.
func Mail(t testing.TB) []Message {
	t.Helper()
	need(t, "caught mail")
	return must(t, order{Op: "mail"}).Messages
}
