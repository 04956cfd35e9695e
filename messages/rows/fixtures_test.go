package rows

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/schema"
)

// tester is what testing.T, testing.B and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// schemaOf takes columns such as "a INTEGER" and "b TEXT NOT NULL".
func schemaOf(columns ...string) *schema.Schema {
	parsed := make([]schema.Column, len(columns))
	for i, column := range columns {
		name, rest, _ := strings.Cut(column, " ")
		spelled, notNull := strings.CutSuffix(rest, " NOT NULL")
		parsed[i] = schema.Column{Name: name, Type: must(codec.ParseType(spelled)), NotNull: notNull}
	}
	return must(schema.New(parsed...))
}

func encode(t tester, s *schema.Schema, rows Rows) *Batch {
	t.Helper()
	batch, err := Encode(s, roomy, rows)
	if err != nil {
		t.Fatalf("Encode: %v", err)
	}
	if _, err := NewPartialBatch(s, batch.Bytes(), AbsentBitmap(batch)); err != nil {
		t.Fatalf("Encode made cells that its schema refuses: %v", err)
	}
	return batch
}

func jsonLines(b *Batch) string {
	var text []byte
	for i := range b.Len() {
		text = append(b.AppendJSON(text, i), '\n')
	}
	return strings.TrimSuffix(string(text), "\n")
}

func wantJSON(t tester, got *Batch, lines ...string) {
	t.Helper()
	if want := strings.Join(lines, "\n"); jsonLines(got) != want {
		t.Fatalf("got\n%s\nwant\n%s", jsonLines(got), want)
	}
}

func wantSameRows(t tester, path string, got, want *Batch) {
	t.Helper()
	if got.Len() != want.Len() || !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Fatalf("through %s: got\n%s\nwant\n%s", path, jsonLines(got), jsonLines(want))
	}
}

func wantError(t tester, err error, code fault.Code, says string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), says) {
		t.Fatalf("got error %v, want %s that says %q", err, code, says)
	}
}

func wantRefused(t *testing.T, s *schema.Schema, rows Rows, code fault.Code, says string) {
	t.Helper()
	_, err := Encode(s, roomy, rows)
	wantError(t, err, code, says)
}

// roomy are limits that only the tests of limits come near.
var roomy = Limits{Row: 16 << 20, Commit: 64 << 20}

const someUUID = "0189f7e2-5c3a-7b1e-9d4f-a1b2c3d4e5f6"
