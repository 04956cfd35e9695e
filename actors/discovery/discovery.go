// Package discovery lets a command find the server that holds a store's directory.
//
// The server leaves a file there, for its own user alone, with the address of a loopback listener, that
// listener's certificate and an owner's token. The file counts only while the server holds a lock
// beside it, so one that a kill left behind, or that was copied with the directory, is ignored. The
// certificate is made for one run, and its key is never stored, so a program that takes the port later
// is never sent the token. The server calls [Publish], and a command calls [Find] and [Client].
package discovery

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/leatdb/leat/messages"
)

const (
	fileName = "leat.served"
	lockName = "leat.served.lock"
)

// Endpoint is what a command needs to reach the server.
type Endpoint struct {
	Address     string `json:"address"`
	Certificate []byte `json:"certificate"`
	Token       string `json:"token"`
}

// NewCertificate returns a certificate for 127.0.0.1 that signs itself.
func NewCertificate() (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	// The dates are wide so that a wrong clock does not matter: a command trusts this one certificate.
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
}

// trust returns a configuration that trusts the server's certificate, and no other.
func (e Endpoint) trust() *tls.Config {
	pool := x509.NewCertPool()
	if certificate, err := x509.ParseCertificate(e.Certificate); err == nil {
		pool.AddCert(certificate)
	}
	return &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS13}
}

// Publish leaves an endpoint in a directory. The caller must have the store there open, and must
// withdraw the endpoint before closing it.
func Publish(dir string, endpoint Endpoint) (withdraw func(), err error) {
	path := filepath.Join(dir, fileName)
	lock := flock.New(filepath.Join(dir, lockName))
	withdraw = func() {
		_ = lock.Close()
		// A file that cannot be removed does no harm, since it is ignored once the lock is free.
		_, _ = os.Remove(path), os.Remove(lock.Path())
	}
	err = write(path, endpoint)
	if err == nil {
		err = lock.Lock() // this waits little: a command holds the lock only while it tests it
	}
	if err != nil {
		withdraw()
		return nil, messages.ErrUnavailable.Errorf(
			"cannot leave the server's address in the store's directory: %w", err)
	}
	return withdraw, nil
}

// write makes the file anew, since an old one could have a wider mode, or be a link.
func write(path string, endpoint Endpoint) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(endpoint), f.Close())
}

// Client returns a client that sends each request to whichever server holds a directory at the time,
// as its owner. So a command can reconnect even after a restart, which changes the endpoint.
func Client(dir string) *http.Client { return &http.Client{Transport: finder(dir)} }

type finder string

func (dir finder) RoundTrip(request *http.Request) (*http.Response, error) {
	endpoint, ok := Find(string(dir))
	if !ok {
		return nil, errors.New("no server holds the store's directory")
	}
	request = request.Clone(request.Context())
	request.URL.Scheme, request.URL.Host, request.Host = "https", endpoint.Address, endpoint.Address
	request.Header.Set("Authorization", "Bearer "+endpoint.Token)
	return (&http.Transport{TLSClientConfig: endpoint.trust(), DisableKeepAlives: true}).RoundTrip(request)
}

// Find returns the endpoint of the server that holds a directory now, if there is one and this user may read it.
func Find(dir string) (endpoint Endpoint, ok bool) {
	lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if free, err := lock.TryRLock(); free || err != nil {
		return endpoint, false
	}
	text, err := os.ReadFile(filepath.Join(dir, fileName))
	if err != nil {
		return endpoint, false
	}
	err = json.Unmarshal(text, &endpoint)
	return endpoint, err == nil
}
