//go:build unix

package main

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAReplacedFileKeepsItsModeWhateverTheUmask(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shared.csv")
	defer syscall.Umask(syscall.Umask(0))
	if err := os.WriteFile(path, nil, 0o664); err != nil {
		t.Fatal(err)
	}
	syscall.Umask(0o077)
	if err := replaceFile(path, func(io.Writer) error { return nil }); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil {
		t.Fatal(err)
	} else if info.Mode().Perm() != 0o664 {
		t.Errorf("its mode is now %v", info.Mode())
	}
}
