package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/leatdb/leat/messages"
)

const maxCredentialBytes = 4 << 20

// readCredential reads a file of tokens, certificates or a key. It may be a pipe, as secret managers often give one.
func readCredential(path string) ([]byte, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, messages.ErrNotFound.Errorf("there is no file %q", path)
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return nil, messages.ErrInvalid.Errorf("%q is a directory: name a file", path)
	}
	text, err := io.ReadAll(io.LimitReader(f, maxCredentialBytes+1))
	if len(text) > maxCredentialBytes {
		return nil, messages.ErrTooLarge.Errorf("%q is too large to hold tokens, certificates or a key", path)
	}
	return text, err
}

// readTokens returns the tokens in a file, one to a line, or else the one in a variable, if it is set.
// A source that has none is an error, since it would leave a server open. No error repeats a token.
func readTokens(path, variable string) ([]string, error) {
	source, text := "$"+variable, os.Getenv(variable)
	if path != "" {
		content, err := readCredential(path)
		if err != nil {
			return nil, err
		}
		source, text = "the file "+path, strings.TrimPrefix(string(content), "\ufeff")
	} else if text == "" {
		return nil, nil
	}
	var tokens []string
	for line := range strings.Lines(text) {
		token := strings.TrimSpace(line)
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, messages.ErrInvalid.Errorf(
				"a token in %s has a space, or a character that is not printable ASCII", source)
		}
		if token != "" {
			tokens = append(tokens, token)
		}
	}
	if len(tokens) == 0 {
		return nil, messages.ErrInvalid.Errorf("there is no token in %s", source)
	}
	return tokens, nil
}

func readAuthorities(path string) (*x509.CertPool, error) {
	text, err := readCredential(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, messages.ErrInvalid.Errorf("%q has no certificate in PEM form", path)
	}
	return pool, nil
}

func readCertificate(path, keyPath string) (*tls.Certificate, error) {
	chain, err := readCredential(path)
	if err != nil {
		return nil, err
	}
	key, err := readCredential(keyPath)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, messages.ErrInvalid.Errorf("%q and %q are not a certificate and its key, in PEM form: %w",
			path, keyPath, err)
	}
	return &certificate, nil
}
