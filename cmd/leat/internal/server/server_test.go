package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

const testConnections = 16

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serveFew serves a store with the stream s to at most testConnections, and returns its URL.
func serveFew(t *testing.T) (*leat.DB, string) {
	dir := t.TempDir()
	db, err := leat.Open(t.Context(), dir)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	_, err = leat.Declare[struct{ N int64 }](t.Context(), db, "s")
	check(t, err)
	logger := slog.New(slog.DiscardHandler)
	s, err := Bind(Config{Listen: "127.0.0.1:0", WriteTokens: []string{"secret"}, Logger: logger})
	check(t, err)
	s.connections = testConnections

	ctx, stop := context.WithCancel(context.Background())
	urls, ended := make(chan string), make(chan error)
	go func() {
		ended <- s.Serve(ctx, db, dir, func(at Addresses) error {
			urls <- at.URL
			return nil
		})
	}()
	t.Cleanup(func() {
		stop()
		check(t, <-ended)
	})
	return db, <-urls
}

// get makes a request on a connection of its own. It gives up before the server would close an idle one.
func get(t *testing.T, url string) io.Reader {
	t.Helper()
	transport := &http.Transport{DisableKeepAlives: true, ResponseHeaderTimeout: headerTimeout - time.Second}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	check(t, err)
	response, err := transport.RoundTrip(request)
	check(t, err)
	t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s has the status %s", url, response.Status)
	}
	return response.Body
}

func TestIdleConnectionsKeepNobodyOut(t *testing.T) {
	const headers = " HTTP/1.1\r\nHost: localhost\r\n"
	for name, c := range map[string]struct {
		sent     string
		answered bool
	}{
		"silent":                {"", false},
		"inside their headers":  {"GET /healthz" + headers, false},
		"between requests":      {"GET /v1/relations?access_token=secret" + headers + "\r\n", true},
		"refused":               {"GET /v1/relations" + headers + "\r\n", true},
		"refused inside a body": {"POST /v1/sql" + headers + "Content-Length: 9\r\n\r\n{", false},
	} {
		t.Run(name, func(t *testing.T) {
			db, url := serveFew(t)
			follower := get(t, url+"/v1/relations/s/changes?access_token=secret")
			for range 3 * testConnections {
				idle, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
				check(t, err)
				t.Cleanup(func() { idle.Close() })
				check(t, idle.SetDeadline(time.Now().Add(time.Minute)))
				_, err = io.WriteString(idle, c.sent)
				check(t, err)
				if c.answered {
					_, err = idle.Read(make([]byte, 1))
					check(t, err)
				}
			}
			get(t, url+"/healthz")
			get(t, url+"/v1/relations?access_token=secret")

			_, err := db.Append(t.Context(), "s", messages.JSON([]byte(`{"N":7}`)))
			check(t, err)
			for lines := bufio.NewReader(follower); ; {
				line, err := lines.ReadString('\n')
				check(t, err)
				if strings.Contains(line, `"op":"insert"`) {
					break
				}
			}
		})
	}
}

func TestTheConsolesAddressIsOneThatABrowserCanOpen(t *testing.T) {
	named := &tls.Certificate{Leaf: &x509.Certificate{DNSNames: []string{"*.example", "leat.example"}}}
	for _, c := range []struct {
		config      Config
		bound, want string
	}{
		{Config{Listen: "127.0.0.1:0"}, "127.0.0.1:1", "http://127.0.0.1:1/"},
		{Config{Listen: ":1"}, "[::]:1", "http://localhost:1/"},
		{Config{Listen: ":1", Certificate: named}, "[::]:1", "https://leat.example:1/"},
	} {
		if got := c.config.consoleURL(netip.MustParseAddrPort(c.bound)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
