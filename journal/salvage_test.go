package journal

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// watchedFiles asks a function before each read, which fails if that does.
type watchedFiles struct {
	disk.Files
	before func(name string) error
}

func (f watchedFiles) ReadAt(name string, p []byte, offset int64) error {
	if err := f.before(name); err != nil {
		return err
	}
	return f.Files.ReadAt(name, p, offset)
}

// salvageFixture salvages the store of format 1.
func salvageFixture(t *testing.T, dest string, beforeRead func(name string) error) (messages.Report, error) {
	dir := t.TempDir()
	archive, err := zip.OpenReader("testdata/store-v1.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	files := disk.NewFolder(filepath.Join(dir, disk.FolderName))
	defer files.Close()
	return salvageFrom(t.Context(), dir, watchedFiles{files, beforeRead}, dest, nil, 1, 1)
}

func TestSalvageLosesOnlyTheRowsOfAFileThatTheDiskCannotRead(t *testing.T) {
	var bad string
	report, err := salvageFixture(t, t.TempDir(), func(name string) error {
		if bad == "" {
			bad = name
		}
		if name == bad {
			return &os.PathError{Op: "read", Path: name, Err: syscall.EIO}
		}
		return nil
	})
	namesIt := func(d messages.Damage) bool { return strings.HasSuffix(d.File, bad) && d.Last > 0 }
	if err != nil || !slices.ContainsFunc(report.Damage, namesIt) {
		t.Errorf("without %s the salvage gives %v and %v", bad, err, report.Damage)
	}
}

func TestASalvageThatIsCutShortLeavesNoStore(t *testing.T) {
	dest, crashes, seen := t.TempDir(), 0, 0
	report, err := salvageFixture(t, dest, func(string) error {
		files, _ := os.ReadDir(filepath.Join(dest, disk.FolderName))
		if len(files) == seen {
			return nil
		}
		seen, crashes = len(files), crashes+1
		left := t.TempDir()
		if err := os.CopyFS(left, os.DirFS(dest)); err != nil {
			t.Fatal(err)
		}
		if _, err := Verify(t.Context(), left); !errors.Is(err, messages.ErrCorrupt) {
			t.Errorf("what a crash leaves with %d files gives %v", seen, err)
		}
		return nil
	})
	if err != nil || len(report.Damage) > 0 || crashes == 0 {
		t.Errorf("after %d crashes the salvage gives %v and %v", crashes, err, report.Damage)
	}
}
