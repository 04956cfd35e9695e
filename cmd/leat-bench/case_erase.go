package main

import (
	"time"

	"github.com/leatdb/leat"
)

// eraseKey erases one session in each turn, from a history of its own. A clustered session is in one segment, and
// an interleaved one is in all of them.
func eraseKey(b *bench) {
	const commitsPerSecond = 1000
	b.inBothOrders(func(b *bench, l sessionLog) {
		h := b.newHistory(l)
		ours, turn := h.leat(), 0
		var took []float64
		var lasted time.Duration
		erasing := side{"leat", func() float64 {
			turn++
			// It is from the end of the sessions, since the writers repeat the first ones.
			session := sessionLog{}.row(l.rows - turn*sessionLines).Session
			return b.p99(ours, commitsPerSecond, func() {
				began := time.Now()
				erased := must(ours.db.Erase(b.ctx, "rows", leat.Key(session)))
				lasted = time.Since(began)
				took = append(took, 1000*lasted.Seconds())
				if erased < sessionLines { // in a small history the writers add to it
					expect("erased rows", int(erased), sessionLines)
				}
			})
		}}
		quiet := side{"no-erasure", func() float64 {
			return b.p99(ours, commitsPerSecond, func() { time.Sleep(lasted) })
		}}
		b.compare(unit{"ms at p99", true}, 3, erasing, quiet)
		b.note("an erasure takes %v ms", spreadOf(took))
	})
}
