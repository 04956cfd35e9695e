//go:build browser

package console_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/leatdb/leat"
)

func TestTheOverviewSaysHowFarTheArchiveHasGot(t *testing.T) {
	s, folder := serve(t), filepath.Join(t.TempDir(), "<b>")
	s.exec("CREATE STREAM words (word TEXT)")
	if err := s.db.SetArchive(t.Context(), leat.Archive{URL: "file://" + folder}); err != nil {
		t.Fatal(err)
	}
	p := visit(t, s.url)
	p.says("#archive", "<b>: shipped")

	if err := os.Rename(folder, folder+" unmounted"); err != nil {
		t.Fatal(err)
	}
	s.exec("INSERT INTO words VALUES ('one')")
	p.shows("#troubles h3", "The archive is falling behind")
	p.says("#archive", "s behind")
}
