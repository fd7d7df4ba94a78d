package fakes

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/assay-build/assay/sandbox"
)

// Authority vouches for the hosts of one run. Its key signs one certificate and is
// then forgotten, and no private key is ever written down.
type Authority struct {
	// Folder holds its certificate. What a process reads there must stay out of traces.
	Folder string
	server *tls.Config
}

const certificateName = "authority.pem"

var trustVariables = []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}

// NewAuthority makes a folder in scratch.
func NewAuthority(scratch string, hosts []string) (_ *Authority, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot make a certificate for the fakes: %w", err)
		}
	}()
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "assay, for one run"}, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signer, err := issue(root, nil)
	if err != nil {
		return nil, err
	}
	server, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "assay's fakes"}, DNSNames: append(slices.Clip(hosts), "localhost"), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, &signer)
	if err != nil {
		return nil, err
	}
	a := &Authority{server: &tls.Config{Certificates: []tls.Certificate{server}}}
	if a.Folder, err = os.MkdirTemp(scratch, "authority"); err != nil {
		return nil, err
	}
	return a, os.WriteFile(filepath.Join(a.Folder, certificateName), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signer.Certificate[0]}), 0o444)
}

// issue makes a key and its certificate, which signs itself if signer is nil. It is
// valid at whatever time a test's clock shows.
func issue(template *x509.Certificate, signer *tls.Certificate) (c tls.Certificate, err error) {
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return c, err
	} else if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return c, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// attach makes a command trust the authority in place of the machine's, which it could
// not reach and which take longer to load than all the rest of a call.
func (a *Authority) attach(command *sandbox.Command) {
	command.Readable = append(slices.Clip(command.Readable), a.Folder)
	setVariables(command, false, filepath.Join(a.Folder, certificateName), trustVariables...)
	setVariables(command, false, a.Folder, "SSL_CERT_DIR")
}
