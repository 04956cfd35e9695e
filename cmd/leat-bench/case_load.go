package main

import (
	"math"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
)

// inBothOrders runs a part of a case on a clustered log and on an interleaved one.
func (b *bench) inBothOrders(run func(*bench, sessionLog)) {
	b.part("clustered", func(b *bench) { run(b, sessionLog{b.rows, false}) })
	b.part("interleaved", func(b *bench) { run(b, sessionLog{b.rows, true}) })
}

// loading writes a whole log to a new store in each turn, so that none of its background work
// falls in another side's.
type loading struct {
	name     string
	identity bool
	ingest   bool
	unsealed bool
	bytes    float64 // that a row took
}

func (g *loading) side(b *bench, l sessionLog) side {
	definition := must(messages.DefinitionOf[row]("rows"))
	definition.Key = nil
	if !g.identity {
		definition.Identity = nil
	}
	schema := must(messages.NewSchema(definition.Columns...))
	var batches []messages.Rows
	for from := 0; from < min(l.rows, 250*batchRows); from += batchRows {
		rows := messages.Structs(l.slice(from, batchRows))
		if g.ingest {
			rows = messages.Arrow(must(messages.Encode(schema, leat.Limits{}, rows)).Arrow())
		}
		batches = append(batches, rows)
	}
	all := func(yield func(messages.Rows, error) bool) {
		for i := range l.rows / batchRows {
			if !yield(batches[i%len(batches)], nil) {
				return
			}
		}
	}
	return side{g.name, func() float64 {
		turn := &bench{ctx: b.ctx, options: b.options}
		defer turn.release()
		db := turn.open()
		must(db.Create(b.ctx, definition))
		if g.unsealed { // no option offers this, so it is set in the engine, while that is idle
			check(db.Seal(b.ctx))
			tuning := &actors.At(db.ActorSystem(), db.PID()).Tuning
			tuning.SealBytes, tuning.TailBytes = math.MaxInt64/4, math.MaxInt64/4
		}
		began := time.Now()
		if g.ingest {
			must(db.Ingest(b.ctx, "rows", all))
		} else {
			for rows, err := range all {
				must(db.Append(b.ctx, "rows", must(rows, err)))
			}
		}
		took := time.Since(began)
		stored := must(db.Describe(b.ctx, "rows"))
		expect("rows", int(stored.Last), l.rows)
		g.bytes = float64(stored.Bytes) / float64(l.rows)
		return float64(l.rows) / took.Seconds()
	}}
}

func sealing(b *bench) {
	b.inBothOrders(func(b *bench, l sessionLog) {
		ours := loading{name: "leat", identity: true}
		base := loading{name: "no-sealing", identity: true, unsealed: true}
		b.compare(rowsPerSecond, 3, ours.side(b, l), base.side(b, l))
	})
}

func identityCost(ingest bool) func(*bench) {
	return func(b *bench) {
		b.inBothOrders(func(b *bench, l sessionLog) {
			ours := loading{name: "leat", identity: true, ingest: ingest}
			base := loading{name: "no-identity", ingest: ingest}
			b.compare(rowsPerSecond, 3, ours.side(b, l), base.side(b, l))
			b.against(unit{"bytes a row", true}, "no-identity-disk", ours.bytes, base.bytes)
		})
	}
}
