package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/assay-build/assay/internal/event"
)

const remoteHeader = "[remote]"

// NoWorkerCache has workers keep nothing from one action to the next.
const NoWorkerCache = "off"

// Remote is the [remote] section.
type Remote struct {
	Cache, Executor, Instance string
	Headers, Properties       map[string]string
	CA, Cert, Key             string
	// CredentialHelpers never come from the file: they run outside the sandbox, with the user's login.
	CredentialHelpers []CredentialHelper
	// OwnBuilds keeps compiled packages from being shared.
	OwnBuilds bool
	// TrustClients reuses results that other clients left with the workers.
	TrustClients       bool
	ReadOnly, Required bool
	Timeout            time.Duration
	Jobs               int
	// Inputs are patterns from the workspace's root, of files that workers get
	// although git ignores them.
	Inputs []string
	// WorkerCache is a folder on the workers, or NoWorkerCache.
	WorkerCache string

	// Chosen lists the hosts that the user has named, by a flag or a variable.
	Chosen []string
}

func (r *Remote) keys() keys {
	return keys{
		"cache":             into(&r.Cache, text),
		"instance":          into(&r.Instance, text),
		"headers":           into(&r.Headers, tableOf("name", argument)),
		"ca":                into(&r.CA, text),
		"cert":              into(&r.Cert, text),
		"key":               into(&r.Key, text),
		"credential_helper": refuseHelper,
		"read_only":         into(&r.ReadOnly, boolean),
		"own_builds":        into(&r.OwnBuilds, boolean),
		"trust_clients":     into(&r.TrustClients, boolean),
		"required":          into(&r.Required, boolean),
		"timeout":           into(&r.Timeout, duration),
		"executor":          into(&r.Executor, text),
		"properties":        into(&r.Properties, tableOf("name", argument)),
		"jobs":              into(&r.Jobs, count),
		"inputs":            into(&r.Inputs, listOf(inputPattern)),
		"worker_cache":      into(&r.WorkerCache, text),
	}
}

func (r *Remote) decode(n *node) error { return r.keys().decode(n, remoteHeader) }

func count(n *node) (int, error) {
	number, err := strconv.ParseInt(n.text, 0, 32)
	if n.kind != unstable.Integer || err != nil || number < 1 {
		return 0, invalid(n.line, "%s takes a whole number above zero", n.key).WithHelp("Write it without quotes.")
	}
	return int(number), nil
}

func inputPattern(n *node) (string, error) {
	pattern, err := text(n)
	if _, malformed := filepath.Match(pattern, ""); err == nil && (malformed != nil || !filepath.IsLocal(pattern)) {
		err = n.wrongValue("paths or patterns inside the workspace").WithHelp(`Start from the workspace's root: "gen", "testdata/*.bin".`)
	}
	return pattern, err
}

// RemoteFlag is a setting of [remote] that the command line and the environment
// can give too, as --remote-NAME and ASSAY_REMOTE_NAME.
type RemoteFlag struct {
	Name, Usage string
	Boolean     bool
}

// RemoteFlags lists them all.
func RemoteFlags() []RemoteFlag {
	return []RemoteFlag{
		{"cache", "share results through the cache at `URL`: grpc://HOST:PORT, grpcs://HOST:PORT or unix:PATH", false},
		{"executor", "run tests on the cluster at `URL`, which is also the cache unless that is named", false},
		{"read-only", "reuse the remote cache's results, and add none", true},
		{"own-builds", "compile on this machine alone: fetch and upload no compiled package", true},
		{"trust-clients", "where only workers may write the cache, also reuse the results that other clients leave with them", true},
		{"required", "stop with an error if the cluster fails, instead of going on locally", true},
		{"timeout", "give the cluster up after `D` without an answer (default 10s)", false},
		{"instance", "the cluster's instance `NAME`", false},
		{"header", "send the header `NAME=VALUE` with every call", false},
		{"credential-helper", "get headers from `[HOST=]PROGRAM`, as Bazel's --credential_helper does", false},
		{"ca", "trust the authorities in `FILE` instead of the system's", false},
		{"cert", "log in with the client certificate in `FILE`", false},
		{"key", "the private key of that certificate, in `FILE`", false},
		{"property", "choose workers by the platform property `NAME=VALUE`", false},
		{"jobs", "have up to `N` batches of tests on the cluster at once (default 8)", false},
		{"worker-cache", "keep database templates and results in `DIR` on the workers, or off", false},
	}
}

// Override is one of RemoteFlags as the command line gave it.
type Override struct{ Name, Value string }

