package fakes

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// serveWeb takes http and https on any port, directly or as a proxy.
func (w *World) serveWeb(conn net.Conn) {
	if conn = w.enter(conn); conn != nil {
		w.mu.Lock()
		w.result.Reached = true
		w.mu.Unlock()
		w.sniff(buffered{conn, bufio.NewReader(conn)})
	}
}

// buffered is a connection that has been read ahead.
type buffered struct {
	net.Conn
	reader *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.reader.Read(p) }

func (w *World) sniff(b buffered) {
	const tlsHandshake = 0x16
	var conn net.Conn = b
	first, err := b.reader.Peek(1)
	if err == nil && first[0] == tlsHandshake {
		conn, err = w.secure(conn)
	}
	if err != nil {
		_ = b.Close()
		return
	}
	w.handOver(conn, &w.web, func(l net.Listener) error {
		return (&http.Server{Handler: http.HandlerFunc(w.serveHTTP), ErrorLog: log.New(io.Discard, "", 0)}).Serve(l)
	})
}

func (w *World) secure(conn net.Conn) (net.Conn, error) {
	authority, err := w.Authority()
	if err != nil {
		return nil, err
	}
	secured := tls.Server(conn, authority.server)
	if err = secured.Handshake(); err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.result.Distrusted = true
	}
	return secured, err
}

// fakeAt returns the name of the fake for a host and port, or "".
func (w *World) fakeAt(authority string) string {
	host := strings.TrimSuffix((&url.URL{Host: authority}).Hostname(), ".")
	for name, fake := range w.Fakes {
		if strings.EqualFold(fake.Host, host) {
			return name
		}
	}
	return ""
}

func (w *World) serveHTTP(out http.ResponseWriter, in *http.Request) {
	name := w.fakeAt(in.Host)
	if name == "" {
		w.mu.Lock()
		w.note(Call{What: in.Method + " " + in.Host, Outcome: "refused: no fake has this host"})
		w.mu.Unlock()
		// An answer could be taken for the real host's.
		panic(http.ErrAbortHandler)
	} else if in.Method == http.MethodConnect {
		if conn, stream, err := http.NewResponseController(out).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // The next read fails too.
			w.sniff(buffered{conn, stream.Reader})
		}
		return
	}

	body, err := io.ReadAll(io.LimitReader(in.Body, bodyLimit+1))
	if err != nil {
		return
	}
	answer, now := w.respond(name, Request{Method: in.Method, Path: in.URL.Path, Query: in.URL.Query(), Header: in.Header, Body: string(body), escaped: in.URL.EscapedPath()})
	if answer.Delay > 0 {
		select {
		case <-time.After(answer.Delay):
		case <-in.Context().Done():
		}
	}
	if answer.Drop {
		panic(http.ErrAbortHandler)
	}
	header := out.Header()
	header.Set("Date", now.UTC().Format(http.TimeFormat))
	if json.Valid([]byte(answer.Body)) {
		header.Set("Content-Type", "application/json")
	}
	for name, values := range answer.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	out.WriteHeader(cmp.Or(answer.Status, http.StatusOK))
	_, _ = io.WriteString(out, answer.Body) // It fails only if the client has left.
}

// refusal has a status that no client retries.
func refusal(status int, format string, args ...any) Answer {
	return Answer{Status: status, Body: "assay: " + fmt.Sprintf(format, args...), refused: true}
}

// admit counts bytes that are to be kept.
func (w *World) admit(size int) error {
	if size > bodyLimit {
		return fmt.Errorf("too large: the limit is %d MiB", bodyLimit>>20)
	} else if w.size+size > totalLimit {
		return fmt.Errorf("too large: the limit for all of a test's requests and mail is %d MiB", totalLimit>>20)
	}
	// The headers count too, roughly.
	w.size += size + 512
	return nil
}
