package rows

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/jsonscan"
)

var fuzzSchema = schemaOf(
	"b BOOLEAN",
	"i BIGINT",
	"f FLOAT",
	"d DECIMAL(20,4)",
	"t TEXT",
	"x BLOB",
	"u UUID",
	"day DATE",
	"at TIMESTAMP_NS",
	"clock TIME",
	"span INTERVAL",
	"h HUGEINT",
	"j JSON",
	"l STRUCT(a INT, b TEXT)[]",
	"m MAP(DOUBLE, BYTES(1))",
	"e MAP(INT[], INT)",
)

const fuzzRow = `{"b":true,"i":"1e3","f":-0.5,"d":1.25,"t":"\ud83d\ude00","x":"AA==","u":"` + someUUID + `",
"day":"-0001-01-01","clock":"24:00:00","span":"-1 month 1 day -00:00:00.000001",
"h":-170141183460469231731687303715884105728,
"at":"2024-01-02 03:04:05.6+01","j":{"a": [1]},"l":[{"b":""},null],"m":{"NaN":"AA"},"e":[{"value":1,"key":[]}]}`

// refused reports whether there is an error, which must have a code that blames the input.
func refused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !errors.Is(err, fault.ErrInvalid) && !errors.Is(err, fault.ErrTooLarge) {
		t.Fatalf("the error has the wrong code: %v", err)
	}
	return err != nil
}

func FuzzJSON(f *testing.F) {
	for _, text := range []string{fuzzRow, "[" + fuzzRow + ",{}]", `{"j":[[[`, `{"t":"\ud800"}`, `{"i":1e999999999}`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if jsonscan.Check(text) == nil && !json.Valid(text) {
			t.Error("accepted what encoding/json refuses")
		}
		if batch, err := Encode(fuzzSchema, roomy, JSON(text)); !refused(t, err) {
			must(NewBatch(fuzzSchema, batch.Bytes()))
			wantJSON(t, encode(t, fuzzSchema, JSON([]byte(jsonLines(batch)))), jsonLines(batch))
		}
	})
}

func FuzzLiteral(f *testing.F) {
	batch := encode(f, fuzzSchema, JSON([]byte(fuzzRow)))
	for i, c := range fuzzSchema.Columns() {
		f.Add(c.Type.Format(batch.Cell(0, i)))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range fuzzSchema.Columns() {
			cell, err := c.Type.Cell(codec.Literal(text))
			if refused(t, err) {
				continue
			}
			shown := c.Type.Format(cell)
			if err := checkCell(
				&c,
				cell,
			); err != nil ||
				(cell != nil && c.Type.Format(must(c.Type.Cell(codec.Literal(shown)))) != shown) {
				t.Errorf("%s: %q does not read back: %v", c.Type, shown, err)
			}
		}
	})
}

func FuzzNewBatch(f *testing.F) {
	f.Add(encode(f, fuzzSchema, JSON([]byte(fuzzRow+"{}"))).Bytes())
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01})
	f.Fuzz(func(t *testing.T, data []byte) {
		if batch, err := NewBatch(fuzzSchema, data); !refused(t, err) {
			wantJSON(t, encode(t, fuzzSchema, Arrow(batch.Arrow())), jsonLines(batch))
			wantJSON(t, encode(t, fuzzSchema, Structs(must(Decode[codec.Row](batch)))), jsonLines(batch))
		}
	})
}
