package output

import (
	"bytes"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/leatdb/leat/messages"
)

func TestParquetHasNoBoundsThatLeaveNaNOut(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	all, err := messages.ParseType(
		`STRUCT(n INTEGER, f FLOAT, "d.d" DOUBLE, l DOUBLE[][], s STRUCT(f FLOAT, t TEXT), m MAP(DOUBLE, FLOAT))`)
	check(err)
	var columns []messages.Column
	for _, field := range all.Fields {
		columns = append(columns, messages.Column{Name: field.Name, Type: field.Type})
	}
	schema, err := messages.NewSchema(columns...)
	check(err)
	batch, err := messages.Encode(schema, messages.Limits{}, messages.JSON([]byte(`
		{"n":1, "f":1, "d.d":1, "l":[[1]], "s":{"f":1,"t":"a"}, "m":{"1":1}}
		{"n":2, "f":"NaN", "d.d":"NaN", "l":[["NaN"]], "s":{"f":"NaN","t":"b"}, "m":{"NaN":"NaN"}}`)))
	check(err)
	var written bytes.Buffer
	check(Rows(&written, Parquet, schema, func(yield func(*messages.Batch, error) bool) { yield(batch, nil) }))

	reader, err := file.NewParquetReader(bytes.NewReader(written.Bytes()))
	check(err)
	group := reader.MetaData().RowGroup(0)
	var bounded []string
	for i := range group.NumColumns() {
		chunk, err := group.ColumnChunk(i)
		check(err)
		stats, err := chunk.Statistics()
		check(err)
		if (stats != nil && stats.HasMinMax()) || chunk.GetColumnIndexLocation() != nil {
			bounded = append(bounded, chunk.PathInSchema().String())
		}
	}
	if want := []string{"n", "s.t"}; !slices.Equal(bounded, want) {
		t.Errorf("%q have bounds, want only %q", bounded, want)
	}
}
