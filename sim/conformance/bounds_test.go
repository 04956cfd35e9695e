package conformance_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestWritesFailWithTheCauseWhileSealingFails(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		inTheWay := filepath.Join(r.Dir, "segments")
		r.OK(os.WriteFile(inTheWay, nil, 0o600))
		const rowBytes, bound = 8 << 20, 192 << 20
		rows := []rig.Event{{Account: "a", N: 1, Note: new(strings.Repeat("x", rowBytes))}}
		written := 0
		early := rig.EventsOf("b", 1, 1)
		r.Write(early, leat.Producer("p", 1))
		for range 2 * bound / rowBytes {
			if err := r.TryWrite(rows); err == nil {
				written++
			} else {
				r.Refused(err, leat.ErrUnavailable, "cannot be sealed", "not a directory")
			}
			time.Sleep(time.Second) // on the bubble's clock, so that the sealer tries again in between
		}
		rig.Same(r, "the writes that were taken", written, bound/rowBytes)
		rig.Same(r, "whether a repeat is known", r.Write(early, leat.Producer("p", 1)).Duplicate, true)

		r.OK(os.Remove(inTheWay))
		time.Sleep(time.Minute)
		rig.Same(r, "the number of the write after the cause is gone", r.Write(rows).First, uint64(written+2))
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
	r := rig.New(t, t.TempDir())
	table := rig.Need(leat.DeclareTable[counter](r.Ctx, r.DB, "counters"))(r)
	const rows, rowBytes = 100_000, 1000
	body := strings.Repeat("x", rowBytes)
	before := heapInUse()
	var held int64
	source := func(yield func(counter, error) bool) {
		for n := range int64(rows) {
			if !yield(counter{n % 10, n, body}, nil) {
				break
			}
		}
		held = heapInUse() - before
	}
	rig.Same(r, "the changes", rig.Need(table.Ingest(r.Ctx, source, leat.As(messages.UpsertRows)))(r).Rows(), rows)
	if held > rows*rowBytes/3 {
		t.Errorf("an ingest of %d bytes holds %d", rows*rowBytes, held)
	}
	last, _, err := table.Get(r.Ctx, 9)
	r.OK(err)
	rig.Same(r, "the last row's number", last.N, rows-1)
	r.OK(r.Close())
	rig.Same(r, "the unfinished files", rig.Need(filepath.Glob(filepath.Join(r.Dir, "segments", "*.new")))(r), nil)
}
