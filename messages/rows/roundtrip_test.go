package rows

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"pgregory.net/rapid"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/schema"
)

func drawType(t *rapid.T, depth int) codec.Type {
	last := codec.KindMap
	if depth == 0 {
		last = codec.KindJSON
	}
	typ := codec.Type{Kind: last + 1 - codec.Kind(rapid.IntRange(1, int(last)).Draw(t, "kind"))}
	switch typ.Kind {
	case codec.KindDate:
		typ.Kind = rapid.SampledFrom([]codec.Kind{codec.KindDate, codec.KindTime, codec.KindInterval}).Draw(t, "time")
	case codec.KindDecimal:
		typ.Precision = rapid.IntRange(1, 38).Draw(t, "precision")
		typ.Scale = rapid.IntRange(0, typ.Precision).Draw(t, "scale")
	case codec.KindBytes:
		typ.Size = rapid.IntRange(1, 130).Draw(t, "size")
	case codec.KindList:
		typ.Fields = []codec.Field{{Type: drawType(t, depth-1)}}
	case codec.KindMap:
		typ.Fields = []codec.Field{{Type: drawType(t, depth-1)}, {Type: drawType(t, depth-1)}}
	case codec.KindStruct:
		for _, name := range []string{"a", `B "é"`, "key"}[:rapid.IntRange(1, 3).Draw(t, "fields")] {
			typ.Fields = append(typ.Fields, codec.Field{Name: name, Type: drawType(t, depth-1)})
		}
	}
	return typ
}

func drawNullable(t *rapid.T, typ codec.Type) []byte {
	if rapid.IntRange(0, 4).Draw(t, "null") == 4 {
		return nil
	}
	return drawCell(t, typ)
}

// timeRanges has, for each kind of time, the least finite count that DuckDB holds and the count that is infinity.
var timeRanges = map[codec.Kind][2]int64{
	codec.KindDate:        {-math.MaxInt32 + 1, math.MaxInt32},
	codec.KindTimestamp:   {-106_751_991 * 86_400e6, math.MaxInt64},
	codec.KindTimestampTZ: {-106_751_991 * 86_400e6, math.MaxInt64},
	codec.KindTimestampNS: {-106_751 * 86_400e9, math.MaxInt64},
}

// drawCell makes cells from their layout alone, with none of the conversions under test.
func drawCell(t *rapid.T, typ codec.Type) []byte {
	cell := []byte{}
	switch typ.Kind {
	case codec.KindBoolean:
		return []byte{rapid.ByteRange(0, 1).Draw(t, "bool")}
	case codec.KindFloat, codec.KindDouble:
		f := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1)})).
			Draw(t, "float")
		if typ.Kind == codec.KindFloat {
			return binary.LittleEndian.AppendUint32(cell, math.Float32bits(float32(f)))
		}
		return binary.LittleEndian.AppendUint64(cell, math.Float64bits(f))
	case codec.KindDecimal:
		v, _ := new(
			big.Int,
		).SetString(rapid.StringMatching(fmt.Sprintf(`-?[0-9]{1,%d}`, typ.Precision)).Draw(t, "digits"), 10)
		cell = v.Mod(v, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16))
		slices.Reverse(cell)
		return cell
	case codec.KindDate, codec.KindTimestamp, codec.KindTimestampTZ, codec.KindTimestampNS:
		least := timeRanges[typ.Kind][0]
		infinite := timeRanges[typ.Kind][1]
		count := rapid.OneOf(rapid.Int64Range(least, infinite), rapid.Just(-infinite)).Draw(t, "count")
		return binary.LittleEndian.AppendUint64(cell, uint64(count))[:typ.Width()]
	case codec.KindTime:
		return binary.LittleEndian.AppendUint64(cell, rapid.Uint64Range(0, 86_400e6).Draw(t, "time of day"))
	case codec.KindInterval:
		cell = binary.LittleEndian.AppendUint64(cell, rapid.Uint64().Draw(t, "months and days"))
		return binary.LittleEndian.AppendUint64(cell, uint64(rapid.Int64().Draw(t, "microseconds")))
	case codec.KindText:
		return append(cell, rapid.String().Draw(t, "text")...)
	case codec.KindBlob:
		return append(cell, rapid.SliceOf(rapid.Byte()).Draw(t, "blob")...)
	case codec.KindJSON:
		return []byte(rapid.SampledFrom([]string{`1e400`, `"a \" b"`, `{"a":[null]}`, `false`}).Draw(t, "json"))
	case codec.KindStruct:
		for _, f := range typ.Fields {
			cell = codec.AppendCell(cell, drawNullable(t, f.Type))
		}
	case codec.KindList, codec.KindMap:
		var keys [][]byte
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			if typ.Kind == codec.KindMap {
				key := drawCell(t, typ.Fields[0].Type)
				if slices.ContainsFunc(
					keys,
					func(other []byte) bool { return typ.Fields[0].Type.Compare(key, other) == 0 },
				) {
					continue
				}
				keys = append(keys, key)
				cell = codec.AppendCell(cell, key)
			}
			cell = codec.AppendCell(cell, drawNullable(t, typ.Fields[len(typ.Fields)-1].Type))
		}
	default:
		return rapid.SliceOfN(rapid.Byte(), typ.Width(), typ.Width()).Draw(t, "bits")
	}
	return cell
}

