//go:build unix

package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/leatdb/leat/journal/disk"
)

func TestAReplacedFileKeepsItsModeWhateverTheUmask(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shared.csv")
	defer syscall.Umask(syscall.Umask(0))
	if err := os.WriteFile(path, nil, 0o664); err != nil {
		t.Fatal(err)
	}
	syscall.Umask(0o077)
	if err := replaceFile(path, 0o666, disk.SyncDir, func(io.Writer) error { return nil }); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil {
		t.Fatal(err)
	} else if info.Mode().Perm() != 0o664 {
		t.Errorf("its mode is now %v", info.Mode())
	}
}

func TestAFileIsNotWrittenUntilItsFolderIsSynced(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "rows.csv")
	syncDir := func(synced string) error {
		if _, err := os.Stat(path); err != nil || synced != dir {
			t.Errorf("%s was synced while the file's state was %v", synced, err)
		}
		return errSync
	}
	if err := replaceFile(path, 0o666, syncDir, func(io.Writer) error { return nil }); !errors.Is(err, errSync) {
		t.Errorf("got %v", err)
	}
}
