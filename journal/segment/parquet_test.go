package segment

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"pgregory.net/rapid"

	"github.com/leatdb/leat/messages"
)

func asParquet(layout *Layout, sizes Sizes, batch *messages.Batch) *file.Reader {
	files := newMemory()
	must(write(files, layout, sizes, batch, batch.Len()))
	return must(file.NewParquetReader(bytes.NewReader(files.files["s.parquet"])))
}

func asArrow(f *file.Reader) *pqarrow.FileReader {
	return must(pqarrow.NewFileReader(f, pqarrow.ArrowReadProperties{BatchSize: 1 << 12}, arrowmemory.DefaultAllocator))
}

func TestAnotherReaderSeesTheSameValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch := drawBatch(t)
		layout, own := fullLayout(batch.Schema()), batch.Schema().Len()
		records := must(asArrow(asParquet(layout, drawSizes(t), batch)).GetRecordReader(t.Context(), nil, nil))
		record := must(records.Read())
		all := must(messages.NewSchema(append(batch.Schema().Columns(), layout.systemColumns()...)...))
		got := must(messages.Encode(all, messages.Limits{}, messages.Arrow(record)))
		ids, _ := layout.Keys(batch)
		// Passing through Arrow quiets a FLOAT's signalling NaN, so the expected rows take the same way.
		batch = must(messages.Encode(batch.Schema(), messages.Limits{}, messages.Arrow(batch.Arrow())))
		for row := range batch.Len() {
			for column := range own {
				a, b := got.Cell(row, column), batch.Cell(row, column)
				if !bytes.Equal(a, b) || (a == nil) != (b == nil) {
					t.Fatalf("row %d of %s is %x, want %x", row, batch.Schema().Column(column).Type, a, b)
				}
			}
			seq := record.Column(own + 1).(*array.Int64).Value(row)
			stamp := Stamp{le.Uint64(got.Cell(row, own+2)), signed(got.Cell(row, own+3))}
			if !bytes.Equal(got.Cell(row, own), ids[row][:]) || seq != int64(firstSeq+row) || stamp != stampOf(row) {
				t.Fatalf("row %d has the system columns %v", row, got.Values(row)[own:])
			}
		}
	})
}

func TestTheFileDescribesItself(t *testing.T) {
	layout, batch := small()
	f := asParquet(layout, smallSizes, batch)
	for i, want := range layout.FieldIDs {
		if got := f.MetaData().Schema.Root().Field(i).FieldID(); got != want {
			t.Errorf("column %d has the field id %d, want %d", i, got, want)
		}
	}
	if got := *f.MetaData().KeyValueMetadata().FindValue("leat.relation"); got != "events" {
		t.Errorf("the relation is %q", got)
	}
	if got := *f.MetaData().KeyValueMetadata().FindValue("leat.identity"); got != `["key"]` {
		t.Errorf("the identity is %q", got)
	}
	index := must(f.GetPageIndexReader().RowGroup(0))
	if pages := must(index.GetOffsetIndex(1)).GetPageLocations(); len(pages) != 2 || pages[1].FirstRowIndex != 3 {
		t.Errorf("the pages are %v", pages)
	}
	if got := must(index.GetColumnIndex(1)).GetMinValues(); string(got[1]) != strings.Repeat("ab", 33) {
		t.Errorf("the pages begin at %q", got)
	}
}

func TestStatisticsAreRightOrAbsent(t *testing.T) {
	minusZero := math.Copysign(0, -1)
	for _, c := range []struct {
		column       string
		values, want []any
	}{
		{"a UBIGINT", []any{uint64(math.MaxUint64), 1, nil}, []any{1, uint64(math.MaxUint64)}},
		{"a DOUBLE", []any{-2.0, -1.0, math.Inf(1)}, []any{-2.0, math.Inf(1)}},
		{"a DOUBLE", []any{0.0}, []any{minusZero, 0.0}},
		{"a FLOAT", []any{minusZero}, []any{minusZero, 0.0}},
		{"a DOUBLE", []any{1.0, math.NaN(), 2.0}, nil},
		{"a TIME", []any{"24:00", "9:00"}, []any{"9:00", "24:00"}},
		{"a INTERVAL", []any{"9 days", "10 days"}, nil},
		{"a HUGEINT", []any{9, 10}, nil},
		{"a TEXT", []any{"é", "", "z"}, []any{"", "é"}},
		{"a TEXT", []any{"a", strings.Repeat("z", 200)}, nil},
	} {
		schema := schemaOf(c.column)
		batch := batchOf(schema, len(c.values), func(row int) []any { return c.values[row : row+1] })
		stats := must(asParquet(plainLayout(schema), Sizes{PageRows: 2}, batch).MetaData().RowGroup(0).ColumnChunk(0))
		var got, want [][]byte
		if s := must(stats.Statistics()); s.HasMinMax() {
			got = [][]byte{s.EncodeMin(), s.EncodeMax()}
		}
		for _, v := range c.want {
			want = append(want, must(schema.Column(0).Type.Cell(v)))
		}
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%s of %v has the bounds %x, want %x", c.column, c.values, got, want)
		}
	}
}

func TestDictionaryPagesEndWithDuckDBsVectors(t *testing.T) {
	schema := schemaOf("kind TEXT", "wide TEXT")
	batch := batchOf(schema, 5000, func(row int) []any {
		return []any{[]any{"a", "b", nil}[row%3], strings.Repeat("x", 300+row%2)}
	})
	layout := fullLayout(schema)
	var firsts []int64
	index := must(asParquet(layout, Sizes{}, batch).GetPageIndexReader().RowGroup(0))
	for _, p := range must(index.GetOffsetIndex(0)).GetPageLocations() {
		firsts = append(firsts, p.FirstRowIndex)
	}
	if !slices.Equal(firsts, []int64{0, 2048, 4096}) {
		t.Errorf("the pages begin at the rows %v", firsts)
	}
	wantRows(t, open(newMemory(), layout, Sizes{}, batch), batch)
}