func drawBatch(t *rapid.T) *Batch {
	first := drawType(t, 3)
	second := drawType(t, 0)
	b := NewBuilder(
		must(schema.New(schema.Column{Name: "a", Type: first}, schema.Column{Name: "b", Type: second, NotNull: true})),
		roomy,
	)
	for range rapid.IntRange(1, 5).Draw(t, "rows") {
		if err := b.AppendCells(drawNullable(t, first), drawCell(t, second)); err != nil {
			t.Fatal(err)
		}
	}
	return b.Batch()
}

func TestEveryTypeSurvivesEveryPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := drawBatch(t)
		s := batch.Schema()
		literals := make([]codec.Row, batch.Len())
		for row := range literals {
			literals[row] = codec.Row{}
			for i, c := range s.Columns() {
				if cell := batch.Cell(row, i); cell != nil {
					literals[row][c.Name] = codec.Literal(c.Type.Format(cell))
				}
			}
		}
		for line := range strings.Lines(jsonLines(batch)) {
			if !json.Valid([]byte(line)) {
				t.Fatalf("not JSON: %s", line)
			}
		}
		record := batch.Arrow()
		for _, column := range record.Columns() {
			if err := array.ValidateFull(column); err != nil {
				t.Fatal(err)
			}
		}
		for path, rows := range map[string]Rows{
			"Literal":        Structs(literals),
			"JSON":           JSON([]byte(jsonLines(batch))),
			"Row":            Structs(must(Decode[codec.Row](batch))),
			"any fields":     Structs(must(Decode[struct{ A, B any }](batch))),
			"Arrow":          Arrow(record),
			"another schema": encode(t, must(schema.New(s.Column(1), s.Column(0))), batch),
		} {
			wantSameRows(t, path, encode(t, s, rows), batch)
		}
		from := rapid.IntRange(0, batch.Len()).Draw(t, "from")
		rest := batch.Slice(from, batch.Len())
		wantSameRows(t, "sliced Arrow", encode(t, s, Arrow(record.NewSlice(int64(from), record.NumRows()))), rest)
		wantSameRows(t, "Arrow of a slice", encode(t, s, Arrow(rest.Arrow())), rest)
		if got := must(schema.New(must(schema.ArrowColumns(s.Arrow()))...)); !got.Equal(s) {
			t.Fatalf("ArrowColumns gave %v", got.Columns())
		}
		if typ := s.Column(0).Type; !must(codec.ParseType(typ.String())).Equal(typ) {
			t.Fatalf("%s reads back as another type", typ)
		}
	})
}

func TestEveryTypeSurvivesParquet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := drawBatch(t)
		var options []pqarrow.WriterOption
		storeSchema := rapid.Bool().Draw(t, "store schema")
		if storeSchema {
			options = append(options, pqarrow.WithStoreSchema())
		}
		var file bytes.Buffer
		stored := must(Spell(batch, must(SpelledSchema(batch.Schema(), codec.KindInterval))))
		table := array.NewTableFromRecords(stored.Schema().Arrow(), []arrow.RecordBatch{stored.Arrow()})
		if err := pqarrow.WriteTable(
			table,
			&file,
			3,
			parquet.NewWriterProperties(),
			pqarrow.NewArrowWriterProperties(options...),
		); err != nil {
			t.Fatalf("%v: %v", batch.Schema().Columns(), err)
		}
		read, err := pqarrow.ReadTable(
			t.Context(),
			bytes.NewReader(file.Bytes()),
			nil,
			pqarrow.ArrowReadProperties{},
			memory.DefaultAllocator,
		)
		if err != nil {
			t.Fatalf("%v: %v", batch.Schema().Columns(), err)
		}
		b := NewBuilder(batch.Schema(), roomy)
		for records := array.NewTableReader(read, 2); records.Next(); {
			if err := Arrow(records.RecordBatch()).AppendTo(b); err != nil {
				t.Fatalf("%v: %v", batch.Schema().Columns(), err)
			}
		}
		wantSameRows(t, fmt.Sprint("Parquet with ", batch.Schema().Columns()), b.Batch(), batch)
	})
}
