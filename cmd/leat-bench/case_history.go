package main

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"

	"github.com/leatdb/leat"
)

// history is one log in each side, loaded when a case first needs it.
type history struct {
	sessionLog
	sealed    int // how many of Leat's rows are sealed; the rest are about a full tail
	leat      func() *leatLog
	sqlite    func() *sqlite
	jetStream func() *jetStream
	duck      func() *bareDuck
	plain     func() string // SQL for the rows in one Parquet file that DuckDB wrote
}

// loaded returns the history that cases share. It is interleaved, so no side is helped by the order of its rows.
func (b *bench) loaded() *history {
	b = b.shared
	if b.history == nil {
		b.history = b.newHistory(sessionLog{b.rows, true})
	}
	return b.history
}

func (b *bench) newHistory(l sessionLog) *history {
	h := &history{sessionLog: l, sealed: b.rows - b.rows/20/batchRows*batchRows, duck: sync.OnceValue(b.duck)}
	h.leat = sync.OnceValue(func() *leatLog {
		l, written := b.leat(b.open(), 1), 0
		h.each(func(rows []row) {
			l.append(0, rows)
			if written+len(rows) == h.sealed {
				check(l.db.Seal(b.ctx))
			}
			written += len(rows)
		})
		return l
	})
	h.sqlite = sync.OnceValue(func() *sqlite {
		s := b.sqlite()
		for from := 0; from < h.rows; from += 10_000 {
			s.append(0, h.slice(from, 10_000))
		}
		must(s.index().Exec("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA mmap_size = 2000000000; ANALYZE"))
		return s
	})
	h.jetStream = sync.OnceValue(func() *jetStream {
		j := b.jetStream(jetStreamOptions{unsynced: true}) // which makes no difference to reading
		j.label = "jetstream"
		h.each(j.load)
		return j
	})
	h.plain = sync.OnceValue(func() string {
		// A second stream puts the tail's rows in a file, for DuckDB to copy.
		db, path := h.leat().db, filepath.Join(b.tempDir(), "plain.parquet")
		tail := must(leat.Declare[row](b.ctx, db, "tail"))
		must(tail.Append(b.ctx, h.slice(h.sealed, h.rows-h.sealed)))
		check(db.Seal(b.ctx, "tail"))
		files := append(must(db.Files(b.ctx, "rows")), must(db.Files(b.ctx, "tail"))...)
		h.duck().prepare("COPY (" + selectRows + readParquet(files...) + ") TO " + sqlString(path))()
		check(db.Drop(b.ctx, "tail"))
		return readParquet(path)
	})
	return h
}

const (
	selectRows   = "SELECT session, line, value, body FROM "
	whereNatural = " WHERE session = $1 AND line = $2"
)

// peer leaves a side out of a profile, so that its data need not be loaded.
func (b *bench) peer(prepare func() side) side {
	if b.profile != "" {
		return side{}
	}
	return prepare()
}

// await waits for a channel to be closed.
func (b *bench) await(done <-chan struct{}) {
	select {
	case <-done:
	case <-b.ctx.Done():
		check(b.ctx.Err())
	}
}

func (b *bench) replaying(f feed, rows int) side {
	return rate(f.name(), func() int {
		b.replayOnce(f, rows)
		return rows
	})
}

func (b *bench) replayOnce(f feed, rows int) {
	n, lines, done := 0, 0, make(chan struct{})
	stop := f.follow(true, func(r *row) {
		n++
		lines += int(r.Line)
		if n == rows {
			close(done)
		}
	})
	defer stop()
	b.await(done)
	expect("the sum of the lines", lines, rows*(sessionLines-1)/2)
}

func replay(b *bench) {
	h := b.loaded()
	ours := b.replaying(h.leat(), h.rows)
	jetStream := b.peer(func() side { return b.replaying(h.jetStream(), h.rows) })
	b.compare(rowsPerSecond, 3, ours, jetStream, b.peer(func() side {
		all := h.sqlite().prepare(selectRows + "rows ORDER BY seq")
		return rate("sqlite", func() int {
			expect("rows", readRows(all), h.rows)
			return h.rows
		})
	}))
}

