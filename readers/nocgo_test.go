//go:build !cgo

package readers_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

func TestSQLIsUnsupportedWithoutCgo(t *testing.T) {
	db, err := leat.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for _, sql := range []string{"SELECT 1", "CREATE STREAM s (n INTEGER)"} {
		_, err := db.Exec(t.Context(), sql)
		if !errors.Is(err, leat.ErrUnsupported) || !strings.Contains(err.Error(), "CGO_ENABLED=1") {
			t.Errorf("%s: got %v, want unsupported and how to get SQL", sql, err)
		}
	}
}
