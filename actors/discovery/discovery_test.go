//go:build unix

package discovery

import (
	"crypto/tls"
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

func TestAnEndpointCountsOnlyWhileItsServerHoldsIt(t *testing.T) {
	dir, copied := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, fileName), []byte("left by another"), 0o644))
	withdraw, err := Publish(dir, Endpoint{Token: "secret"})
	check(t, err)
	if endpoint, ok := Find(dir); !ok || endpoint.Token != "secret" {
		t.Errorf("found %+v, %t", endpoint, ok)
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

func TestAnEndpointTrustsOnlyItsOwnServer(t *testing.T) {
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
		config := Endpoint{Certificate: own.Certificate[0]}.trust()
		conn, err := tls.Dial("tcp", socket.Addr().String(), config)
		if err == nil {
			conn.Close()
		}
		socket.Close()
		if (err == nil) != trusted {
			t.Errorf("trusted: %t, yet the handshake gave %v", trusted, err)
		}
	}
}
