package rows

import (
	"database/sql"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
)

// bothWays runs a check on rows, and on what a client keeps of them while it has no connection.
func bothWays(rows Rows, check func(Rows)) {
	check(rows)
	check(must(Detach(rows)))
}

func TestAGoTimeGivesItsOwnCalendarDay(t *testing.T) {
	type dated struct{ Day time.Time }
	s := schemaOf("day DATE")
	for _, at := range []time.Time{
		time.Date(2024, 3, 10, 0, 0, 0, 0, time.FixedZone("", 3600)),
		time.Date(2024, 3, 10, 23, 30, 0, 1, time.FixedZone("", -5*3600)),
	} {
		for _, rows := range []Rows{
			Structs([]dated{{at}}), Structs([]codec.Row{{"day": at}}), Structs([]codec.Row{{"day": &at}}),
		} {
			bothWays(rows, func(rows Rows) { wantJSON(t, encode(t, s, rows), `{"day":"2024-03-10"}`) })
		}
	}
}

func TestAnArrowTimestampIsADateOnlyAtMidnightInItsZone(t *testing.T) {
	rowsAt := func(zone, text string) Rows {
		dt := &arrow.TimestampType{Unit: arrow.Second, TimeZone: zone}
		fields := []arrow.Field{{Name: "day", Type: dt}}
		b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
		b.Field(0).(*array.TimestampBuilder).Append(arrow.Timestamp(must(time.Parse(time.RFC3339, text)).Unix()))
		return Arrow(b.NewRecordBatch())
	}
	s := schemaOf("day DATE")
	bothWays(rowsAt("+01:00", "2024-03-10T00:00:00+01:00"), func(rows Rows) {
		wantJSON(t, encode(t, s, rows), `{"day":"2024-03-10"}`)
	})
	bothWays(rowsAt("+01:00", "2024-03-10T00:00:00Z"), func(rows Rows) {
		wantRefused(t, s, rows, fault.ErrInvalid, "time of day")
	})
	wantRefused(t, s, rowsAt("Nowhere/Known", "2024-03-10T00:00:00Z"), fault.ErrInvalid, "Nowhere/Known")
}

func TestBadUTF8IsNeverMarshalledAsAnotherCharacter(t *testing.T) {
	type quoted struct {
		Text string `json:",string"`
	}
	type hidden struct {
		Text  string `leat:"-"`
		Other int
	}
	s := schemaOf("j JSON")
	for _, value := range []any{
		[]string{"a\xff"}, map[string]int{"\xff": 1}, quoted{"\xff"}, []any{&quoted{"\xff"}}, hidden{Text: "\xff"},
	} {
		bothWays(
			Structs([]codec.Row{{"j": value}}),
			func(rows Rows) { wantRefused(t, s, rows, fault.ErrInvalid, "UTF-8") },
		)
	}
	wantJSON(t, encode(t, s, Structs([]codec.Row{{"j": []string{"\ufffd", `\ufffd`}}})),
		`{"j":["`+"\ufffd"+`","\\ufffd"]}`)
}

// optional is NULL-aware in the way of a database driver's types.
type optional struct{ Scanned, Null bool }

func (o *optional) Scan(src any) error {
	*o = optional{Scanned: true, Null: src == nil}
	return nil
}

func decodeError[T any](b *Batch) error {
	_, err := Decode[T](b)
	return err
}

func TestNULLIsRefusedByWhatCannotHoldIt(t *testing.T) {
	type Part struct{ N, M int64 }
	type inner struct{ N int64 }
	rows := encode(t, schemaOf("n BIGINT", "m BIGINT", "text TEXT", "at DATE", "s STRUCT(n BIGINT)", "j JSON NOT NULL"),
		JSON([]byte(`{"m":1,"s":{"n":null},"j":null}`)))
	for _, c := range []struct {
		column string
		err    error
	}{
		{"n", decodeError[struct{ N int64 }](rows)},
		{"n", decodeError[*struct{ N int8 }](rows)},
		{"n", decodeError[struct{ *Part }](rows)},
		{"text", decodeError[struct{ Text string }](rows)},
		{"at", decodeError[struct{ At time.Time }](rows)},
		{"s", decodeError[struct{ S inner }](rows)},
		{"s", decodeError[struct{ S *inner }](rows)},
		{"j", decodeError[struct{ J int64 }](rows)},
	} {
		wantError(t, c.err, fault.ErrInvalid, "cannot hold NULL")
		wantError(t, c.err, fault.ErrInvalid, `"`+c.column+`"`)
	}
}

func TestNULLIsReadByWhatCanShowItOrIsTaggedNull(t *testing.T) {
	type Part struct{ M int64 }
	type row struct {
		*Part
		N int64 `leat:",null"`
		A sql.Null[int64]
		B optional
		S struct {
			N int64 `leat:",null"`
		}
		J int64 `leat:",null"`
	}
	s := schemaOf("m BIGINT", "n BIGINT", "a BIGINT", "b BIGINT", "s STRUCT(n BIGINT)", "j JSON NOT NULL")
	got, err := Decode[row](encode(t, s, JSON([]byte(`{"s":{},"j":null}`))))
	if err != nil || got[0] != (row{B: optional{Scanned: true, Null: true}}) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestAFloatNeverTakesZeroForAnotherNumber(t *testing.T) {
	tiny := "0." + strings.Repeat("0", 400) + "1"
	for column, values := range map[string][]any{
		"f FLOAT":  {1e-60, -1e-60, "1e-60", json.Number("1e-46"), tiny},
		"f DOUBLE": {"1e-400", json.Number("-2e-324"), tiny},
	} {
		for _, value := range values {
			wantRefused(t, schemaOf(column), Structs([]codec.Row{{"f": value}}), fault.ErrInvalid, "cannot hold")
		}
		wantJSON(t, encode(t, schemaOf(column), JSON([]byte(`{"f":0e-999} {"f":-0.00e5}`))), `{"f":0}`, `{"f":-0}`)
	}
}
