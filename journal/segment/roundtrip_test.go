package segment

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

var flatTypes = strings.Fields(`BOOLEAN INTEGER BIGINT UBIGINT FLOAT DOUBLE
	DECIMAL(4,1) DECIMAL(9,2) DECIMAL(10,0) DECIMAL(18,18) DECIMAL(19,3) DECIMAL(38,10)
	TEXT BLOB BYTES(1) BYTES(4) BYTES(8) BYTES(130) UUID DATE TIMESTAMP TIMESTAMPTZ TIMESTAMP_NS JSON
	HUGEINT TIME INTERVAL`)

func drawType(t *rapid.T, depth int) string {
	switch rapid.IntRange(0, 5).Draw(t, "nesting") * min(depth, 1) {
	case 1:
		return drawType(t, depth-1) + "[]"
	case 2:
		return fmt.Sprintf("MAP(%s, %s)", drawType(t, depth-1), drawType(t, depth-1))
	case 3:
		return fmt.Sprintf(`STRUCT("a.b" %s, "é""" %s)`, drawType(t, depth-1), drawType(t, depth-1))
	}
	return rapid.SampledFrom(flatTypes).Draw(t, "type")
}

func frame(dst, cell []byte) []byte {
	if cell == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(cell))+1), cell...)
}

func drawCell(t *rapid.T, typ messages.Type, notNull bool) []byte {
	if !notNull && rapid.IntRange(0, 3).Draw(t, "null") == 3 {
		return nil
	}
	cell := []byte{}
	switch typ.Kind {
	case messages.KindBoolean:
		return []byte{rapid.ByteRange(0, 1).Draw(t, "bool")}
	case messages.KindFloat:
		edges := rapid.SampledFrom([]uint32{0, 1 << 31, 0x7f800001, 0xffc12345, 0xff800000, 0xbf800000})
		return le.AppendUint32(nil, rapid.OneOf(rapid.Uint32(), edges).Draw(t, "float"))
	case messages.KindDouble:
		edges := rapid.SampledFrom([]uint64{0, 1 << 63, 0x7ff0<<48 | 1, 0xfff8<<48 | 77, 0xfff0 << 48, 0xbff0 << 48})
		return le.AppendUint64(nil, rapid.OneOf(rapid.Uint64(), edges).Draw(t, "double"))
	case messages.KindDecimal:
		digits := rapid.StringMatching(fmt.Sprintf(`-?([0-9]{1,%d}|9{%[1]d})`, typ.Precision))
		v, _ := new(big.Int).SetString(digits.Draw(t, "digits"), 10)
		cell = v.Mod(v, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16))
		slices.Reverse(cell)
	case messages.KindDate, messages.KindTimestamp, messages.KindTimestampTZ, messages.KindTimestampNS:
		most := int64(math.MaxInt64) >> (64 - 8*typ.Width())
		times := rapid.OneOf(rapid.Int64Range(-most/2, most), rapid.Just(-most))
		return le.AppendUint64(nil, uint64(times.Draw(t, "time")))[:typ.Width()]
	case messages.KindTime:
		return le.AppendUint64(nil, rapid.Uint64Range(0, 86_400e6).Draw(t, "time of day"))
	case messages.KindHugeInt, messages.KindInterval:
		edges := rapid.SampledFrom([]uint64{0, 1 << 63, 1<<63 - 1, 1<<63 | 1<<31, 1<<64 - 1})
		halves := rapid.OneOf(rapid.Uint64(), edges)
		return le.AppendUint64(le.AppendUint64(nil, halves.Draw(t, "low")), halves.Draw(t, "high"))
	case messages.KindText:
		edges := rapid.SampledFrom([]string{"", "\x00", "a\x00b", strings.Repeat("é", 100)})
		return append(cell, rapid.OneOf(rapid.String(), edges).Draw(t, "text")...)
	case messages.KindBlob:
		return append(cell, rapid.SliceOf(rapid.Byte()).Draw(t, "blob")...)
	case messages.KindJSON:
		return []byte(rapid.SampledFrom([]string{`1e400`, `"a \" b"`, `{"a":[null]}`}).Draw(t, "json"))
	case messages.KindStruct:
		for _, f := range typ.Fields {
			cell = frame(cell, drawCell(t, f.Type, false))
		}
	case messages.KindList, messages.KindMap:
		var keys [][]byte
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			if key := typ.Fields[0].Type; typ.Kind == messages.KindMap {
				k := drawCell(t, key, true)
				if slices.ContainsFunc(keys, func(other []byte) bool { return key.Compare(k, other) == 0 }) {
					continue
				}
				keys, cell = append(keys, k), frame(cell, k)
			}
			cell = frame(cell, drawCell(t, typ.Fields[len(typ.Fields)-1].Type, false))
		}
	default:
		return rapid.SliceOfN(rapid.Byte(), typ.Width(), typ.Width()).Draw(t, "bytes")
	}
	return cell
}

