package config

import (
	"maps"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Fake is one [fake.NAME] section.
type Fake struct {
	Line int
	// Host is in lower case. Port is served besides 80 and 443, unless it is 0.
	Host string
	Port int
	// Default is nil if absent.
	Default *Answer
	// OpenAPI is a file's path from the root, or "".
	OpenAPI string
}

// Answer is a fake's default.
type Answer struct {
	Status  int
	Body    string
	Headers map[string]string
}

// Mail is the [mail] section. Port is 0 if that is absent.
type Mail struct {
	Line, Port int
	// Host is a name for the server besides localhost, or "".
	Host string
}

// ControlPort is where package assaytest reaches assay, at the fakes' address in a test's own network.
const ControlPort = 4

const hostHelp = `Write the name alone, as the code under test has it: host = "api.example.com".`

var (
	hostForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]{0,62}(\.[a-z0-9_][a-z0-9_-]{0,62})*$`)
	})
	headerForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$") })
)

func (f *Fake) keys() keys {
	return keys{"host": f.decodeHost, "default": optional(&f.Default, answer), "openapi": into(&f.OpenAPI, innerFile)}
}

func (m *Mail) keys() keys { return keys{"port": into(&m.Port, port), "host": into(&m.Host, hostName)} }

func (c *Config) decodeFakes(n *node) error {
	c.Fakes = map[string]Fake{}
	return named(n, "fake", func(child *node, header string) error {
		fake := Fake{Line: child.line}
		if err := fake.keys().decode(child, header); err != nil {
			return err
		} else if fake.Host == "" {
			return invalid(child.line, "%s has no host", header).WithHelp(hostHelp)
		}
		for name, other := range c.Fakes {
			if other.Host == fake.Host {
				return invalid(child.byKey["host"].line, "%s and [fake.%s] both have the host %s", header, name, fake.Host).
					WithHelp("Keep one fake for each host, and script its routes in the tests.")
			}
		}
		c.Fakes[child.key] = fake
		return nil
	})
}

func (f *Fake) decodeHost(n *node) (err error) {
	bare := *n
	if name, number, found := strings.Cut(n.text, ":"); found {
		if port, err := strconv.ParseUint(number, 10, 16); err == nil && port > ControlPort {
			bare.text, f.Port = name, int(port)
		}
	}
	f.Host, err = hostName(&bare)
	return err
}

func hostName(n *node) (string, error) {
	const longest = 253
	name := strings.ToLower(strings.TrimSuffix(n.text, "."))
	if n.kind != unstable.String {
		return "", n.wrongType("a host name").WithHelp(hostHelp)
	} else if !hostForm().MatchString(name) || len(name) > longest {
		// A URL can hold a password, so the value is not repeated.
		return "", invalid(n.line, "host takes a host name in ASCII, with no scheme, path or wildcard").WithHelp(hostHelp)
	} else if _, err := netip.ParseAddr(name); err == nil || name == "localhost" || name == "assay" {
		return "", invalid(n.line, "host takes the name of another machine, not %s", name).
			WithHelp("For a server on localhost, use a [service.NAME] section.")
	}
	return name, nil
}

func innerFile(n *node) (string, error) {
	path, err := text(n)
	if err == nil && !filepath.IsLocal(path) {
		return "", n.wrongValue("a file in the workspace").WithHelp("Write its path from the folder of " + Name + ".")
	}
	return filepath.Clean(path), err
}

func answer(n *node) (Answer, error) {
	a := Answer{Status: 200}
	if n.kind != unstable.Table {
		return a, n.wrongType("a table").WithHelp(`Write default = { status = 200, body = "{}" }.`)
	}
	err := keys{
		"status": into(&a.Status, status), "body": into(&a.Body, argument), "headers": into(&a.Headers, tableOf("Name", headerValue)),
	}.decode(n, "a fake's default")
	return a, err
}

func status(n *node) (int, error) {
	number, err := strconv.Atoi(n.text)
	if n.kind != unstable.Integer || err != nil || number < 200 || number > 599 {
		return 0, invalid(n.line, "status takes a number from 200 to 599").WithHelp("Write it without quotes: status = 200.")
	}
	return number, nil
}

func headerValue(n *node) (string, error) {
	value, err := argument(n)
	if err == nil && (!headerForm().MatchString(n.key) || strings.ContainsAny(value, "\r\n")) {
		return "", invalid(n.line, "%q is not a valid header", printable(n.key)).WithHelp("Use a name without spaces or colons, and a value on one line.")
	}
	return value, err
}

func (m *Mail) decode(n *node) error {
	if err := m.keys().decode(n, "[mail]"); err != nil {
		return err
	} else if m.Line = n.line; m.Port == 0 {
		return invalid(n.line, "[mail] has no port").WithHelp("Add the port that the code sends to: port = 2525.")
	}
	return nil
}

// checkMail refuses a port that another server has.
func (c *Config) checkMail() error {
	owners := map[int]string{80: "fakes", 443: "fakes", ControlPort: "assay itself", 5432: "PostgreSQL"}
	for _, port := range c.Postgres.Ports {
		owners[port] = "PostgreSQL"
	}
	for _, name := range slices.Sorted(maps.Keys(c.Services)) {
		owners[c.Services[name].Port] = "[service." + name + "]"
	}
	for _, name := range slices.Sorted(maps.Keys(c.Fakes)) {
		owners[c.Fakes[name].Port] = "[fake." + name + "]"
	}
	if _, ok := c.Services["mail"]; ok && c.Mail.Port != 0 {
		return invalid(c.Mail.Line, "{mail_port} would stand for both [mail] and [service.mail]").WithHelp("Rename the service.")
	} else if owner := owners[c.Mail.Port]; owner != "" && c.Mail.Port != 0 {
		return invalid(c.Mail.Line, "the port %d of [mail] is kept for %s", c.Mail.Port, owner).WithHelp("Give one of them another port.")
	}
	return nil
}
