//go:build cgo

package readers_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/leatdb/leat"
)

func TestNoSpillFileOutlastsAnErasure(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := openIn(t, dir, "CREATE STREAM s (n BIGINT); INSERT INTO s VALUES (1), (2)",
		leat.WithLimits(leat.Limits{SQLMemory: 32 << 20}))
	spill := func() *leat.Rows { // nobody reads its result, so it holds its files
		rows, err := db.Query(t.Context(), "SELECT n, md5(i::TEXT) AS h FROM s, range(800000) r(i) ORDER BY h")
		if err != nil || spilledBytes(dir) == 0 {
			t.Fatalf("nothing was spilled: %v", err)
		}
		return rows
	}
	const erase = "ERASE FROM s WHERE n = 1"
	earlier := spill()
	defer earlier.Close()
	exec(t, db, erase)
	if left := spilledBytes(dir); left > 0 {
		t.Errorf("an earlier query has left %d bytes", left)
	}

	later := spill()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := db.Exec(ctx, erase); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with a spill file in use, got %v, want it to wait", err)
	}
	later.Close()
	exec(t, db, erase)
	if left := spilledBytes(dir); left > 0 {
		t.Errorf("a later query has left %d bytes", left)
	}
}
