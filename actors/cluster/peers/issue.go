package peers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/leatdb/leat/messages"
)

const (
	authorityYears = 30
	nodeYears      = 10
)

// MakeCerts puts a node's certificate and key in a folder, and first an authority's if it has none. It returns the
// names of the files that it has made, and replaces none.
func MakeCerts(dir string) ([]string, error) { return makeCerts(dir, time.Now()) }

func makeCerts(dir string, now time.Time) (made []string, err error) {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	switch {
	case dir == "":
		return nil, messages.ErrInvalid.Errorf("the folder for the certificates has no name")
	case has(nodeCert) || has(nodeKey):
		return nil, messages.ErrExists.Errorf("%q has a node's certificate already: for a new one from the same "+
			"authority, first remove %s and %s", dir, nodeCert, nodeKey)
	case has(authorityCert) && !has(authorityKey):
		return nil, messages.ErrInvalid.Errorf("%q has an authority, but not its key %s", dir, authorityKey)
	}
	validFrom := now.Add(-24 * time.Hour) // another machine's clock may be behind
	if !has(authorityCert) && !has(authorityKey) {
		err := issue(dir, authorityCert, authorityKey, nil, &x509.Certificate{
			Subject:   pkix.Name{CommonName: "Leat cluster " + rand.Text()},
			NotBefore: validFrom, NotAfter: now.AddDate(authorityYears, 0, 0),
			IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		})
		if err != nil {
			return nil, err
		}
		made = []string{authorityCert, authorityKey}
	}
	authority, err := readPair(dir, authorityCert, authorityKey)
	if err != nil {
		return made, err
	}
	err = issue(dir, nodeCert, nodeKey, &authority, &x509.Certificate{
		Subject: pkix.Name{CommonName: "Leat node"}, NotBefore: validFrom, NotAfter: now.AddDate(nodeYears, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return made, err
	}
	return append(made, nodeCert, nodeKey), nil
}

// issue writes a new key and its certificate. With no signer, the key signs that itself.
func issue(dir, certName, keyName string, signer *tls.Certificate, template *x509.Certificate) (err error) {
	defer func() {
		if err != nil {
			err = messages.ErrUnavailable.Errorf("cannot make %s: %w", certName, err)
		}
	}()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := writeNew(filepath.Join(dir, keyName), 0o600, "PRIVATE KEY", encodedKey); err != nil {
		return err
	}
	return writeNew(filepath.Join(dir, certName), 0o644, "CERTIFICATE", cert)
}

func writeNew(path string, mode fs.FileMode, kind string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	err = pem.Encode(file, &pem.Block{Type: kind, Bytes: data})
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
