package e2e

import (
	"fmt"
	"net"
	"strconv"
	"testing"
	"time"
)

// delayed returns the URL of a relay that adds a delay to each round trip.
func delayed(b *testing.B, address string, delay time.Duration) string {
	b.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp4", address); err == nil {
				go relay(near, far, delay/2)
				go relay(far, near, delay/2)
			}
		}
	}()
	return "grpc://" + listener.Addr().String()
}

func relay(from, to net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1<<16)
	go func() {
		defer close(packets)
		buffer := make([]byte, 64<<10)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			packets <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data)
	}
	_ = to.Close()
}

// BenchmarkRemote runs 1,000 trivial tests, each time with an empty store.
func BenchmarkRemote(b *testing.B) {
	const tests = 1000
	bodies := map[string]string{}
	for i := range tests {
		bodies["N"+strconv.Itoa(i)] = ""
	}
	w, p := startWorker(b), newProject(b, testsOf(bodies))
	run := func(b *testing.B, executed int, args ...string) {
		b.Helper()
		p.store = b.TempDir()
		if code, e := p.test(args...); code != 0 || e.Data.Counts.Executed != executed || len(e.Diagnostics) > 0 {
			b.Fatalf("exit %d: %+v %+v", code, e.Data.Counts, e.Diagnostics)
		}
	}
	run(b, tests, w.executor()...)
	b.Run("local", func(b *testing.B) {
		for b.Loop() {
			run(b, tests)
		}
	})
	b.Run("executed", func(b *testing.B) {
		for b.Loop() {
			run(b, tests, w.executor(fmt.Sprint("--env=UNLIKE=", time.Now().UnixNano()))...)
		}
	})
	b.Run("hits at 50ms", func(b *testing.B) {
		far := delayed(b, w.address, 50*time.Millisecond)
		for b.Loop() {
			run(b, 0, "--remote-cache="+far)
		}
	})
}
