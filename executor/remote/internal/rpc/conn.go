// Package rpc makes gRPC calls over the standard library's HTTP/2. Linking
// grpc-go instead adds 1.6 ms to every start of assay, and this adds 0.2 ms.
package rpc

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// shortestSecret keeps a header's value such as "1" from blotting out messages.
const shortestSecret = 4

// Conn leads to one server. It connects on the first call, and again whenever
// the connection is lost. It is safe for concurrent use.
type Conn struct {
	// Address is the server's URL, which holds no credentials.
	Address string

	base      string
	header    http.Header
	secrets   []string
	patience  time.Duration
	transport *http.Transport
}

// New checks its arguments and connects to nothing. A call fails once it has
// made no progress for as long as patience. An error repeats no secret.
func New(address string, config *tls.Config, headers map[string]string, patience time.Duration) (*Conn, error) {
	u, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	c := &Conn{
		Address: u.Scheme + "://" + u.Host, patience: patience, header: http.Header{},
		transport: &http.Transport{Protocols: new(http.Protocols), DisableCompression: true, DialContext: (&net.Dialer{Timeout: patience}).DialContext},
	}
	if u.Scheme == "grpcs" {
		c.base, c.transport.TLSClientConfig, c.transport.TLSHandshakeTimeout = "https://"+u.Host, config.Clone(), patience
		c.transport.Protocols.SetHTTP2(true)
	} else {
		c.base = "http://" + u.Host
		c.transport.Protocols.SetUnencryptedHTTP2(true)
	}
	for name, value := range headers {
		if err := c.addHeader(strings.ToLower(name), value); err != nil {
			return nil, err
		}
	}
	c.secrets = slices.DeleteFunc(c.secrets, func(secret string) bool { return len(secret) < shortestSecret })
	slices.SortFunc(c.secrets, func(a, b string) int { return len(b) - len(a) })
	c.header.Set("Content-Type", "application/grpc")
	c.header.Set("Te", "trailers")
	c.header.Set("User-Agent", "assay")
	return c, nil
}

// parseAddress follows Bazel: no scheme means TLS.
func parseAddress(address string) (*url.URL, error) {
	if !strings.Contains(address, "://") {
		address = "grpcs://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "grpc" && u.Scheme != "grpcs":
		return nil, errors.New("the address must be grpc://HOST:PORT or grpcs://HOST:PORT")
	case u.User != nil:
		return nil, errors.New("the address cannot hold a login: pass it in a header")
	case strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the address cannot have a path or a query: the instance name is a setting of its own")
	}
	return u, nil
}

func (c *Conn) addHeader(name, value string) error {
	if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return errors.New("a header's name can have only letters, digits, -, _ and dots")
	}
	switch {
	case strings.HasSuffix(name, "-bin"):
		c.SetBinary(name, []byte(value))
	case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }):
		return fmt.Errorf("the value of the header %s must be one line of ASCII", name)
	default:
		c.header.Set(name, value)
	}
	// The last word is the token of "Bearer TOKEN".
	c.secrets = append(c.secrets, value, value[strings.LastIndexByte(value, ' ')+1:])
	return nil
}

// SetBinary adds a header whose name ends in -bin. It must precede every call.
func (c *Conn) SetBinary(name string, value []byte) {
	c.header.Set(name, base64.RawStdEncoding.EncodeToString(value))
}

// Close ends the connections. No call may be under way.
func (c *Conn) Close() { c.transport.CloseIdleConnections() }
