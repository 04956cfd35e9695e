//go:build cgo && unix

package main

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors/discovery"
	"github.com/leatdb/leat/actors/web"
)

func TestAProgramThatMountsTheHandlerIsBackedUpAsTheErrorsAdvise(t *testing.T) {
	dir, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup")
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := leat.Open(t.Context(), dir)
	ok(err)
	defer db.Close()
	if o := runIn(dir, "", "backup", backup); o.status == 0 || !strings.Contains(o.stderr, "web.ServeDirectory") {
		t.Errorf("with nothing serving the directory, got %+v", o)
	}

	handler, err := web.NewHandler(db, web.WithAnonymous(web.ReadWrite), web.ServeDirectory())
	ok(err)
	server := httptest.NewServer(handler)
	defer server.Close()
	var stderr strings.Builder
	remote := &app{stdin: strings.NewReader(""), stdout: &stderr, stderr: &stderr}
	remote.run([]string{"backup", backup, "--url", server.URL})
	if !strings.Contains(stderr.String(), "unauthorized") || !strings.Contains(stderr.String(), "web.ServeDirectory") {
		t.Errorf("over the network, got %q", stderr.String())
	}
	if _, err := web.NewHandler(db, web.ServeDirectory()); !errors.Is(err, leat.ErrLocked) {
		t.Errorf("a second handler for the directory gave %v", err)
	}

	endpoint, _ := discovery.Find(dir)
	stranger := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	response, err := stranger.Get("https://" + endpoint.Address + "/v1/subscribers")
	ok(err)
	ok(response.Body.Close())
	if response.StatusCode != http.StatusUnauthorized {
		t.Errorf("the commands' port gave %s to a request with no token", response.Status)
	}

	if o := runIn(dir, "", "backup", backup); o.status != 0 {
		t.Errorf("on the directory, got %+v", o)
	}
	_, err = leat.Verify(t.Context(), backup)
	ok(err)
	ok(handler.Shutdown(t.Context()))
	if _, served := discovery.Find(dir); served {
		t.Error("the directory is still served after the shutdown")
	}
}