// drawBatch repeats rows, in runs and apart, so that every encoding is used.
func drawBatch(t *rapid.T) *messages.Batch {
	var columns []string
	for _, name := range []string{"a", "a.list", `"q"`, "_leat_op"}[:rapid.IntRange(1, 4).Draw(t, "columns")] {
		constraints := rapid.SampledFrom([]string{"", " NOT NULL"})
		columns = append(columns, name+" "+drawType(t, 3)+constraints.Draw(t, "constraint"))
	}
	schema := schemaOf(columns...)
	distinct := rapid.IntRange(1, 20).Draw(t, "distinct")
	var data []byte
	for range distinct {
		for _, c := range schema.Columns() {
			data = frame(data, drawCell(t, c.Type, c.NotNull))
		}
	}
	positions := count(0, distinct)
	for _, row := range rapid.SliceOfN(rapid.IntRange(0, distinct-1), 0, 60).Draw(t, "repeats") {
		times := rapid.SampledFrom([]int{1, 1, 1, 9, 40}).Draw(t, "run")
		positions = append(positions, slices.Repeat([]int{row}, times)...)
	}
	return rows.Pick(must(messages.NewBatch(schema, data)), positions)
}

func drawSizes(t *rapid.T) Sizes {
	return Sizes{
		PageRows:  rapid.SampledFrom([]int{0, 1, 3, 10, 130}).Draw(t, "page"),
		GroupRows: rapid.SampledFrom([]int{0, 7, 50}).Draw(t, "group"),
	}
}

func TestEveryTypeComesBackBitForBit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch, files := drawBatch(t), newMemory()
		layout := fullLayout(batch.Schema())
		if rapid.Bool().Draw(t, "plain") {
			layout = plainLayout(batch.Schema())
		}
		info := must(write(files, layout, drawSizes(t), batch, rapid.IntRange(1, batch.Len()).Draw(t, "step")))
		r := Open(files, NewCache(rapid.Int64Range(0, 4000).Draw(t, "cache")), layout, info)
		wantRows(t, r, batch)
		subsets := rapid.SliceOfNDistinct(rapid.IntRange(0, batch.Len()-1), 1, -1, rapid.ID)
		some := slices.Sorted(slices.Values(subsets.Draw(t, "rows")))
		if err := fetch(t, r, batch, some, rapid.IntRange(0, 500).Draw(t, "bytes")); err != nil {
			t.Fatal(err)
		}
		if got, err := r.Stamp(some[0]); layout.Stamped && (err != nil || got != stampOf(some[0])) {
			t.Fatalf("row %d has the commit %v, %v", some[0], got, err)
		}
		size := len(files.files["s.parquet"]) + len(files.files["s.index"])
		if info.Rows != batch.Len() || info.Bytes != int64(size) || info.Raw != int64(len(batch.Bytes())) {
			t.Fatalf("%+v for %d rows of %d bytes, in files of %d", info, batch.Len(), len(batch.Bytes()), size)
		}
		for i, bounds := range info.Bounds {
			wantBounds(t, batch, i, bounds)
		}
		side := files.files["s.index"]
		delete(files.files, "s.index")
		if err := r.Rebuild(t.Context()); err != nil || !bytes.Equal(side, files.files["s.index"]) {
			t.Fatalf("the rebuilt side file differs: %v", err)
		}
	})
}

