package server

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
)

// Nothing here opens a socket.
func TestOnlySafeConfigurationsPass(t *testing.T) {
	const local, open = "127.0.0.1:1", "0.0.0.0:1"
	certificate, pool, token := &tls.Certificate{}, x509.NewCertPool(), []string{"t"}
	for _, c := range []struct {
		Config
		refusal string
	}{
		{Config{Listen: local, Actors: "[::1]:2"}, "needs mutual TLS"},
		{Config{Listen: "localhost:1", WriteTokens: token}, ""},
		{Config{Listen: open, Certificate: certificate, ReadTokens: token}, ""},
		{Config{Listen: open, Actors: open, Insecure: true}, ""},
		{Config{Listen: open, Actors: open, Certificate: certificate, ClientCAs: pool, WriteTokens: token}, ""},
		{Config{Listen: "1"}, "HOST:PORT"},
		{Config{Listen: local, Actors: "2", Insecure: true}, "HOST:PORT"},
		{Config{Listen: ":1"}, "not a loopback"},
		{Config{Listen: "localhost.example:1"}, "not a loopback"},
		{Config{Listen: open, Certificate: certificate}, ""},
		{Config{Listen: open, WriteTokens: token}, "not a loopback"},
		{Config{Listen: local, Actors: open, Certificate: certificate}, "needs mutual TLS"},
		{Config{Listen: local, Actors: local, ReadTokens: token}, "needs mutual TLS"},
		{Config{Listen: local, Actors: local, ClientCAs: pool}, "--tls-cert"},
		{Config{Listen: local, Certificate: certificate, ClientCAs: pool}, "--actors"},
		{Config{Listen: local, ReadTokens: token, WriteTokens: token}, "also a read-write"},
	} {
		err := c.Check()
		if (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
