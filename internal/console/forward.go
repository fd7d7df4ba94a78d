package console

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Forward joins each connection to a Unix socket, until the listener is closed. It first waits
// for the socket to be made, unless its folder goes, and then calls ready.
func Forward(listener net.Listener, socket string, ready func()) {
	for _, err := os.Stat(socket); err != nil; _, err = os.Stat(socket) {
		if _, err := os.Stat(filepath.Dir(socket)); err != nil {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	ready()
	for {
		outer, err := listener.Accept()
		if err != nil {
			return
		}
		inner, err := net.Dial("unix", socket)
		if err != nil {
			_ = outer.Close()
			continue
		}
		for _, pair := range [][2]net.Conn{{outer, inner}, {inner, outer}} {
			go func() {
				_, _ = io.Copy(pair[0], pair[1]) // Either side may hang up.
				_ = pair[0].Close()
			}()
		}
	}
}