func TestReadGivesWhatPickGivesForAdjacentRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := drawBatch(t)
		r := open(newMemory(), fullLayout(batch.Schema()), drawSizes(t), batch)
		from := rapid.IntRange(0, batch.Len()-1).Draw(t, "from")
		to, limit := rapid.IntRange(from+1, batch.Len()).Draw(t, "to"), rapid.IntRange(0, 5000).Draw(t, "bytes")
		read, readStamps, readErr := r.Read(from, to, limit)
		picked, pickedStamps, pickErr := r.Pick(count(from, to), limit)
		if readErr != nil || pickErr != nil {
			t.Fatalf("reading gave %v, and picking %v", readErr, pickErr)
		}
		if !bytes.Equal(read.Bytes(), picked.Bytes()) || !slices.Equal(readStamps, pickedStamps) {
			t.Fatalf("read %x in %v; picked %x in %v", read.Bytes(), readStamps, picked.Bytes(), pickedStamps)
		}
	})
}

func wantBounds(t tester, batch *messages.Batch, column int, got Bounds) {
	typ := batch.Schema().Column(column).Type
	var cells [][]byte
	for row := range batch.Len() {
		if cell := batch.Cell(row, column); cell != nil {
			cells = append(cells, cell)
		}
	}
	if got.Nulls != batch.Len()-len(cells) {
		t.Fatalf("%d NULLs, want %d", got.Nulls, batch.Len()-len(cells))
	}
	long := slices.ContainsFunc(cells, func(cell []byte) bool { return len(cell) > maxBoundBytes })
	mayBeUnknown := long || len(cells) == 0 || typ.Fields != nil || typ.Kind == messages.KindJSON
	if got.Min == nil && got.Max == nil && mayBeUnknown {
		return
	}
	least, most := slices.MinFunc(cells, typ.Compare), slices.MaxFunc(cells, typ.Compare)
	if got.Min == nil || got.Max == nil || typ.Compare(got.Min, least) != 0 || typ.Compare(got.Max, most) != 0 {
		t.Fatalf("%s is bounded by %x and %x, want %x and %x", typ, got.Min, got.Max, least, most)
	}
}

func TestLargeValuesTakeAPageEach(t *testing.T) {
	schema := schemaOf("n BIGINT", "text TEXT", "list BLOB[]")
	batch := batchOf(schema, 6, func(row int) []any {
		return []any{row, strings.Repeat("x", row%2<<24), [][]byte{nil, make([]byte, row<<17)}}
	})
	r := open(newMemory(), fullLayout(schema), Sizes{}, batch)
	wantRows(t, r, batch)
	if got, _, err := r.Read(1, 6, math.MaxInt); err != nil || got.Len() != 1 {
		t.Fatalf("read %d rows with a value of 16 MiB, %v", got.Len(), err)
	}
}

func TestTheWidestAndDeepestSchema(t *testing.T) {
	columns := []string{"deep INTEGER" + strings.Repeat("[]", messages.MaxNesting)}
	for i := 1; i < messages.MaxColumns; i++ {
		columns = append(columns, fmt.Sprintf("c%d BIGINT", i))
	}
	schema := schemaOf(columns...)
	batch := batchOf(schema, 40, func(row int) []any {
		values := []any{row}
		if row < messages.MaxNesting {
			values[0] = nil
		}
		for range min(row, messages.MaxNesting) {
			values[0] = []any{values[0], nil}
		}
		for i := 1; i < messages.MaxColumns; i++ {
			values = append(values, row%i)
		}
		return values
	})
	wantRows(t, open(newMemory(), fullLayout(schema), Sizes{}, batch), batch)
}
