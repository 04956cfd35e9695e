package main

import (
	"math/rand/v2"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
)

// identityReads compares the identity key with the natural columns, in Leat and in another reader of its files.
func identityReads(b *bench) {
	b.inBothOrders(func(b *bench, l sessionLog) {
		h := b.newHistory(l)
		db := h.leat().db
		b.part("lookup", h.lookups)
		counting := func(name, sql string, want int) side {
			return timing(name, func() {
				expect(name+"'s count", int(must(leat.Select[int64](b.ctx, db, sql))[0]), want)
			})
		}
		b.part("dedupe", func(b *bench) {
			b.compare(milliseconds, 3,
				counting("key", "SELECT count(*) FROM (SELECT DISTINCT _leat_id FROM rows)", h.rows),
				counting("natural", "SELECT count(*) FROM (SELECT DISTINCT session, line FROM rows)", h.rows))
		})
		must(must(leat.Declare[row](b.ctx, db, "tenth")).Ingest(b.ctx, func(yield func(row, error) bool) {
			for i := 0; i < h.rows; i += 10 {
				if !yield(h.row(i+rand.IntN(10)), nil) {
					return
				}
			}
		}))
		const joined = "SELECT count(*) FROM rows r JOIN tenth t ON "
		b.part("join", func(b *bench) {
			b.compare(milliseconds, 3, counting("key", joined+"r._leat_id = t._leat_id", h.rows/10),
				counting("natural", joined+"r.session = t.session AND r.line = t.line", h.rows/10))
		})
	})
}

func (h *history) lookups(b *bench) {
	definition := must(messages.DefinitionOf[row]("rows"))
	files := readParquet(must(h.leat().db.Files(b.ctx, "rows"))...)
	id := func(r row) identity.ID { return must(identity.Of(definition, r.Session, r.Line)) }
	key := h.duck().prepare(selectRows + files + " WHERE _leat_id = $1")
	both := h.duck().prepare(selectRows + files + whereNatural + " AND _leat_id = $3")
	b.compare(milliseconds, 3, h.get(b), h.getInSQL(b, "leat-sql"), h.duckLookup("duckdb-natural", files),
		h.finding("duckdb-key", 1, func(r row) int { return key(id(r)) }),
		h.finding("duckdb-both", 1, func(r row) int { return both(r.Session, r.Line, id(r)) }),
		h.duckLookup("duckdb-own-file", h.plain()))
}
