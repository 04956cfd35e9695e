package messages

import (
	"strings"
	"testing"
	"unsafe"

	"github.com/leatdb/leat/messages/framing"
)

func TestNewBatchRefusesCellsThatItsSchemaDoesNotAllow(t *testing.T) {
	for _, c := range []struct{ column, data, says string }{
		{"a INT NOT NULL", "\x00", "NOT NULL"},
		{"a INT", "\x05\x01", "cut short"},
		{"a TEXT", "\x81\x00", "cut short"},
		{"a INT", "\x02\x01", "4 bytes, not 1"},
		{"a BOOLEAN", "\x02\x02", "0 or 1"},
		{"a TEXT", "\x02\xff", "UTF-8"},
		{"a JSON", "\x01", "JSON ends"},
		{"a DATE", "\x05\x00\x00\x00\x80", "range"},
		{"a DECIMAL(1,0)", "\x11\x0a" + string(make([]byte, 15)), "cannot hold 10"},
		{"a TEXT[]", "\x02\x05", "malformed"},
		{"a TEXT[]", "\x03\x02\xff", "element 1"},
		{"a STRUCT(x INT)", "\x01", "cut short"},
		{"a STRUCT(x INT)", "\x03\x00\x00", "malformed"},
		{"a MAP(TEXT, INT)", "\x02\x01", "cut short"},
		{"a MAP(TEXT, INT)", "\x03\x00\x00", "key cannot be NULL"},
		{"a MAP(TEXT, INT)", "\x05\x01\x00\x01\x00", "twice"},
	} {
		_, err := NewBatch(schemaOf(c.column), []byte(c.data))
		wantError(t, err, ErrInvalid, c.says)
		wantError(t, err, ErrInvalid, `row 1, column "a"`)
	}
}

func TestWeaveRefusesCellsThatItsSchemaDoesNotAllow(t *testing.T) {
	weave := func(column, cells string, spans ...framing.Span) error {
		_, err := Weave(schemaOf(column), []framing.Column{{Bytes: []byte(cells), Spans: spans}}, 1<<20)
		return err
	}
	wantError(t, weave("a TEXT NOT NULL", "x", framing.SpanOf(0, 1), framing.Span{}), ErrInvalid, `row 2, column "a"`)
	wantError(t, weave("a INT", "abcd", framing.SpanOf(0, 4), framing.SpanOf(0, 1)), ErrInvalid, "4 bytes, not 1")
	wantError(t, weave("a BOOLEAN", "\x02", framing.SpanOf(0, 1)), ErrInvalid, "0 or 1")
	wantError(t, weave("a TEXT", "é", framing.SpanOf(0, 2), framing.SpanOf(0, 1)), ErrInvalid, "UTF-8")
	for size := range 100 {
		for at := range size {
			text := strings.Repeat("x", at) + "\xff" + strings.Repeat("x", size-at-1)
			wantError(t, weave("a TEXT", text, framing.SpanOf(0, size)), ErrInvalid, "UTF-8")
		}
	}
	_, err := Weave(schemaOf("a INT"), nil, 1<<20)
	wantError(t, err, ErrInvalid, "columns of one length")
}

func TestWeaveFramesCellsOfEveryLength(t *testing.T) {
	for _, size := range []int{0, 1, 7, 8, 9, 16, 17, 32, 33, 126, 127, 128, 1<<14 - 2, 1<<14 - 1, 1<<21 - 2, 1<<21 - 1} {
		cell := []byte(strings.Repeat("0123456789a", size/11+1)[:size])
		column := framing.Column{Bytes: cell, Spans: []framing.Span{{}, framing.SpanOf(0, size), framing.SpanOf(0, 0)}}
		got, err := Weave(schemaOf("a TEXT", "b BLOB"), []framing.Column{column, column}, 1<<30)
		if err != nil {
			t.Fatal(err)
		}
		for row, want := range []string{"\x00", string(framing.Append(nil, cell)), "\x01"} {
			if string(got.row(row)) != want+want {
				t.Errorf("row %d is wrong with cells of %d bytes", row, size)
			}
		}
	}
}