// Resolve applies the environment and then the command line, whose paths start
// at dir, to the file's settings, whose paths start at root. An error never
// repeats a value.
func (r Remote) Resolve(root, dir string, overrides []Override) (Remote, error) {
	r.CA, r.Cert, r.Key = absolute(root, r.CA), absolute(root, r.Cert), absolute(root, r.Key)
	r.Cache, r.Executor = absoluteSocket(root, r.Cache), absoluteSocket(root, r.Executor)
	r.Headers = expandHeaders(r.Headers)
	for _, flag := range RemoteFlags() {
		name := "ASSAY_REMOTE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		for line := range strings.Lines(os.Getenv(name)) {
			if line = strings.TrimSpace(line); line == "" {
				continue
			}
			if err := r.set(dir, flag.Name, line); err != nil {
				return r, event.Errorf(event.UsageInvalid, "%s %v", name, err)
			}
		}
	}
	for i := range r.CredentialHelpers {
		r.CredentialHelpers[i].fromVariable = true
	}
	for _, o := range overrides {
		if err := r.set(dir, o.Name, o.Value); err != nil {
			return r, event.Errorf(event.UsageInvalid, "--remote-%s %v", o.Name, err)
		}
	}
	for i, helper := range r.CredentialHelpers {
		if rest, ok := strings.CutPrefix(helper.Program, workspacePrefix); ok {
			r.CredentialHelpers[i].Program = filepath.Join(root, rest)
		}
	}
	if r.Cache == "off" {
		r.Cache, r.Executor = "", ""
	}
	if r.Executor == "off" {
		r.Executor = ""
	}
	return r, nil
}

// expandHeaders fills in ${NAME}. It leaves out a header whose variable is
// empty, as a secret is on a fork's branch.
func expandHeaders(headers map[string]string) map[string]string {
	expanded := map[string]string{}
	for name, value := range headers {
		whole := true
		value = os.Expand(value, func(variable string) string {
			text := strings.TrimSpace(os.Getenv(variable))
			whole = whole && text != ""
			return text
		})
		if whole {
			expanded[strings.ToLower(name)] = value
		}
	}
	return expanded
}

func absolute(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// absoluteSocket makes the path of a unix: address absolute, and leaves any other address alone.
func absoluteSocket(dir, address string) string {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		return "unix:" + absolute(dir, path)
	}
	return address
}

func (r *Remote) set(dir, name, value string) (err error) {
	switch name {
	case "cache":
		r.Cache = absoluteSocket(dir, value)
		r.Chosen = append(r.Chosen, hostOf(r.Cache))
	case "executor":
		r.Executor = absoluteSocket(dir, value)
		r.Chosen = append(r.Chosen, hostOf(r.Executor))
	case "worker-cache":
		r.WorkerCache = value
	case "property":
		r.Properties, err = withPair(r.Properties, value, strings.TrimSpace)
	case "jobs":
		if r.Jobs, err = strconv.Atoi(value); err != nil || r.Jobs < 1 {
			err = errors.New("takes a whole number above zero")
		}
	case "instance":
		r.Instance = value
	case "ca":
		r.CA = absolute(dir, value)
	case "cert":
		r.Cert = absolute(dir, value)
	case "key":
		r.Key = absolute(dir, value)
	case "credential-helper":
		r.CredentialHelpers = append(r.CredentialHelpers, parseHelper(dir, value))
	case "header":
		r.Headers, err = withPair(r.Headers, value, strings.ToLower)
	case "read-only":
		r.ReadOnly, err = truth(value)
	case "own-builds":
		r.OwnBuilds, err = truth(value)
	case "trust-clients":
		r.TrustClients, err = truth(value)
	case "required":
		r.Required, err = truth(value)
	case "timeout":
		if r.Timeout, err = time.ParseDuration(value); err != nil || r.Timeout <= 0 {
			err = errors.New("takes a duration above zero, such as 30s")
		}
	default:
		err = fmt.Errorf("is not a setting of %s", remoteHeader)
	}
	return err
}

func truth(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		err = errors.New("takes true or false")
	}
	return value, err
}

// withPair returns a copy of table with NAME=VALUE set.
func withPair(table map[string]string, pair string, normal func(string) string) (map[string]string, error) {
	name, value, ok := strings.Cut(pair, "=")
	if !ok || name == "" {
		return nil, errors.New("takes NAME=VALUE")
	}
	copied := map[string]string{}
	maps.Copy(copied, table)
	copied[normal(name)] = value
	return copied, nil
}
