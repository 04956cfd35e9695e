package rows

import (
	"strings"
	"testing"
	"unsafe"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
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
		wantError(t, err, fault.ErrInvalid, c.says)
		wantError(t, err, fault.ErrInvalid, `row 1, column "a"`)
	}
}

func TestFromColumnsRefusesCellsThatItsSchemaDoesNotAllow(t *testing.T) {
	fromColumn := func(column, cells string, spans ...codec.CellRange) error {
		_, err := FromColumns(schemaOf(column), []codec.CellColumn{{Bytes: []byte(cells), Ranges: spans}}, 1<<20)
		return err
	}
	wantError(
		t,
		fromColumn("a TEXT NOT NULL", "x", codec.RangeOf(0, 1), codec.CellRange{}),
		fault.ErrInvalid,
		`row 2, column "a"`,
	)
	wantError(
		t,
		fromColumn("a INT", "abcd", codec.RangeOf(0, 4), codec.RangeOf(0, 1)),
		fault.ErrInvalid,
		"4 bytes, not 1",
	)
	wantError(t, fromColumn("a BOOLEAN", "\x02", codec.RangeOf(0, 1)), fault.ErrInvalid, "0 or 1")
	wantError(t, fromColumn("a TEXT", "é", codec.RangeOf(0, 2), codec.RangeOf(0, 1)), fault.ErrInvalid, "UTF-8")
	for size := range 100 {
		for at := range size {
			text := strings.Repeat("x", at) + "\xff" + strings.Repeat("x", size-at-1)
			wantError(t, fromColumn("a TEXT", text, codec.RangeOf(0, size)), fault.ErrInvalid, "UTF-8")
		}
	}
	_, err := FromColumns(schemaOf("a INT"), nil, 1<<20)
	wantError(t, err, fault.ErrInvalid, "columns of one length")
}

func TestFromColumnsFramesCellsOfEveryLength(t *testing.T) {
	for _, size := range []int{
		0, 1, 7, 8, 9, 16, 17, 32, 33, 126, 127, 128, 1<<14 - 2, 1<<14 - 1, 1<<21 - 2, 1<<21 - 1,
	} {
		cell := []byte(strings.Repeat("0123456789a", size/11+1)[:size])
		column := codec.CellColumn{
			Bytes:  cell,
			Ranges: []codec.CellRange{{}, codec.RangeOf(0, size), codec.RangeOf(0, 0)},
		}
		got, err := FromColumns(schemaOf("a TEXT", "b BLOB"), []codec.CellColumn{column, column}, 1<<30)
		if err != nil {
			t.Fatal(err)
		}
		for row, want := range []string{"\x00", string(codec.AppendCell(nil, cell)), "\x01"} {
			if string(Encoded(got, row)) != want+want {
				t.Errorf("row %d is wrong with cells of %d bytes", row, size)
			}
		}
	}
}

func TestDecodedTextKeepsNeitherForeignBytesNorAMuchLargerBatch(t *testing.T) {
	s := schemaOf("a TEXT")
	built := encode(t, s, JSON([]byte(strings.Repeat(`{"a":"0123456789"}`, 100))))
	own := Concat(built, built)
	foreign, err := NewBatch(s, []byte("\x04abc"))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		batch  *Batch
		shares bool
	}{
		"a whole batch":    {own, true},
		"a small slice":    {own.Slice(0, 3), false},
		"an adopted slice": {encode(t, s, own.Slice(0, 3)), false},
		"a caller's bytes": {foreign, false}, "those adopted": {encode(t, s, foreign), false},
	} {
		rows, err := Decode[struct{ A string }](c.batch)
		if err != nil {
			t.Fatal(err)
		}
		if cell := c.batch.Cell(
			0,
			0,
		); rows[0].A != string(cell) ||
			(unsafe.StringData(rows[0].A) == &cell[0]) != c.shares {
			t.Errorf("%s: got %q, which should share its bytes: %v", name, rows[0].A, c.shares)
		}
	}
}

func TestAnAdoptedBatchIsSharedAndNeverWritten(t *testing.T) {
	s := schemaOf("a INT")
	source := encode(t, s, JSON([]byte(`{"a":1}{"a":2}{"a":3}`)))
	for from := range 2 {
		part := source.Slice(from, from+1)
		if adopted := encode(t, schemaOf("A INT"), part); &adopted.Bytes()[0] != &part.Bytes()[0] {
			t.Error("the batch was copied")
		}
		b := NewBuilder(s, roomy)
		for _, rows := range []Rows{part, JSON([]byte(`{}`)), part} {
			if err := rows.AppendTo(b); err != nil {
				t.Fatal(err)
			}
		}
		wantError(t, JSON([]byte(`{"a":""}`)).AppendTo(b), fault.ErrInvalid, "row 4")
		wantJSON(t, b.Batch(), jsonLines(part), `{"a":null}`, jsonLines(part))
		wantJSON(t, source, `{"a":1}`, `{"a":2}`, `{"a":3}`)
	}
	_, err := Encode(s, Limits{Row: roomy.Row, Commit: 12}, source)
	wantError(t, err, fault.ErrTooLarge, "row 3")
}

func TestABatchConvertsToAnotherSchema(t *testing.T) {
	source := encode(
		t,
		schemaOf("n HUGEINT", "at TIMESTAMP_NS", "s STRUCT(x INT, y INT)", "m STRUCT(k INT)", "l INT[]", "j JSON"),
		JSON([]byte(`{"n":300,"at":"1969-12-31T00:00:00Z","s":{"x":1,"y":2},"m":{"k":3},"l":[4],"j":["5"]}`)),
	)
	wider := schemaOf(
		"j BIGINT[]",
		"added TEXT",
		"l JSON",
		"m MAP(TEXT, DOUBLE)",
		"s STRUCT(y BIGINT, z TEXT, x INT)",
		"at DATE",
		"N DECIMAL(4,1)",
	)
	wantJSON(
		t,
		encode(t, wider, source),
		`{"j":[5],"added":null,"l":[4],"m":{"k":3},"s":{"y":2,"z":null,"x":1},"at":"1969-12-31","N":"300.0"}`,
	)

	numbers := encode(t, schemaOf("n BIGINT"), JSON([]byte(`{"n":1}{"n":300}{}`)))
	wantRefused(t, schemaOf("n DECIMAL(2,0)"), numbers, fault.ErrInvalid, `row 2, column "n"`)
	wantRefused(t, schemaOf("n BIGINT NOT NULL"), numbers, fault.ErrInvalid, `row 3, column "n"`)
	wantRefused(t, schemaOf("z BIGINT"), numbers, fault.ErrInvalid, `column "n": there is no such column`)
}

func TestSlicePickAndConcatKeepRows(t *testing.T) {
	source := encode(t, schemaOf("a TEXT"), JSON([]byte(`{"a":"x"}{}{"a":""}`)))
	wantJSON(
		t,
		Concat(source.Slice(1, 3), Pick(source.Slice(1, 3), []int{1, 0})),
		`{"a":null}`,
		`{"a":""}`,
		`{"a":""}`,
		`{"a":null}`,
	)
}