func TestDecodedTextKeepsNeitherForeignBytesNorAMuchLargerBatch(t *testing.T) {
	schema := schemaOf("a TEXT")
	built := encode(t, schema, JSON([]byte(strings.Repeat(`{"a":"0123456789"}`, 100))))
	own := Concat(built, built)
	foreign, err := NewBatch(schema, []byte("\x04abc"))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		batch  *Batch
		shares bool
	}{
		"a whole batch": {own, true}, "a small slice": {own.Slice(0, 3), false}, "an adopted slice": {encode(t, schema, own.Slice(0, 3)), false},
		"a caller's bytes": {foreign, false}, "those adopted": {encode(t, schema, foreign), false},
	} {
		rows, err := Decode[struct{ A string }](c.batch)
		if err != nil {
			t.Fatal(err)
		}
		if cell := c.batch.Cell(0, 0); rows[0].A != string(cell) || (unsafe.StringData(rows[0].A) == &cell[0]) != c.shares {
			t.Errorf("%s: got %q, which should share its bytes: %v", name, rows[0].A, c.shares)
		}
	}
}

func TestAnAdoptedBatchIsSharedAndNeverWritten(t *testing.T) {
	schema := schemaOf("a INT")
	source := encode(t, schema, JSON([]byte(`{"a":1}{"a":2}{"a":3}`)))
	for from := range 2 {
		part := source.Slice(from, from+1)
		if adopted := encode(t, schemaOf("A INT"), part); &adopted.Bytes()[0] != &part.Bytes()[0] {
			t.Error("the batch was copied")
		}
		b := NewBuilder(schema, Limits{})
		for _, rows := range []Rows{part, JSON([]byte(`{}`)), part} {
			if err := rows.AppendTo(b); err != nil {
				t.Fatal(err)
			}
		}
		wantError(t, JSON([]byte(`{"a":""}`)).AppendTo(b), ErrInvalid, "row 4")
		wantJSON(t, b.Batch(), jsonLines(part), `{"a":null}`, jsonLines(part))
		wantJSON(t, source, `{"a":1}`, `{"a":2}`, `{"a":3}`)
	}
	_, err := Encode(schema, Limits{Commit: 12}, source)
	wantError(t, err, ErrTooLarge, "row 3")
}

func TestABatchConvertsToAnotherSchema(t *testing.T) {
	source := encode(t, schemaOf("n HUGEINT", "at TIMESTAMP_NS", "s STRUCT(x INT, y INT)", "m STRUCT(k INT)", "l INT[]", "j JSON"),
		JSON([]byte(`{"n":300,"at":"1969-12-31T00:00:00Z","s":{"x":1,"y":2},"m":{"k":3},"l":[4],"j":["5"]}`)))
	wider := schemaOf("j BIGINT[]", "added TEXT", "l JSON", "m MAP(TEXT, DOUBLE)", "s STRUCT(y BIGINT, z TEXT, x INT)", "at DATE", "N DECIMAL(4,1)")
	wantJSON(t, encode(t, wider, source), `{"j":[5],"added":null,"l":[4],"m":{"k":3},"s":{"y":2,"z":null,"x":1},"at":"1969-12-31","N":"300.0"}`)

	numbers := encode(t, schemaOf("n BIGINT"), JSON([]byte(`{"n":1}{"n":300}{}`)))
	wantRefused(t, schemaOf("n DECIMAL(2,0)"), numbers, ErrInvalid, `row 2, column "n"`)
	wantRefused(t, schemaOf("n BIGINT NOT NULL"), numbers, ErrInvalid, `row 3, column "n"`)
	wantRefused(t, schemaOf("z BIGINT"), numbers, ErrInvalid, `column "n": there is no such column`)
}

func TestSlicePickAndConcatKeepRows(t *testing.T) {
	source := encode(t, schemaOf("a TEXT"), JSON([]byte(`{"a":"x"}{}{"a":""}`)))
	wantJSON(t, Concat(source.Slice(1, 3), source.Slice(1, 3).Pick([]int{1, 0})), `{"a":null}`, `{"a":""}`, `{"a":""}`, `{"a":null}`)
}
