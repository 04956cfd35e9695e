package peers

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat/messages"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFolder(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "certs")
	must(MakeCerts(dir))
	return dir
}

func TestCertificatesArePrivateAndNeverReplaced(t *testing.T) {
	dir := newFolder(t)
	for _, name := range []string{authorityKey, nodeKey} {
		if mode := must(os.Stat(filepath.Join(dir, name))).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", name, mode)
		}
	}
	first := must(LoadCerts(dir))
	if _, err := MakeCerts(dir); !errors.Is(err, messages.ErrExists) {
		t.Fatalf("a second run gave %v", err)
	}

	must(0, errors.Join(os.Remove(filepath.Join(dir, nodeCert)), os.Remove(filepath.Join(dir, nodeKey))))
	if made := must(MakeCerts(dir)); !slices.Equal(made, []string{nodeCert, nodeKey}) {
		t.Fatalf("with the authority there, it made %v", made)
	}
	must(0, os.Remove(filepath.Join(dir, authorityKey)))
	second := must(LoadCerts(dir))
	if !second.authorities.Equal(first.authorities) || bytes.Equal(second.own.Leaf.Raw, first.own.Leaf.Raw) {
		t.Error("the second certificate is not a new one from the same authority")
	}
}

func TestUnusableCertificatesAreRefusedWithTheReason(t *testing.T) {
	other, expired := newFolder(t), t.TempDir()
	must(makeCerts(expired, time.Now().AddDate(-nodeYears-1, 0, 0)))
	with := func(name string, data []byte) string {
		dir := newFolder(t)
		must(0, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return dir
	}
	for reason, dir := range map[string]string{
		"has no authority.crt":          t.TempDir(),
		"has expired":                   expired,
		"no certificate in PEM form":    with(authorityCert, []byte("text")),
		"unknown authority":             with(authorityCert, must(readFile(other, authorityCert))),
		"not a certificate and its key": with(nodeKey, must(readFile(other, nodeKey))),
	} {
		if _, err := LoadCerts(dir); !errors.Is(err, messages.ErrInvalid) || !strings.Contains(err.Error(), reason) {
			t.Errorf("wanted %q, and got %v", reason, err)
		}
	}
}