// finding is a side that looks for a random row in each call, and must find want rows.
func (h *history) finding(name string, want int, find func(row) int) side {
	return timing(name, func() { expect(name+"'s rows", find(h.row(rand.IntN(h.sealed))), want) })
}

func replayKey(b *bench) {
	h := b.loaded()
	stream := h.leat().streams[0]
	ours := h.finding("leat", sessionLines, func(r row) (n int) {
		for commit, err := range stream.Subscribe(b.ctx, leat.FromStart(), leat.Key(r.Session)) {
			n += len(must(commit, err).Changes)
			if commit.Marker == leat.CaughtUp {
				break
			}
		}
		return n
	})
	b.compare(milliseconds, 7, ours, b.peer(func() side {
		indexed := h.sqlite().prepare(selectRows + "rows WHERE session = ? ORDER BY seq")
		return h.finding("sqlite", sessionLines, func(r row) int { return readRows(indexed, r.Session) })
	}), b.peer(func() side {
		filter := h.duck().prepare(selectRows + h.plain() + " WHERE session = $1")
		return h.finding("duckdb", sessionLines, func(r row) int { return filter(r.Session) })
	}))
}

func (h *history) duckLookup(name, table string) side {
	query := h.duck().prepare(selectRows + table + whereNatural)
	return h.finding(name, 1, func(r row) int { return query(r.Session, r.Line) })
}

func (h *history) get(b *bench) side {
	stream := h.leat().streams[0]
	return h.finding("leat", 1, func(r row) int { return len(must(stream.Get(b.ctx, r.Session, r.Line))) })
}

func lookup(b *bench) {
	h := b.loaded()
	ours := h.get(b)
	duckDB := b.peer(func() side { return h.duckLookup("duckdb", h.plain()) })
	b.compare(milliseconds, 7, ours, duckDB, b.peer(func() side {
		indexed := h.sqlite().prepare(selectRows + "rows" + whereNatural)
		return h.finding("sqlite", 1, func(r row) int { return readRows(indexed, r.Session, r.Line) })
	}))
}

func (h *history) getInSQL(b *bench, name string) side {
	db := h.leat().db
	return h.finding(name, 1, func(r row) int {
		return len(must(leat.Select[row](b.ctx, db, selectRows+"rows"+whereNatural, r.Session, r.Line)))
	})
}

func lookupInSQL(b *bench) {
	h := b.loaded()
	b.compare(milliseconds, 7, h.getInSQL(b, "leat"), b.peer(func() side { return h.duckLookup("duckdb", h.plain()) }))
}

// countRows reads a result to its end.
func countRows(rows *leat.Rows, err error) (n int) {
	for batch, err := range must(rows, err).Batches() {
		n += must(batch, err).Len()
	}
	return n
}

func groupBy(column string, groups func(rows int) int) func(*bench) {
	return func(b *bench) {
		h := b.loaded()
		db := h.leat().db
		over := func(table string) string {
			return fmt.Sprintf("SELECT %s, count(*), avg(value) FROM %s GROUP BY 1", column, table)
		}
		grouping := func(name string, query func() int) side {
			return timing(name, func() { expect(name+"'s groups", query(), groups(h.rows)) })
		}
		ours := grouping("leat", func() int { return countRows(db.Query(b.ctx, over("rows"))) })
		b.compare(milliseconds, 5, ours, b.peer(func() side {
			query := h.duck().prepare(over(h.plain()))
			return grouping("duckdb", func() int { return query() })
		}), b.peer(func() side {
			query := h.sqlite().prepare("SELECT count(*) FROM (" + over("rows") + ")")
			return grouping("sqlite", func() (n int) {
				check(query.QueryRow().Scan(&n))
				return n
			})
		}))
	}
}
