package fakes

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/textproto"
	"strings"
	"sync"
	"time"

	"github.com/emersion/go-message"
	"github.com/emersion/go-message/mail"
	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"golang.org/x/text/encoding/charmap"
)

// Message is as in package assaytest.
type Message struct {
	From                string
	To                  []string
	Subject, Text, HTML string
	Header              textproto.MIMEHeader
	Attachments         []Attachment
	Time                time.Time
}

// Attachment is as in package assaytest.
type Attachment struct {
	Name, ContentType string
	Data              []byte
}

// submissionsPort is where a client starts with TLS, by RFC 8314.
const submissionsPort = 465

func (w *World) serveMail(conn net.Conn) {
	if conn = w.enter(conn); conn == nil {
		return
	}
	w.mu.Lock()
	w.result.Reached = true
	w.mu.Unlock()
	// Only a named server is trusted, and a client that is offered TLS may insist on it.
	named := w.Mail.Host != "" && w.unserved == ""
	if named && w.Mail.Port == submissionsPort {
		secured, err := w.secure(conn)
		if err != nil {
			_ = conn.Close()
			return
		}
		conn = secured
	}
	w.handOver(conn, &w.smtp, func(l net.Listener) error {
		server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) { return &session{world: w, conn: c}, nil }))
		server.Domain, server.ErrorLog = cmp.Or(w.Mail.Host, "localhost"), log.New(io.Discard, "", 0)
		server.AllowInsecureAuth, server.EnableSMTPUTF8, server.MaxLineLength, server.MaxRecipients = true, true, 2*bodyLimit, 1000
		if named {
			authority, _ := w.Authority() // Attach has had it.
			server.TLSConfig = authority.server
		}
		return server.Serve(l)
	})
}

// session is one SMTP connection. It takes any login.
type session struct {
	world *World
	conn  *smtp.Conn
	from  string
	to    []string
}

func (s *session) Reset()        { s.from, s.to = "", nil }
func (s *session) Logout() error { return nil }

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain, sasl.Login} }

func (s *session) Auth(mechanism string) (sasl.Server, error) {
	if mechanism == sasl.Login {
		return new(login), nil
	}
	return sasl.NewPlainServer(func(_, _, _ string) error { return nil }), nil
}

// login is the mechanism LOGIN, which asks for a name and then a password.
type login struct{ answers int }

func (l *login) Next(response []byte) (challenge []byte, done bool, _ error) {
	if response != nil {
		l.answers++
	}
	return []byte([]string{"Username:", "Password:", ""}[l.answers]), l.answers == 2, nil
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	s.from = from
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	raw, err := io.ReadAll(io.LimitReader(r, bodyLimit+1))
	if err != nil {
		return err
	}
	m := parseMessage(raw)
	m.From, m.To = s.from, s.to
	answered, err := s.world.deliver(m, len(raw))
	if !answered {
		return s.conn.Conn().Close()
	} else if err != nil {
		return &smtp.SMTPError{Code: 552, EnhancedCode: smtp.EnhancedCode{5, 3, 4}, Message: "assay: the message is " + err.Error()}
	}
	return nil
}

func (w *World) deliver(m Message, size int) (answered bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	what := "mail to " + strings.Join(m.To, ", ")
	arrives, answered := w.pass(what)
	if !arrives {
		return false, nil
	}
	if err = w.admit(size); err != nil {
		w.note(Call{What: what, Outcome: "552 (" + err.Error() + ")"})
	} else {
		m.Time = w.now
		w.messages = append(w.messages, m)
		w.note(Call{What: what, Outcome: "caught"})
	}
	if !answered {
		w.noteCrash()
	}
	return answered, err
}

// learnCharsets adds those of one byte a character. The library's full set would slow down every start of assay.
var learnCharsets = sync.OnceFunc(func() {
	plain := strings.NewReplacer("-", "", " ", "", "_", "")
	message.CharsetReader = func(name string, input io.Reader) (io.Reader, error) {
		for _, encoding := range charmap.All {
			if strings.EqualFold(plain.Replace(fmt.Sprint(encoding)), plain.Replace(name)) {
				return encoding.NewDecoder().Reader(input), nil
			}
		}
		return nil, errors.New("unknown")
	}
})

// parseMessage keeps a message that is not well formed, as a real server would. Its Text is then all of it.
func parseMessage(raw []byte) Message {
	learnCharsets()
	m := Message{Header: textproto.MIMEHeader{}}
	if err := m.read(raw); err != nil {
		m.Text, m.HTML, m.Attachments = string(raw), "", nil
	}
	m.Text, m.HTML = strings.ReplaceAll(m.Text, "\r\n", "\n"), strings.ReplaceAll(m.HTML, "\r\n", "\n")
	return m
}

func (m *Message) read(raw []byte) error {
	reader, err := mail.CreateReader(bytes.NewReader(raw))
	if reader == nil {
		return err
	}
	for fields := reader.Header.Fields(); fields.Next(); {
		text, _ := fields.Text() // In an unknown charset it stays as it was sent.
		m.Header.Add(fields.Key(), text)
	}
	m.Subject = m.Header.Get("Subject")
	for {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) && part == nil {
			return nil
		} else if part == nil {
			return err
		}
		data, err := io.ReadAll(part.Body)
		if err != nil {
			return err
		}
		var header mail.AttachmentHeader
		for _, name := range []string{"Content-Type", "Content-Disposition"} {
			header.Set(name, part.Header.Get(name))
		}
		kind, _, _ := header.ContentType()
		name, _ := header.Filename()
		switch _, inline := part.Header.(*mail.InlineHeader); {
		case inline && name == "" && kind == "text/plain":
			m.Text += string(data)
		case inline && name == "" && kind == "text/html":
			m.HTML += string(data)
		default:
			m.Attachments = append(m.Attachments, Attachment{name, kind, data})
		}
	}
}

func (m Message) summary() Call {
	what := fmt.Sprintf("%s, from %s to %s", m.Time.Format(time.RFC3339Nano), m.From, strings.Join(m.To, ", "))
	return Call{What: what, Outcome: m.Subject, Body: cmp.Or(m.Text, m.HTML)}.bounded()
}
