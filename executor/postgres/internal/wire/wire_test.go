package wire

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

func packet(code uint32, body string) string {
	header := binary.BigEndian.AppendUint32(nil, uint32(8+len(body)))
	return string(binary.BigEndian.AppendUint32(header, code)) + body
}

func TestFirstPackets(t *testing.T) {
	const version = 3 << 16
	login := packet(version, "user\x00ann\x00\x00")
	for name, c := range map[string]struct{ sent, starts, holds string }{
		"GSSAPI":         {packet(gssCode, "") + login, "NE", "ann wants ann"},
		"HTTP":           {"GET / HTTP/1.1\r\n\r\n", "E", "assay's PostgreSQL endpoint"},
		"version 2":      {packet(2<<16, ""), "E", "unsupported frontend protocol"},
		"no user":        {packet(version, "\x00"), "E", "no PostgreSQL user name"},
		"unterminated":   {packet(version, "user\x00ann"), "E", "invalid startup packet layout"},
		"too short":      {"\x00\x00\x00\x05x", "E", "incomplete startup packet"},
		"unknown cancel": {packet(cancelCode, "12345678"), "", ""},
	} {
		e := New(func(_ context.Context, l Login) (*pgconn.PgConn, error) {
			return nil, Refusal("28000", l.User+" wants "+l.Database)
		})
		client, server := net.Pipe()
		go e.Serve(server)
		go func() { _, _ = io.WriteString(client, c.sent) }()
		answer, _ := io.ReadAll(client)
		if got := string(answer); !strings.HasPrefix(got, c.starts) || !strings.Contains(got, c.holds) {
			t.Errorf("%s: got %q", name, got)
		}
		e.Close()
	}
}

func TestLongStatementsAreSearchedWhole(t *testing.T) {
	const reads = "copy t from '/abs'"
	padding := "/*" + strings.Repeat(" ", 3*bodyLimit) + "*/"
	for name, c := range map[string]struct {
		message           pgproto3.FrontendMessage
		reads, incomplete bool
	}{
		"query":     {&pgproto3.Query{String: "SELECT 1;" + padding + reads}, true, false},
		"parse":     {&pgproto3.Parse{Query: padding + reads}, true, false},
		"semicolon": {&pgproto3.Query{String: ";" + reads}, true, false},
		"columns":   {&pgproto3.Query{String: "copy t (" + strings.Repeat("abcdef, ", 1000) + "z) from '/abs'"}, true, false},
		"harmless":  {&pgproto3.Query{String: padding + "SELECT 1"}, false, false},
		"too long":  {&pgproto3.Query{String: strings.Repeat(" ", sqlLimit) + reads}, false, true},
	} {
		data, err := c.message.Encode(nil)
		if err != nil {
			t.Fatal(err)
		}
		var j journal
		newConversation(&j).requests.feed(data)
		if log := j.log(); log.ReadsFiles != c.reads || log.Incomplete != c.incomplete {
			t.Errorf("%s: reads files %v, incomplete %v", name, log.ReadsFiles, log.Incomplete)
		}
	}
}

func TestMessagesInPiecesOfAnySize(t *testing.T) {
	long := "SELECT " + strings.Repeat("1", 3*bodyLimit)
	var stream strings.Builder
	if err := send(&stream, &pgproto3.Parse{Name: "s", Query: "SELECT 'a'"}, &pgproto3.Sync{}, &pgproto3.Query{String: long},
		&pgproto3.CopyData{Data: []byte("Q\x00\x00\x00\x06x\x00")}, &pgproto3.Bind{PreparedStatement: "s"}); err != nil {
		t.Fatal(err)
	}
	want := []string{"SELECT 'a'", long[:bodyLimit] + " ...", "SELECT 'a'"}
	for _, size := range []int{1, 2, 5, 7, 1000, stream.Len()} {
		var j journal
		c := newConversation(&j)
		for piece := range slices.Chunk([]byte(stream.String()), size) {
			c.requests.feed(piece)
		}
		if got := j.log().Statements; !slices.Equal(got, want) {
			t.Errorf("in pieces of %d: got %.20q", size, got)
		}
	}
}
