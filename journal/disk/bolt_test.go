package disk_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/disk/disktest"
	"github.com/leatdb/leat/messages"
)

func noRecords(disk.Tx) error { return nil }

func open(t *testing.T, dir string) disk.Disk {
	t.Helper()
	d, err := disk.Open(t.Context(), dir, noRecords)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestConformance(t *testing.T) {
	disktest.Run(t, func(t *testing.T) disktest.Opener {
		dir := t.TempDir()
		return func() disk.Disk { return open(t, dir) }
	})
}

func TestOpenRefusals(t *testing.T) {
	held, file := t.TempDir(), filepath.Join(t.TempDir(), "file")
	defer open(t, held).Close()
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	absent := filepath.Join(t.TempDir(), "absent")
	refusals := map[string]error{held: messages.ErrLocked, file: messages.ErrInvalid, absent: messages.ErrNotFound}
	for dir, want := range refusals {
		if _, err := disk.Open(t.Context(), dir, nil); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", dir, err, want)
		}
	}
	if _, err := os.Stat(absent); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("looking for a store made its directory: %v", err)
	}
}

func TestAStoreIsCreatedWholeOrNotAtAll(t *testing.T) {
	dir, failure := t.TempDir(), errors.New("cut off")
	if _, err := disk.Open(t.Context(), dir, func(disk.Tx) error { return failure }); !errors.Is(err, failure) {
		t.Fatalf("got %v, want the failure to format", err)
	}
	if _, err := disk.Open(t.Context(), dir, nil); !errors.Is(err, messages.ErrNotFound) {
		t.Fatalf("got %v, want not_found", err)
	}
	open(t, dir).Close()
}
