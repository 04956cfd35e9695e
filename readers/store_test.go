//go:build cgo

package readers_test

import (
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// twoStreams are streams with an identity in common, and one without any.
const twoStreams = `
	CREATE STREAM a (k TEXT NOT NULL, n INTEGER NOT NULL, v DOUBLE) IDENTITY (k, n);
	CREATE STREAM b (k TEXT NOT NULL, n INTEGER NOT NULL, w TEXT) IDENTITY (k, n);
	CREATE STREAM plain (x INTEGER);
	INSERT INTO a VALUES ('x', 1, 1.5), ('x', 2, NULL);
	INSERT INTO a VALUES ('y', 1, 3);
	INSERT INTO b VALUES ('y', 1, 'why'), ('x', 1, 'ex');
	INSERT INTO plain VALUES (7)`

// open returns a new store on which a script has run.
func open(t *testing.T, script string, options ...leat.Option) *leat.DB {
	t.Helper()
	return openIn(t, t.TempDir(), script, options...)
}

func openIn(t *testing.T, dir, script string, options ...leat.Option) *leat.DB {
	t.Helper()
	db, err := leat.Open(t.Context(), dir, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	exec(t, db, script)
	return db
}

func exec(t *testing.T, db *leat.DB, sql string, params ...any) leat.Receipt {
	t.Helper()
	receipt, err := db.Exec(t.Context(), sql, params...)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return receipt
}

func seal(t *testing.T, db *leat.DB, names ...string) {
	t.Helper()
	if err := db.Seal(t.Context(), names...); err != nil {
		t.Fatal(err)
	}
}

// render spells rows as "1 x; 2 NULL".
func render(pages iter.Seq2[*messages.Batch, error]) (string, error) {
	var rows []string
	for page, err := range pages {
		if err != nil {
			return "", err
		}
		for i := range page.Len() {
			var values []string
			for j, column := range page.Schema().Columns() {
				value := "NULL"
				if cell := page.Cell(i, j); cell != nil {
					value = column.Type.Format(cell)
				}
				values = append(values, value)
			}
			rows = append(rows, strings.Join(values, " "))
		}
	}
	return strings.Join(rows, "; "), nil
}

// answer spells a result as "n s: 1 x; 2 NULL".
func answer(t *testing.T, from leat.Querier, sql string, params ...any) (string, error) {
	rows, err := from.Query(t.Context(), sql, params...)
	if err != nil {
		return "", err
	}
	rendered, err := render(rows.Batches())
	return strings.Join(rows.Columns(), " ") + ": " + rendered, err
}

func expect(t *testing.T, from leat.Querier, sql, want string, params ...any) {
	t.Helper()
	if got, err := answer(t, from, sql, params...); err != nil || got != want {
		t.Errorf("%.300s\n got %q, %v\nwant %q", sql, got, err, want)
	}
}

// internals are what no message should show: traces of the rewrite, and advice that the sandbox refuses.
var internals = []string{
	"_leat_source", "_leat_hole", "_leat_described", "_leat_open", "copy_", "_leat_parameters", "read_parquet", "LINE ",
	"SET ", "INSTALL", "Values list", "UNNEST($", "k_1", "\n",
}

// refused checks a statement's error code, and that its message has a phrase. It returns the message.
func refused(t *testing.T, from leat.Querier, sql string, code messages.Code, phrase string, params ...any) string {
	t.Helper()
	got, err := answer(t, from, sql, params...)
	if !errors.Is(err, code) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("%.300s\n got %.300q, %v\nwant %s with %q", sql, got, err, code, phrase)
		return ""
	}
	message := err.Error()
	for _, internal := range internals {
		if strings.Contains(message, internal) && !strings.Contains(sql, internal) {
			t.Errorf("%.300s: the message shows %q: %v", sql, internal, err)
		}
	}
	return message
}
