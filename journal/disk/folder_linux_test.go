package disk_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/leatdb/leat/journal/disk"
)

func TestOnlyAFileThatNobodyCanReachIsFreedInParts(t *testing.T) {
	whole := bytes.Repeat([]byte("rows"), 2<<20)
	for name, keep := range map[string]func(t *testing.T, path string) (read func() ([]byte, error)){
		"unreachable": nil,
		"linked": func(t *testing.T, path string) func() ([]byte, error) {
			other := filepath.Join(t.TempDir(), "copy")
			if err := os.Link(path, other); err != nil {
				t.Fatal(err)
			}
			return func() ([]byte, error) { return os.ReadFile(other) }
		},
		"moved, with a symbolic link in its place": func(t *testing.T, path string) func() ([]byte, error) {
			other := filepath.Join(t.TempDir(), "moved")
			if err := errors.Join(os.Rename(path, other), os.Symlink(other, path)); err != nil {
				t.Fatal(err)
			}
			return func() ([]byte, error) { return os.ReadFile(other) }
		},
		"open": func(t *testing.T, path string) func() ([]byte, error) {
			file, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = file.Close() })
			return func() ([]byte, error) { return io.ReadAll(file) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			folder := disk.NewFolder(t.TempDir())
			defer folder.Close()
			writeErr := os.WriteFile(folder.Path("old"), whole, 0o600)
			if err := errors.Join(writeErr, folder.ReadAt("old", make([]byte, 1), 0)); err != nil {
				t.Fatal(err)
			}
			var read func() ([]byte, error)
			if keep != nil {
				read = keep(t, folder.Path("old"))
			}
			rests := 0
			rest := func() bool { rests++; return true }
			if err := errors.Join(folder.RemoveSlowly("old", rest), folder.RemoveSlowly("old", rest)); err != nil {
				t.Fatal(err)
			}
			if _, err := os.Lstat(folder.Path("old")); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the name is still there: %v", err)
			}
			if keep == nil {
				if rests != 3 {
					t.Errorf("it rested %d times over 8 MiB", rests)
				}
			} else if kept, err := read(); err != nil || !bytes.Equal(kept, whole) {
				t.Errorf("%d bytes of %d are left: %v", len(kept), len(whole), err)
			}
		})
	}
}
