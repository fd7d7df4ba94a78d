package reapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/metadata"
)

// Credentials gives the headers for the server at an address, and when they expire.
type Credentials func(ctx context.Context, address string) (headers map[string][]string, expires time.Time, err error)

// login is what Credentials last gave for one server.
type login struct {
	mu                sync.Mutex
	headers           metadata.MD
	obtained, expires time.Time
	// renewed is when a refusal last made them expire.
	renewed time.Time
}

const (
	// leastLife keeps credentials that come expired from being asked for by every call.
	leastLife = time.Second
	// renewalGap keeps a server that refuses every login from doing the same.
	renewalGap = time.Minute
)

// headersFor adds a server's credentials to the headers of every call. They replace those of the same name.
func (c *Client) headersFor(ctx context.Context, server *conn) (metadata.MD, error) {
	if c.credentials == nil {
		return c.headers, nil
	}
	l := &server.login
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.expires) {
		return l.headers, nil
	}
	given, expires, err := c.credentials(ctx, server.address)
	if err != nil {
		return nil, errors.New(c.printable(err.Error()))
	}
	own := metadata.MD{}
	for name, values := range given {
		for _, value := range values {
			if err := c.addHeader(own, name, value); err != nil {
				return nil, fmt.Errorf("its credentials cannot be sent: %w", err)
			}
		}
	}
	l.headers, l.obtained, l.expires = c.headers.Copy(), time.Now(), expires
	if least := l.obtained.Add(leastLife); expires.Before(least) {
		l.expires = least
	}
	maps.Copy(l.headers, own)
	return l.headers, nil
}

// renew follows the refusal of a call that began at some time. It reports whether another would have other credentials.
func (l *login) renew(began time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.headers == nil || l.renewed.After(began) {
		return l.headers != nil
	} else if time.Since(l.renewed) < renewalGap {
		return l.obtained.After(began)
	}
	l.renewed, l.expires = time.Now(), time.Time{}
	return true
}

// addHeader also keeps the value out of every later message.
func (c *Client) addHeader(headers metadata.MD, name, value string) error {
	name = strings.ToLower(name)
	if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return errors.New("a header's name can have only letters, digits, -, _ and dots")
	} else if !strings.HasSuffix(name, "-bin") && strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("the value of the header %s must be one line of ASCII", name)
	}
	headers.Append(name, value)
	c.mu.Lock()
	defer c.mu.Unlock()
	// The last word is the token of "Bearer TOKEN". A value such as "1" must not blot out messages.
	const shortestSecret = 4
	for _, secret := range []string{value, value[strings.LastIndexByte(value, ' ')+1:]} {
		if len(secret) >= shortestSecret && !slices.Contains(c.secrets, secret) {
			c.secrets = append(c.secrets, secret)
		}
	}
	slices.SortFunc(c.secrets, func(a, b string) int { return len(b) - len(a) })
	return nil
}
