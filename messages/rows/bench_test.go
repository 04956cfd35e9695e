package rows

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/schema"
)

type benchmarkRow struct {
	ID    string
	Line  int64
	Value float64
	Body  string
}

func benchmarkRows(n int) (*schema.Schema, []benchmarkRow) {
	rows := make([]benchmarkRow, n)
	for i := range rows {
		rows[i] = benchmarkRow{uuid.NewString(), int64(i), rand.Float64(), fmt.Sprintf("%016x", rand.Uint64())}
	}
	return must(schema.New(must(schema.DefinitionOf[benchmarkRow]("rows")).Columns...)), rows
}

func BenchmarkConvert(b *testing.B) {
	for _, n := range []int{1, 1000} {
		s, rows := benchmarkRows(n)
		batch := encode(b, s, Structs(rows))
		from := func(rows Rows) func() { return func() { must(Encode(s, roomy, rows)) } }
		var text []byte
		for _, c := range []struct {
			name string
			run  func()
		}{
			{"FromStructs", from(Structs(rows))},
			{"FromRows", from(Structs(must(Decode[codec.Row](batch))))},
			{"FromJSON", from(JSON([]byte(jsonLines(batch))))},
			{"FromArrow", from(Arrow(batch.Arrow()))},
			{"FromBytes", func() { must(NewBatch(s, batch.Bytes())) }},
			{"ToStructs", func() { must(Decode[benchmarkRow](batch)) }},
			{"ToArrow", func() { batch.Arrow() }},
			{"ToJSON", func() {
				for i := range n {
					text = batch.AppendJSON(text[:0], i)
				}
			}},
		} {
			b.Run(fmt.Sprintf("%s/%d", c.name, n), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					c.run()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/row")
			})
		}
	}
}
