package wire

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"sync"
	"time"
)

// tlsConfig has a certificate that nobody has signed, which is enough for
// sslmode=require. Its key never leaves this process.
var tlsConfig = sync.OnceValues(func() (*tls.Config, error) {
	// Of the kinds that are quick to make, this is the one that every client takes.
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	subject := &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"},
		// A test may set its clock to any time.
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, subject, subject, key.Public(), key)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		NextProtos:   []string{"postgresql"}, SessionTicketsDisabled: true,
	}, err
})

// encrypt grants a request for TLS. The handshake comes with the first read.
func encrypt(client net.Conn) (net.Conn, error) {
	config, err := tlsConfig()
	if err != nil {
		return client, err
	}
	if _, err := client.Write([]byte{'S'}); err != nil {
		return client, err
	}
	return tls.Server(client, config), nil
}
