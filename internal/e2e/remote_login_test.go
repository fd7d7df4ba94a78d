package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/assay-build/assay/internal/event"
)

const apiKey = "c0ffee-5ecret-c0de"

// startGuardedFake wants a client certificate and apiKey. It returns the files
// of one certificate that serves as authority, server and client.
func startGuardedFake(t *testing.T) (f *fakeCluster, files map[string]string) {
	t.Helper()
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv4zero}, IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	private, _ := x509.MarshalPKCS8PrivateKey(key)
	files = map[string]string{
		"tls/cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		"tls/key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(),
	}
	config.ClientCAs.AppendCertsFromPEM([]byte(files["tls/cert.pem"]))
	f = startFake(t, grpc.Creds(credentials.NewTLS(config)))
	f.intercept(func(ctx context.Context, _ string, _ int) error {
		if got := metadata.ValueFromIncomingContext(ctx, "authorization"); !slices.Equal(got, []string{"Bearer " + apiKey}) {
			return status.Errorf(codes.Unauthenticated, "%q is not a key", got)
		}
		return nil
	})
	files["assay.toml"] = fmt.Sprintf(`[remote]
cache = "grpcs://%s"
instance = %q
ca = "tls/cert.pem"
cert = "tls/cert.pem"
key = "tls/key.pem"
headers = { Authorization = "Bearer ${CLUSTER_LOGIN}" }
`, f.address, fakeInstance)
	return f, files
}

func TestRemoteLogin(t *testing.T) {
	t.Parallel()
	f, files := startGuardedFake(t)
	checkout := func() *project {
		p := newProject(t, shopFiles())
		p.write(files)
		p.replace("shop_test.go", `t.Log("adding up")`, `t.Log(os.Environ())`)
		p.env = []string{"CLUSTER_LOGIN=" + apiKey}
		return p
	}
	p := checkout()
	e := p.expectRemote(shopRan, 0, "-v", "--env=CLUSTER_LOGIN")
	wantText(t, []string{e.Data.Tests[0].Output}, "CLUSTER_LOGIN=[redacted]")
	checkout().expectRemote(shopCached, 0, "--env=CLUSTER_LOGIN")

	seen := []string{fmt.Sprint(e)}
	for want, args := range map[string][]string{
		"version 2.12 of the API, with zstd": nil,
		"unauthenticated":                    {"--remote-header", "authorization=Bearer wrong-" + apiKey},
		"unknown authority":                  {"--remote-ca="},
		"unavailable":                        {"--remote-cert=", "--remote-key="},
		"no such instance":                   {"--remote-instance=other"},
	} {
		out, _ := p.command(append([]string{"doctor"}, args...)...).CombinedOutput()
		wantText(t, []string{strings.Join(strings.Fields(string(out)), " ")}, want)
		seen = append(seen, string(out))
	}
	f.locked(func() {
		for _, blob := range f.blobs {
			seen = append(seen, string(blob))
		}
	})
	_ = filepath.WalkDir(p.store, func(path string, _ os.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		seen = append(seen, string(data))
		return nil
	})
	if i := slices.IndexFunc(seen, func(text string) bool { return strings.Contains(text, apiKey) }); i >= 0 {
		t.Errorf("the key is in %q", seen[i])
	}
}

func TestRemoteSettingsThatAreWrongAreNotRepeated(t *testing.T) {
	t.Parallel()
	p, address := newProject(t, shopFiles()), freeAddress(t).String()
	for want, args := range map[string][]string{
		"takes NAME=VALUE":       {"--remote-header", apiKey},
		"a header's name":        {"--remote-header", "authorization: " + apiKey + "=="},
		"one line of ASCII":      {"--remote-header", "a=" + apiKey + "\n"},
		"cannot hold a login":    {"--remote-cache", "grpc://me:" + apiKey + "@" + address},
		"must be grpc://":        {"--remote-cache", "https://" + address + "/" + apiKey},
		"cannot read the file":   {"--remote-cert=go.mod", "--remote-key", apiKey},
		"needs both":             {"--remote-cert=go.mod"},
		"holds no certificate":   {"--remote-ca=go.mod"},
		"a duration above zero":  {"--remote-timeout=0"},
		`does not allow "blobs"`: {"--remote-instance=a/blobs"},
	} {
		code, e := p.test(append([]string{"--remote-cache=grpc://" + address}, args...)...)
		if wantText(t, append(e.said(event.UsageInvalid), e.said(event.ConfigInvalid)...), want); code != 2 || strings.Contains(fmt.Sprint(e), apiKey) {
			t.Errorf("%v: exit %d: %+v", args, code, e)
		}
	}
}

func TestRemoteCredentialHelper(t *testing.T) {
	t.Parallel()
	f, files := startGuardedFake(t)
	p := newProject(t, shopFiles())
	p.write(files)
	p.replace("assay.toml", "headers =", "own_builds = true\nheaders =")
	helper := func(script string) {
		p.write(map[string]string{"my tools/helper": "#!/bin/sh\n" + script + "\n"})
		p.shell("chmod +x my*/helper")
	}
	// Its first key is one that the server no longer takes.
	helper(`key=` + apiKey + `; [ -e ../asked ] || key=revoked; echo "$* $(cat)" >>../asked
echo '{"headers": {"Authorization": ["Bearer '$key'"]}, "expires": "2999-01-01T00:00:00+01:00", "other": 1}'`)
	// The repository names the server, so the user must name it too.
	p.env = []string{"ASSAY_REMOTE_CREDENTIAL_HELPER=%workspace%/my tools/helper"}
	wantText(t, p.expectRemote(shopRan, 1).said(event.RemoteFailed), "HOST=PROGRAM")
	p.env = []string{"ASSAY_REMOTE_CREDENTIAL_HELPER=127.0.0.1=%workspace%/my tools/helper"}
	p.expectRemote(shopRan, 0, "--no-cache")
	want := strings.Repeat(`get {"uri":"https://`+f.address+`/"}`+"\n", 2)
	if asked, _ := os.ReadFile(filepath.Join(p.dir, "../asked")); string(asked) != want {
		t.Errorf("it was asked %q, want %q", asked, want)
	}

	for want, script := range map[string]string{
		"exit status 1 log in first": "echo " + apiKey + "; echo log in first >&2; exit 1",
		"must print":                 "echo " + apiKey,
		"one line of ASCII":          `printf %s '{"headers": {"a": ["` + apiKey + `\n"]}}'`,
		"unauthenticated":            `echo '{"headers": {"authorization": ["Bearer wrong-` + apiKey + `"]}}'`,
	} {
		helper(script)
		e := p.expectRemote(shopRan, 1, "--no-cache")
		if wantText(t, e.said(event.RemoteFailed), want); strings.Contains(fmt.Sprint(e), apiKey) {
			t.Errorf("the key is in %+v", e)
		}
	}
	wantText(t, p.expectRemote(shopRan, 1, "--no-cache", "--remote-credential-helper=./absent").said(event.RemoteFailed), "no such file")

	p.replace("assay.toml", "headers =", "credential_helper = \"my tools/helper\"\nheaders =")
	_, e := p.test()
	wantText(t, e.said(event.ConfigInvalid), "cannot name a credential helper")
}
