package leat_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func TestWritesFailWithTheCauseWhileSealingFails(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		inTheWay := filepath.Join(r.dir, "segments")
		r.ok(os.WriteFile(inTheWay, nil, 0o600))
		const rowBytes, bound = 8 << 20, 192 << 20
		rows := []event{{"a", 1, new(strings.Repeat("x", rowBytes))}}
		written := 0
		for range 2 * bound / rowBytes {
			if err := r.tryWrite(rows); err == nil {
				written++
			} else {
				r.refused(err, leat.ErrUnavailable, "cannot be sealed", "not a directory")
			}
			time.Sleep(time.Second) // on the bubble's clock, so that the sealer tries again in between
		}
		same(r, "the writes that were taken", written, bound/rowBytes)

		r.ok(os.Remove(inTheWay))
		time.Sleep(time.Minute)
		same(r, "the number of the write after the cause is gone", r.write(rows).First, uint64(written+1))
	})
}

func heapInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// It measures the heap, and so does not run in parallel with other tests.
func TestAnIngestIntoATableDoesNotHoldItsRows(t *testing.T) {
	type counter struct {
		ID   int64 `leat:"id,primary"`
		N    int64
		Body string
	}
	r := newRig(t, t.TempDir())
	table := need(leat.DeclareTable[counter](r.ctx, r.db, "counters"))(r)
	const rows, rowBytes = 100_000, 1000
	body, before, held := strings.Repeat("x", rowBytes), heapInUse(), int64(0)
	source := func(yield func(counter, error) bool) {
		for n := int64(0); n < rows && yield(counter{n % 10, n, body}, nil); {
			n++
		}
		held = heapInUse() - before
	}
	same(r, "the changes", need(table.Ingest(r.ctx, source, leat.As(messages.UpsertRows)))(r).Rows(), rows)
	if held > rows*rowBytes/3 {
		t.Errorf("an ingest of %d bytes holds %d", rows*rowBytes, held)
	}
	last, _, err := table.Get(r.ctx, 9)
	r.ok(err)
	same(r, "the last row's number", last.N, rows-1)
	r.ok(r.close())
	same(r, "the unfinished files", need(filepath.Glob(filepath.Join(r.dir, "segments", "*.new")))(r), nil)
}
