package config

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// workspacePrefix is how Bazel starts a path at the workspace's root.
const workspacePrefix = "%workspace%/"

// CredentialHelper is a program that gives the headers for some servers.
type CredentialHelper struct {
	// Host is a name, "*." and a domain, or "" for every server.
	Host string
	// Program is a path, or a name to find on PATH.
	Program string
	// fromVariable says that it follows the user into every repository, which can name any server.
	fromVariable bool
}

func refuseHelper(n *node) error {
	return invalid(n.line, "a repository cannot name a credential helper, which runs outside the sandbox").
		WithHelp("Use --remote-credential-helper, or set ASSAY_REMOTE_CREDENTIAL_HELPER=HOST=PROGRAM.")
}

// parseHelper reads [HOST=]PROGRAM, where a path starts at dir.
func parseHelper(dir, text string) CredentialHelper {
	host, program, scoped := strings.Cut(text, "=")
	if !scoped || strings.Contains(host, "/") {
		host, program = "", text
	}
	if strings.Contains(program, "/") && !strings.HasPrefix(program, workspacePrefix) {
		program = absolute(dir, program)
	}
	return CredentialHelper{Host: strings.ToLower(host), Program: program}
}

// hostOf gives a socket's whole address.
func hostOf(address string) string {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		return "unix:" + filepath.Clean(path)
	} else if !strings.Contains(address, "://") {
		address = "//" + address
	}
	if u, err := url.Parse(address); err == nil {
		return strings.ToLower(u.Hostname())
	}
	return address
}

// HelperFor returns the last helper that serves an address, or "". An error says
// that the user has one, and has not meant it for a server that the file names.
func (r Remote) HelperFor(address string) (program string, err error) {
	host := hostOf(address)
	for _, h := range slices.Backward(r.CredentialHelpers) {
		domain, wild := strings.CutPrefix(h.Host, "*.")
		switch {
		case h.Host == "" && h.fromVariable && !slices.Contains(r.Chosen, host):
			err = fmt.Errorf("%s names a server that ASSAY_REMOTE_CREDENTIAL_HELPER does not: to log in there, write the variable as HOST=PROGRAM, or use the flag", Name)
		case h.Host == "", host == domain, wild && !strings.Contains(host, "/") && strings.HasSuffix(host, "."+domain):
			return h.Program, nil
		}
	}
	return "", err
}
