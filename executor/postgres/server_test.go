package postgres_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/admin"
	"github.com/assay-build/assay/executor/postgres/internal/folder"
	"github.com/assay-build/assay/executor/postgres/internal/programs"
	"github.com/assay-build/assay/executor/postgres/internal/server"
	"github.com/assay-build/assay/executor/postgres/internal/template"
)

const (
	// owner may create databases and roles, and guest may not.
	owner, guest = "owner", "guest"
	secret       = "tangerine-4471"
)

// outsider is a server such as ASSAY_TEST_DATABASE_URL names. It has few
// connections, wants a password, and is reached by TLS.
type outsider struct {
	*server.Server
	address string
	stop    func()
}

var sharedOutsider = sync.OnceValues(func() (*outsider, error) {
	o, err := startOutsider()
	if err == nil {
		teardown = append(teardown, o.stop)
	}
	return o, err
})

func namedServer(t testing.TB) *outsider {
	t.Helper()
	needPrograms(t)
	o, err := sharedOutsider()
	check(t, err)
	return o
}

func (o *outsider) url(role string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/postgres?sslmode=require", role, secret, o.address)
}

func (o *outsider) superuser(t testing.TB) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.ConnectConfig(t.Context(), o.Config)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func startOutsider() (*outsider, error) {
	ctx := context.Background()
	bin, _ := programs.Find("")
	installed, err := bin.Describe(ctx, filepath.Join(root, "store"))
	if err != nil {
		return nil, err
	}
	machine, err := server.NewMachine(bin, map[string]string{"max_connections": "25"})
	if err != nil {
		return nil, err
	}
	store := folder.Templates(filepath.Join(root, "store", "templates"))
	blank, err := template.Builder{Store: store, Machine: machine, Version: installed.Version}.Blank(ctx)
	if err != nil {
		return nil, err
	}
	defer blank.Release()
	s, err := machine.Start(ctx, blank.Data, "postgres", nil)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	o := &outsider{s, listener.Addr().String(), sync.OnceFunc(func() {
		_ = listener.Close()
		s.Stop()
		_ = machine.Close()
	})}
	rules := "local all postgres trust\nlocal all all scram-sha-256\n"
	return o, errors.Join(os.WriteFile(filepath.Join(s.Data, "pg_hba.conf"), []byte(rules), 0o600), o.serveTLS(listener),
		admin.Run(ctx, s.Config, "SET password_encryption = 'scram-sha-256'", "SELECT pg_reload_conf()",
			"CREATE ROLE "+owner+" LOGIN CREATEDB CREATEROLE PASSWORD '"+secret+"' IN ROLE pg_signal_backend",
			"CREATE ROLE "+guest+" LOGIN PASSWORD '"+secret+"'"))
}

// serveTLS stands in front of the server's socket, as a hosted server's proxy does.
func (o *outsider) serveTLS(listener net.Listener) error {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	subject := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, subject, subject, public, key)
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	relay := func(plain net.Conn) {
		defer func() { _ = plain.Close() }()
		if _, err := io.CopyN(io.Discard, plain, 8); err != nil {
			return
		}
		_, _ = plain.Write([]byte{'S'})
		backend, err := dialSocket(o.Config.Host)
		if err != nil {
			return
		}
		client := tls.Server(plain, config)
		go func() {
			_, _ = io.Copy(backend, client)
			_ = backend.Close()
		}()
		_, _ = io.Copy(client, backend)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go relay(conn)
		}
	}()
	return err
}

func dialSocket(home string) (net.Conn, error) {
	return net.Dial("unix", filepath.Join(home, ".s.PGSQL.5432"))
}
