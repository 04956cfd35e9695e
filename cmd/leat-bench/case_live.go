package main

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"sync"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

type sale struct {
	ID     int64   `leat:"id"`
	Shop   int32   `leat:"shop"`
	Amount int64   `leat:"amount"`
	Weight float64 `leat:"weight"`
}

const shops = 1000

// sales is a store with a stream or a table of them.
type sales struct {
	*leat.DB
	b    *bench
	next int64
}

func (b *bench) sales(kind string, rows int) *sales {
	s := &sales{DB: b.open(), b: b}
	key := map[string]string{"TABLE": "PRIMARY KEY"}[kind]
	const create = "CREATE %s sales " +
		"(id BIGINT NOT NULL %s, shop INTEGER NOT NULL, amount BIGINT NOT NULL, weight DOUBLE NOT NULL)"
	must(s.Exec(b.ctx, fmt.Sprintf(create, kind, key)))
	for ; rows > 0; rows -= 10_000 {
		s.add(10_000)
	}
	check(s.Seal(b.ctx))
	return s
}

func (s *sales) add(n int) leat.Receipt {
	rows := make([]sale, n)
	for i := range rows {
		id := s.next + int64(i)
		rows[i] = sale{id, int32(id % shops), id * 7919 % 100_003, float64(id*104_729%1_000_003) / 7}
	}
	s.next += int64(n)
	return must(s.Append(s.b.ctx, "sales", messages.Structs(rows)))
}

func (s *sales) committing(name string) side {
	return rate(name, func() int { return int(s.add(1).Rows()) })
}

func liveIdle(b *bench) {
	quiet, watched := b.sales("TABLE", 0), b.sales("TABLE", 0)
	ctx, cancel := context.WithCancel(b.ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	for i := range b.rows / 1000 {
		caughtUp := make(chan error, 2)
		running.Go(func() {
			for step, err := range watched.Live(ctx, "STREAM SELECT id, amount FROM sales WHERE shop = ?", shops+i) {
				if err != nil || step.Marker == messages.CaughtUp {
					caughtUp <- err
				}
			}
		})
		check(<-caughtUp)
	}
	b.compare(rowsPerSecond, 11, watched.committing("leat"), quiet.committing("none"))
}

// liveGroupBy compares one commit, with its sync and its effect on a live query, with running the query again.
func liveGroupBy(b *bench) {
	s := b.sales("STREAM", b.rows)
	for _, q := range []struct{ name, aggregates string }{
		{"sums", "count(*), sum(amount)"},
		{"extremes", "count(*), min(amount), max(amount), avg(weight)"},
		{"expression", "count(*), sum(amount * shop)"},
	} {
		b.part(q.name, func(b *bench) {
			query := "SELECT shop, " + q.aggregates + " FROM sales GROUP BY shop"
			steps, stop := iter.Pull2(s.Live(b.ctx, "STREAM "+query))
			defer stop()
			rowsThrough := func(seq uint64) (rows int) {
				for {
					step, err, _ := steps()
					rows += must(step, err).Rows.Len()
					if step.Last == seq {
						return rows
					}
				}
			}
			expect("groups", rowsThrough(uint64(s.next)), shops)
			b.compare(milliseconds, 5, timing("leat", func() { expect("changes", rowsThrough(s.add(1).Last), 1) }),
				timing("query-again", func() { expect("groups", countRows(s.Query(b.ctx, query)), shops) }))
		})
	}
}

// appendWithView ends each round with a read of the view, which waits until that has caught up.
func appendWithView(b *bench) {
	plain, viewed := b.sales("STREAM", 0), b.sales("STREAM", 0)
	must(viewed.Exec(b.ctx, "CREATE MATERIALIZED VIEW totals AS "+
		"SELECT shop, count(*) AS n, sum(amount) AS amount FROM sales GROUP BY shop"))
	round := func(s *sales) int {
		for range 100 {
			s.add(batchRows)
		}
		return 100 * batchRows
	}
	b.compare(rowsPerSecond, 9, rate("leat", func() int {
		defer func() { expect("groups", countRows(viewed.Scan(b.ctx, "totals")), shops) }()
		return round(viewed)
	}), rate("no-view", func() int { return round(plain) }))
}

func secondaryIndex(b *bench) {
	db := b.open()
	must(db.Exec(b.ctx, "CREATE STREAM tickets (id BIGINT, indexed TEXT, plain TEXT); "+
		"CREATE INDEX by_code ON tickets (indexed)"))
	must(db.Exec(b.ctx, "INSERT INTO tickets SELECT i, hex(hash(i)) AS code, code FROM range(?) r(i)", b.rows))
	check(db.Seal(b.ctx))
	codes := must(leat.Select[string](b.ctx, db, "SELECT hex(hash(i * 7919 * 131 % ?)) FROM range(1000) r(i)", b.rows))
	by := func(name, column string) side {
		return timing(name, func() {
			code := codes[rand.IntN(len(codes))]
			expect("rows", countRows(db.Query(b.ctx, "SELECT id FROM tickets WHERE "+column+" = ?", code)), 1)
		})
	}
	b.compare(milliseconds, 5, by("leat", "indexed"), by("no-index", "plain"))
}
