package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/assay-build/assay/internal/event"
)

const proxyLogin = "me:pr0xy-passw0rd"

// startProxy wants proxyLogin, and makes tunnels for the address name only. They lead to server.
func startProxy(t *testing.T, name, server string) (address string, tunnels *atomic.Int32) {
	t.Helper()
	tunnels = new(atomic.Int32)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != name || r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(proxyLogin)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		far, err := net.Dial("tcp", server)
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = far.Close() }()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = near.Close() }()
		tunnels.Add(1)
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String(), tunnels
}

func TestRemoteThroughAProxy(t *testing.T) {
	t.Parallel()
	f, files := startGuardedFake(t)
	// A loopback address is never sent to a proxy. 0.0.0.0 is, and without one it leads to the fake too.
	name := strings.Replace(f.address, "127.0.0.1", "0.0.0.0", 1)
	proxy, tunnels := startProxy(t, name, f.address)
	checkout := func(login, noProxy string) *project {
		p := newProject(t, shopFiles())
		p.write(files)
		p.env = []string{
			"CLUSTER_LOGIN=" + apiKey, "ASSAY_REMOTE_CACHE=grpcs://" + name,
			"HTTPS_PROXY=http://" + login + "@" + proxy, "NO_PROXY=" + noProxy, "no_proxy=",
		}
		return p
	}
	if checkout(proxyLogin, "").expectRemote(shopRan, 0); tunnels.Swap(0) == 0 {
		t.Error("it did not use the proxy")
	}
	if checkout(proxyLogin, "0.0.0.0").expectRemote(shopCached, 0); tunnels.Load() > 0 {
		t.Error("it used the proxy in spite of NO_PROXY")
	}
	e := checkout(proxyLogin+"-wrong", "").expectRemote(shopRan, 1)
	if wantText(t, e.said(event.RemoteFailed), "407"); strings.Contains(fmt.Sprint(e), "passw0rd") {
		t.Errorf("the proxy's password is in %+v", e)
	}
}

func TestRemoteOnAUnixSocket(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "") // t.TempDir can be too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	const socket = "é 100%?#.sock"
	listener, err := net.Listen("unix", filepath.Join(dir, socket))
	if err != nil {
		t.Fatal(err)
	}
	f := startFake(t)
	go func() { _ = f.server.Serve(listener) }()
	instance := "--remote-instance=" + fakeInstance
	newProject(t, shopFiles()).expectRemote(shopRan, 0, instance, "--remote-cache=unix://"+listener.Addr().String())

	// A path in the file starts at the workspace's root, wherever assay is run.
	p := &project{t: t, dir: filepath.Join(dir, "shop"), store: t.TempDir()}
	p.write(shopFiles())
	p.write(map[string]string{"assay.toml": fmt.Sprintf("[remote]\ncache = %q\n", "unix:../"+socket)})
	p.expectRemote(shopCached, 0, instance, "-C", "testdata", "..")
}
