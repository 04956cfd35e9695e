package peers

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/leatdb/leat/messages"
)

// The files in a folder of certificates. A node needs all but the authority's key.
const (
	authorityCert = "authority.crt"
	authorityKey  = "authority.key"
	nodeCert      = "node.crt"
	nodeKey       = "node.key"
)

// protocol names what is spoken within TLS.
const protocol = "leat-peer/1"

// Certs is what a node shows its peers, and checks theirs with.
type Certs struct {
	own         tls.Certificate
	authorities *x509.CertPool
}

// LoadCerts reads a folder like one that [MakeCerts] makes, and checks that peers with the same would accept it.
func LoadCerts(dir string) (*Certs, error) {
	authorities, err := readFile(dir, authorityCert)
	if err != nil {
		return nil, err
	}
	c := &Certs{authorities: x509.NewCertPool()}
	if !c.authorities.AppendCertsFromPEM(authorities) {
		return nil, messages.ErrInvalid.Errorf("%q has no certificate in PEM form", filepath.Join(dir, authorityCert))
	}
	if c.own, err = readPair(dir, nodeCert, nodeKey); err != nil {
		return nil, err
	}
	var chain []*x509.Certificate
	for _, der := range c.own.Certificate {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, messages.ErrInvalid.Errorf("%q is malformed: %w", filepath.Join(dir, nodeCert), err)
		}
		chain = append(chain, cert)
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		if err := c.verify(chain, usage); err != nil {
			return nil, messages.ErrInvalid.Errorf("%q is not a valid certificate from the authority in %s (%w): "+
				"remove it and %s from the folder that has %s, and run `leat cluster certs` on that",
				filepath.Join(dir, nodeCert), authorityCert, err, nodeKey, authorityKey)
		}
	}
	return c, nil
}

func readFile(dir, name string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(dir, name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, messages.ErrInvalid.Errorf("%q has no %s: copy the cluster's certificates there, or for a new "+
			"cluster make them with `leat cluster certs`", dir, name)
	case err != nil:
		return nil, messages.ErrInvalid.Errorf("cannot read the cluster's certificates: %w", err)
	}
	return data, nil
}

func readPair(dir, certName, keyName string) (tls.Certificate, error) {
	cert, err := readFile(dir, certName)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readFile(dir, keyName)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return pair, messages.ErrInvalid.Errorf("%s and %s in %q are not a certificate and its key: %w",
			certName, keyName, dir, err)
	}
	return pair, nil
}

func (c *Certs) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("it shows no certificate")
	}
	between := x509.NewCertPool()
	for _, cert := range chain[1:] {
		between.AddCert(cert)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{
		Roots: c.authorities, Intermediates: between, KeyUsages: []x509.ExtKeyUsage{usage},
	})
	return err
}

// config returns that of one end of a connection, given what the other end's certificate must be good for.
func (c *Certs) config(peerUsage x509.ExtKeyUsage) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, Certificates: []tls.Certificate{c.own},
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		// The usual check wants a host name, so both ends use VerifyConnection in its place.
		InsecureSkipVerify: true, ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if err := c.verify(state.PeerCertificates, peerUsage); err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
			}
			if state.NegotiatedProtocol != protocol {
				return errors.New("it is not the peer address of a node")
			}
			return nil
		},
	}
}
