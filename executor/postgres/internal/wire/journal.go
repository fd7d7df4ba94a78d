package wire

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/assay-build/assay/executor/postgres/internal/script"
)

const (
	// lastEntries is how many statements, and how many errors, are kept.
	lastEntries = 10
	// bodyLimit is how much of a message is kept, and sqlLimit how much of one
	// that holds SQL is looked at.
	bodyLimit, sqlLimit = 2 << 10, 16 << 20
	// preparedLimit bounds the statements remembered for one connection.
	preparedLimit = 4096
)

// Log is what an endpoint saw.
type Log struct {
	// Statements and Errors hold the last few, oldest first.
	Statements, Errors []string
	// HungUp says that the server refused a connection, or ended one unasked.
	HungUp bool
	// Vanished says that it ended one without a word, as a crash does.
	Vanished bool
	// ReadsFiles says that some statement had the server read its machine's files.
	ReadsFiles bool
	// Incomplete says that some statement was too long to tell.
	Incomplete bool
}

type journal struct {
	mu        sync.Mutex
	entries   Log
	databases []string
}

func (j *journal) note(change func(*Log)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.entries)
}

func push(last []string, entry string) []string {
	if len(last) == lastEntries {
		last = slices.Delete(last, 0, 1)
	}
	return append(last, entry)
}

// addStatement notes a run of equal statements once.
func (j *journal) addStatement(sql string) {
	j.note(func(l *Log) {
		if n := len(l.Statements); n == 0 || l.Statements[n-1] != sql {
			l.Statements = push(l.Statements, sql)
		}
	})
}

func (j *journal) addError(e *pgconn.PgError) {
	text := e.Error()
	if e.Detail != "" {
		text += "\nDETAIL: " + e.Detail
	}
	if e.Hint != "" {
		text += "\nHINT: " + e.Hint
	}
	j.note(func(l *Log) {
		l.Errors = push(l.Errors, strings.ToValidUTF8(text, "\uFFFD"))
		l.HungUp = l.HungUp || e.Severity != "ERROR"
	})
}

func (j *journal) addDatabase(name string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.databases = append(j.databases, name[:min(len(name), nameLimit)])
}

func (j *journal) created(name string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Contains(j.databases, name)
}

func (j *journal) log() Log {
	j.mu.Lock()
	defer j.mu.Unlock()
	log := j.entries
	log.Errors, log.Statements = slices.Clone(log.Errors), nil
	for _, sql := range j.entries.Statements {
		log.Statements = append(log.Statements, strings.ToValidUTF8(script.WithoutPasswords(strings.TrimSpace(sql)), "\uFFFD"))
	}
	return log
}

// conversation follows one connection. Each framer has its own goroutine.
type conversation struct {
	journal           *journal
	requests, replies framer
	prepared          map[string]string
	// allows is the endpoint's Allows.
	allows func(sql string) bool
	// creating is the database named by the last CREATE DATABASE that was sent.
	creating atomic.Pointer[string]
	// left and dismissed say that the client, or the server, announced the end.
	left, dismissed atomic.Bool
	progress
}

func newConversation(j *journal) *conversation {
	c := &conversation{journal: j, prepared: map[string]string{}, progress: progress{gate: new(atomic.Pointer[Gate])}}
	c.requests = framer{kinds: "QPBSX", long: "QP", message: c.request}
	c.replies = framer{kinds: "ECZ", message: c.reply}
	return c
}

// text cuts a string off a message, and marks one that the limit shortened.
func text(body string) (first, rest string) {
	first, rest, whole := strings.Cut(body, "\x00")
	if !whole {
		first += " ..."
	}
	return first, rest
}

