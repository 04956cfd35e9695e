//go:build !cgo

package readers_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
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

func TestWithoutCgoOnlyASimpleCheckCanBeDeclared(t *testing.T) {
	db, err := leat.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for check, want := range map[string]error{"n > 0": nil, "n % 2 = 0": leat.ErrUnsupported} {
		columns := []messages.Column{{Name: "n", Type: messages.Type{Kind: messages.KindInteger}}}
		d := leat.Definition{Name: check, Columns: columns, Constraints: []messages.Constraint{{Check: check}}}
		if _, err := db.Create(t.Context(), d); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", check, err, want)
		}
	}
}
