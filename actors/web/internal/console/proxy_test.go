//go:build browser

package console_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/leatdb/leat/actors/web"
)

// serveTLS offers the site over TLS too, with both versions of HTTP, as leat serve does.
func (s *site) serveTLS() *httptest.Server {
	server := httptest.NewUnstartedServer(http.StripPrefix(prefix, s.handler))
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	s.t.Cleanup(server.Close)
	return server
}

// nginxConfiguration returns the manual's, for another address, another server and the files in a directory.
func nginxConfiguration(t *testing.T, address, upstream, dir string) string {
	t.Helper()
	page, err := os.ReadFile("../../../../docs/guide/serving.md")
	check(t, err)
	block := regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatal("the manual has no configuration for nginx")
	}
	text := string(block[1])
	for manual, here := range map[string]string{
		"listen 443": "listen " + address, "http://127.0.0.1:7420": upstream, "/etc/ssl/leat": dir,
	} {
		if !strings.Contains(text, manual) {
			t.Fatalf("the manual's configuration lacks %q", manual)
		}
		text = strings.ReplaceAll(text, manual, here)
	}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		text += fmt.Sprintf("%s_temp_path %s;\n", kind, dir)
	}
	return "daemon off; master_process off; pid nginx.pid; events {}\nhttp { access_log off;\n" + text + "}"
}

// behindNginx starts nginx on loopback in front of the site, and returns its URL.
func (s *site) behindNginx() string {
	t, dir := s.t, s.t.TempDir()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	address := free.Addr().String()
	check(t, free.Close())
	certificate := s.serveTLS().TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	check(t, err)
	for name, content := range map[string][]byte{
		"cert.pem":   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		"key.pem":    pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"nginx.conf": []byte(nginxConfiguration(t, address, s.server.URL, dir)),
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}

	program, err := exec.LookPath("nginx")
	if err != nil {
		program = "/usr/sbin/nginx" // Debian's, which is only on root's PATH
	}
	nginx := exec.CommandContext(t.Context(), program, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = t.Output()
	if err := nginx.Start(); err != nil {
		t.Fatalf("this test needs nginx on PATH: %v", err)
	}
	t.Cleanup(func() { _ = nginx.Wait() })
	await(t, "nginx listens", true, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "https://" + address
}

func TestTheConsoleWorksThroughTLSAndBehindNginx(t *testing.T) {
	for name, front := range map[string]func(*site) string{
		"TLS":   func(s *site) string { return s.serveTLS().URL },
		"nginx": (*site).behindNginx,
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, web.WithToken("writer", web.ReadWrite), noAnonymous)
			s.exec("CREATE STREAM s (body TEXT)")
			p := followBoth(t, front(s)+prefix+"/#token=writer")

			// This is above what nginx takes by default.
			p.click("#relation-add")
			p.load("rows.csv", "body\n"+strings.Repeat("x", 2<<20)+"\nsmall\n")
			p.shows("#add-outcome", "Committed 2 changes, through number 2.")
			p.press(kb.Escape)
			p.shows("#tail-count", "2 changes")
			p.click("#tab-sql")
			p.lists(resultRows, "2")
			p.runSQL("INSERT INTO s VALUES ('three')")
			p.shows("#result .blank", "Committed 1 change, through number 3.")
			if eval[bool](p, "performance.getEntriesByType('resource').some(({name}) => name.includes('v1/sql'))") {
				t.Error("no WebSocket got through, so the page fell back on the browser's six connections")
			}
		})
	}
}