func (c *conversation) request(kind byte, body []byte) {
	first, rest := text(string(body))
	switch kind {
	case 'Q':
		c.statement(c.inspect(first, len(body)))
		c.admit(first)
		c.counted = false
	case 'P':
		if len(c.prepared) == preparedLimit {
			clear(c.prepared)
		}
		// It is noted now, since one that fails to parse is never bound.
		sql, _ := text(rest)
		sql = c.inspect(sql, len(body))
		c.prepared[strings.Clone(first)] = sql
		c.statement(sql)
		c.admit("")
	case 'B':
		name, _ := text(rest)
		if sql, ok := c.prepared[name]; ok {
			c.statement(sql)
			c.admit(sql)
		} else {
			c.admit("EXECUTE") // One that was forgotten, or made by PREPARE, may write.
		}
	case 'S':
		c.counted = false
	case 'X':
		c.left.Store(true)
	}
}

// inspect looks at all the SQL in a message of some size, and returns the part to keep.
func (c *conversation) inspect(sql string, size int) string {
	if reads, cut := script.ReadsFiles(sql), size == sqlLimit; reads || cut {
		c.journal.note(func(l *Log) { l.ReadsFiles, l.Incomplete = l.ReadsFiles || reads, l.Incomplete || cut })
	}
	if c.allows != nil && !c.allows(sql) {
		c.requests.stopped = true
	}
	if len(sql) > bodyLimit {
		return sql[:bodyLimit] + " ..."
	}
	return sql
}

// statement leaves out pings.
func (c *conversation) statement(sql string) {
	if head := script.Head(sql, 1); len(head) == 0 || head.Starts(";") {
		return
	}
	if name, ok := script.CreatedDatabase(sql); ok {
		c.creating.Store(&name)
	}
	c.journal.addStatement(sql)
}

func (c *conversation) reply(kind byte, body []byte) {
	if kind == 'Z' {
		c.ready(body)
		return
	}
	if kind == 'C' {
		if name := c.creating.Load(); name != nil && string(body) == "CREATE DATABASE\x00" {
			c.journal.addDatabase(*name)
		}
		return
	}
	c.creating.Store(nil)
	var e pgconn.PgError
	fields := map[byte]*string{'S': &e.Severity, 'C': &e.Code, 'M': &e.Message, 'D': &e.Detail, 'H': &e.Hint}
	for rest := string(body); len(rest) > 1; {
		field := fields[rest[0]]
		var value string
		if value, rest = text(rest[1:]); field != nil {
			*field = value
		}
	}
	c.dismissed.Store(e.Severity == "FATAL")
	c.journal.addError(&e)
}

// framer finds the messages in a stream that arrives in pieces of any size.
type framer struct {
	// message gets the start of each message whose type is among kinds: up to
	// sqlLimit bytes if it is among long too, and else up to bodyLimit.
	kinds, long string
	message     func(kind byte, body []byte)
	// stopped says that the piece last fed must not be passed on.
	stopped bool

	header, body []byte
	remaining    int
}

func (f *framer) feed(data []byte) {
	const headerSize = 5
	for len(data) > 0 {
		if missing := headerSize - len(f.header); missing > 0 {
			n := min(missing, len(data))
			f.header, data = append(f.header, data[:n]...), data[n:]
			if n < missing {
				return
			}
			f.remaining = max(int(binary.BigEndian.Uint32(f.header[1:]))-4, 0)
		}
		n := min(f.remaining, len(data))
		wanted := strings.IndexByte(f.kinds, f.header[0]) >= 0
		if wanted {
			limit := bodyLimit
			if strings.IndexByte(f.long, f.header[0]) >= 0 {
				limit = sqlLimit
			}
			f.body = append(f.body, data[:min(n, limit-len(f.body))]...)
		}
		f.remaining, data = f.remaining-n, data[n:]
		if f.remaining == 0 {
			if wanted {
				f.message(f.header[0], f.body)
			}
			f.header, f.body = f.header[:0], f.body[:0]
			if cap(f.body) > 32*bodyLimit {
				f.body = nil // An idle connection does not hold on to its longest query.
			}
		}
	}
}
