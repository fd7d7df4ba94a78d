package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// What a first packet has in place of a protocol version.
const (
	cancelCode = 1234<<16 | 5678
	sslCode    = 1234<<16 | 5679
	gssCode    = 1234<<16 | 5680
)

const (
	// packetLimit is the server's own limit on a first packet.
	packetLimit = 10000
	// nameLimit is where the server cuts the name of a role or a database.
	nameLimit         = 63
	protocolViolation = "08P01"
)

// request is a connection's first packet: a login, or a cancel key.
type request struct {
	login  Login
	cancel string
	// extensions names the protocol options that were asked for. None is offered.
	extensions []string
	negotiated bool
}

// readPacket reads a length and the bytes that it counts, and not a byte more.
func readPacket(client io.Reader) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(client, header[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(header[:])
	if length < 4 || length > packetLimit {
		return nil, Refusal(protocolViolation, "invalid length of startup packet: this port is assay's PostgreSQL endpoint")
	}
	body := make([]byte, length-4)
	_, err := io.ReadFull(client, body)
	return body, err
}

// readRequest grants TLS and declines GSSAPI. It returns the connection on which
// to go on, with an error too.
func readRequest(client net.Conn) (net.Conn, request, error) {
	for encrypted := false; ; {
		packet, err := readPacket(client)
		if err != nil {
			return client, request{}, err
		}
		if len(packet) < 4 {
			return client, request{}, Refusal(protocolViolation, "incomplete startup packet")
		}
		switch code := binary.BigEndian.Uint32(packet); {
		case code == sslCode && !encrypted:
			client, err = encrypt(client)
			encrypted = true
		case code == gssCode && !encrypted:
			_, err = client.Write([]byte{'N'})
		case code == cancelCode && len(packet) > 4:
			return client, request{cancel: string(packet[4:])}, nil
		case code>>16 == 3:
			login, err := parseLogin(uint16(code), string(packet[4:]))
			return client, login, err
		default:
			err = Refusal("0A000", "unsupported frontend protocol")
		}
		if err != nil {
			return client, request{}, err
		}
	}
}

func parseLogin(minor uint16, body string) (request, error) {
	r := request{login: Login{minor: minor, parameters: map[string]string{}}}
	for body != "\x00" {
		name, rest, _ := strings.Cut(body, "\x00")
		value, rest, ok := strings.Cut(rest, "\x00")
		if !ok || name == "" {
			return r, Refusal(protocolViolation, "invalid startup packet layout")
		}
		body = rest
		switch {
		case name == "user":
			r.login.User = value[:min(len(value), nameLimit)]
		case name == "database":
			r.login.Database = value[:min(len(value), nameLimit)]
		case strings.HasPrefix(name, "_pq_."):
			r.extensions = append(r.extensions, name)
		default:
			r.login.parameters[name] = value
		}
	}
	if r.login.User == "" {
		return r, Refusal("28000", "no PostgreSQL user name specified in startup packet")
	}
	r.login.Database = cmp.Or(r.login.Database, r.login.User)
	return r, nil
}

// negotiate tells a client that asked for more than it gets, before all else.
func (r *request) negotiate(client io.Writer, minor uint16) {
	if !r.negotiated && (r.login.minor > minor || len(r.extensions) > 0) {
		// Despite its name, servers fill the field with the whole version.
		version := 3<<16 | uint32(min(minor, r.login.minor))
		_ = send(client, &pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: version, UnrecognizedOptions: r.extensions})
	}
	r.negotiated = true
}

// greet repeats to the client what the server said as the session began.
func (r *request) greet(client io.Writer, server *pgconn.HijackedConn) error {
	var minor uint16
	// Version 3.2 differs from 3.0 by its longer key alone.
	if len(server.SecretKey) > 4 {
		minor = 2
	}
	r.negotiate(client, minor)
	messages := []pgproto3.Message{&pgproto3.AuthenticationOk{}}
	for _, name := range slices.Sorted(maps.Keys(server.ParameterStatuses)) {
		messages = append(messages, &pgproto3.ParameterStatus{Name: name, Value: server.ParameterStatuses[name]})
	}
	return send(client, append(messages,
		&pgproto3.BackendKeyData{ProcessID: server.PID, SecretKey: server.SecretKey},
		&pgproto3.ReadyForQuery{TxStatus: server.TxStatus})...)
}

func cancelKey(server *pgconn.HijackedConn) string {
	return string(append(binary.BigEndian.AppendUint32(nil, server.PID), server.SecretKey...))
}

func askPassword(client net.Conn) (string, error) {
	if err := send(client, &pgproto3.AuthenticationCleartextPassword{}); err != nil {
		return "", err
	}
	var kind [1]byte
	if _, err := io.ReadFull(client, kind[:]); err != nil {
		return "", err
	}
	if kind[0] != 'p' {
		return "", errors.New("expected a password")
	}
	password, err := readPacket(client)
	return strings.TrimSuffix(string(password), "\x00"), err
}

func send(client io.Writer, messages ...pgproto3.Message) error {
	var packet []byte
	for _, message := range messages {
		var err error
		if packet, err = message.Encode(packet); err != nil {
			return err
		}
	}
	_, err := client.Write(packet)
	return err
}
