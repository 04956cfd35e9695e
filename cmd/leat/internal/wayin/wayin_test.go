//go:build unix

package wayin

import (
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAWayCountsOnlyWhileItsServerHoldsIt(t *testing.T) {
	dir, copied := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, fileName), []byte("left by another"), 0o644))
	withdraw, err := Publish(dir, Way{Token: "secret"})
	check(t, err)
	if way, ok := Find(dir); !ok || way.Token != "secret" {
		t.Errorf("found %+v, %t", way, ok)
	}
	info, err := os.Stat(filepath.Join(dir, fileName))
	check(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("the file's mode is %s", info.Mode())
	}

	check(t, os.CopyFS(copied, os.DirFS(dir)))
	if _, ok := Find(copied); ok {
		t.Error("a copy of the directory leads to the server of the original")
	}
	withdraw()
	_, found := Find(dir)
	if left, _ := os.ReadDir(dir); found || len(left) > 0 {
		t.Errorf("once withdrawn, found: %t, and left: %v", found, left)
	}
}

func TestAWayTrustsOnlyItsOwnServer(t *testing.T) {
	own, err := NewCertificate()
	check(t, err)
	later, err := NewCertificate()
	check(t, err)
	for trusted, shown := range map[bool]tls.Certificate{true: own, false: later} {
		socket, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{shown}})
		check(t, err)
		go func() {
			if conn, err := socket.Accept(); err == nil {
				_, _ = conn.Read(make([]byte, 1))
				conn.Close()
			}
		}()
		var conn net.Conn
		if conn, err = tls.Dial("tcp", socket.Addr().String(), Way{Certificate: own.Certificate[0]}.trust()); err == nil {
			conn.Close()
		}
		socket.Close()
		if (err == nil) != trusted {
			t.Errorf("trusted: %t, yet the handshake gave %v", trusted, err)
		}
	}
}
