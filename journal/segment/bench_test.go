package segment

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

const benchRows, benchStep = 1_000_000, 1000

var benchSchema = schemaOf("session TEXT NOT NULL", "line BIGINT NOT NULL", "amount DOUBLE", "note TEXT")

// sessions returns rows whose sessions take 100 adjacent rows each, or are 100,000 that interleave.
func sessions(rows int, clustered bool) *messages.Batch {
	random := rand.New(rand.NewPCG(1, 2))
	b := messages.NewBuilder(benchSchema, messages.Limits{Commit: 1 << 30})
	note := make([]byte, 16)
	for row := range rows {
		session, line := random.IntN(100_000), row
		if clustered {
			session, line = row/100, row%100
		}
		for i := range note {
			note[i] = 'a' + byte(random.IntN(26))
		}
		name := uuid.UUID(xxh3.HashString128(fmt.Sprint(session)).Bytes()).String()
		lineCell := le.AppendUint64(nil, uint64(line))
		amountCell := le.AppendUint64(nil, math.Float64bits(random.Float64()))
		if err := b.AppendCells([]byte(name), lineCell, amountCell, note); err != nil {
			panic(err)
		}
	}
	return b.Batch()
}

// commits cuts a batch into commits a millisecond apart.
func commits(layout *Layout, batch *messages.Batch) (all []Rows) {
	for from := 0; from < batch.Len(); from += benchStep {
		rows := rowsOf(layout, batch, from, min(from+benchStep, batch.Len()))
		rows.Commits = []Stamp{{Last: rows.First + benchStep - 1, Time: 1e15 + int64(from)}}
		all = append(all, rows)
	}
	return all
}

func seal(files disk.Files, layout *Layout, all []Rows) Info {
	w := NewWriter(files, "s", layout, Sizes{}, "events")
	for _, rows := range all {
		_ = w.Write(rows) // Finish repeats an error
	}
	return must(w.Finish())
}

// drain is files that cost nothing to write.
type drain struct{ disk.Files }

func (drain) Create(string) (disk.NewFile, error) { return drain{}, nil }
func (drain) Write(p []byte) (int, error)         { return len(p), nil }
func (drain) Commit() error                       { return nil }
func (drain) Abandon()                            {}

func perRow(b *testing.B) {
	b.ReportMetric(float64(b.N)*benchRows/1e6/b.Elapsed().Seconds(), "Mrows/s")
}

func BenchmarkSegment(b *testing.B) {
	for _, order := range []string{"clustered", "interleaved"} {
		b.Run(order, func(b *testing.B) {
			batch, layout := sessions(benchRows, order == "clustered"), fullLayout(benchSchema)
			files := disk.NewFolder(b.TempDir())
			defer files.Close()
			all := commits(layout, batch)
			benchWrites(b, files, layout, all)
			benchReads(b, files, layout, seal(files, layout, all))
		})
	}
}

func benchWrites(b *testing.B, files disk.Files, layout *Layout, all []Rows) {
	run := func(name string, files disk.Files, layout *Layout, all []Rows) {
		b.Run(name, func(b *testing.B) {
			var info Info
			for b.Loop() {
				info = seal(files, layout, all)
			}
			perRow(b)
			b.ReportMetric(float64(info.Bytes)/benchRows, "B/row")
		})
	}
	keyOnly := plainLayout(benchSchema)
	keyOnly.Stamped, keyOnly.Indexes = true, 1
	var keyed []Rows
	for _, rows := range all {
		rows.Hashes = rows.Hashes[1:]
		keyed = append(keyed, rows)
	}
	run("write", drain{}, layout, all)
	run("write-no-identity", drain{}, keyOnly, keyed)
	run("write-synced", files, layout, all)
	b.Run("write-pqarrow-unindexed", func(b *testing.B) {
		var file bytes.Buffer
		for b.Loop() {
			file.Reset()
			props := parquet.NewWriterProperties(
				parquet.WithCompression(compress.Codecs.Snappy),
				parquet.WithMaxRowGroupLength(defaultGroupRows),
				parquet.WithDictionaryPageSizeLimit(maxDictionaryBytes),
				parquet.WithDataPageSize(16<<10),
				parquet.WithPageIndexEnabled(true),
			)
			w := must(pqarrow.NewFileWriter(benchSchema.Arrow(), &file, props, pqarrow.DefaultWriterProps()))
			for _, rows := range all {
				must(0, w.WriteBuffered(rows.Batch.Arrow()))
			}
			must(0, w.Close())
		}
		perRow(b)
	})
}

func benchReads(b *testing.B, files disk.Files, layout *Layout, info Info) {
	r := Open(files, NewCache(64<<20), layout, info)
	pick := func(r *Reader) {
		if _, _, err := r.Pick([]int{rand.IntN(benchRows)}, 1<<20); err != nil {
			panic(err)
		}
	}
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			for row := 0; row < benchRows; {
				batch, _, err := r.Read(row, benchRows, 1<<20)
				row += must(batch, err).Len()
			}
		}
		perRow(b)
	})
	b.Run("find-miss", func(b *testing.B) {
		for b.Loop() {
			must(r.Find(0, []uint64{rand.Uint64()}, 0, benchRows, 1))
		}
	})
	b.Run("pick", func(b *testing.B) {
		for b.Loop() {
			pick(r)
		}
	})
	b.Run("pick-uncached", func(b *testing.B) {
		for b.Loop() {
			pick(Open(files, NewCache(0), layout, info))
		}
	})
}

func BenchmarkFiveRows(b *testing.B) {
	layout, cache := fullLayout(benchSchema), NewCache(1<<20)
	all := commits(layout, sessions(5, true))
	b.ReportAllocs()
	for b.Loop() {
		files := newMemory()
		if _, _, err := Open(files, cache, layout, seal(files, layout, all)).Read(0, 5, 1<<20); err != nil {
			b.Fatal(err)
		}
	}
}
