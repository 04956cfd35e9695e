//go:build cgo

package readers_test

import (
	"errors"
	"testing"

	"github.com/leatdb/leat"
)

func TestARecomputedLiveQueryChecksWhatItsFunctionsCost(t *testing.T) {
	db := open(t, "CREATE STREAM s (n BIGINT); INSERT INTO s VALUES (1 << 25)",
		leat.WithLimits(leat.Limits{SQLMemory: 64 << 20}))
	const query = "SELECT length(repeat('a', n)) AS size FROM s ORDER BY n LIMIT 1"
	refused(t, db, query, leat.ErrTooLarge, "repeat()")
	for step, err := range db.Live(t.Context(), "STREAM "+query) {
		if errors.Is(err, leat.ErrTooLarge) {
			return
		}
		if err != nil || step.Marker == leat.CaughtUp {
			t.Fatalf("got %q, %v, want too_large", step.Marker, err)
		}
	}
	t.Error("the live query ended with no error")
}
