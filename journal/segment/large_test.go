package segment

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// overflowing returns a writer with more entries than it keeps in memory, and their hashes.
func overflowing(files disk.Files) (*Writer, []uint64) {
	hashes, random := make([]uint64, (heldBatches+2)*batchEntries+7), rand.New(rand.NewPCG(1, 2))
	for i := range hashes {
		hashes[i] = random.Uint64()
	}
	return indexing(files, hashes), hashes
}

func TestAnIndexSortedInADraftIsTheSameAndLeavesNoFile(t *testing.T) {
	folder := disk.NewFolder(t.TempDir())
	defer folder.Close()
	w, hashes := overflowing(folder)
	if names := must(folder.List()); !slices.Contains(names, "s.sort.new") {
		t.Fatalf("there is no draft among %v", names)
	}
	info := must(w.Finish())
	if want := indexed(newMemory(), hashes).info.Side; info.Side != want {
		t.Fatalf("the side file is %v, and from memory it is %v", info.Side, want)
	}
	if names := must(folder.List()); !slices.Equal(names, []string{"s.index", "s.parquet"}) {
		t.Fatalf("the files are %v", names)
	}
	r := Open(folder, NewCache(1<<20), w.layout, info)
	for row := len(hashes) - 1; row >= 0; row -= 997 {
		if got := must(r.Find(0, hashes[row:row+1], 0, len(hashes), 2)); !slices.Equal(got, []int{row}) {
			t.Fatalf("row %d was found at %v", row, got)
		}
	}
}

func TestADamagedDraftFailsTheWriteAndLeavesNoFile(t *testing.T) {
	folder := disk.NewFolder(t.TempDir())
	defer folder.Close()
	w, _ := overflowing(folder)
	draft := must(os.ReadFile(folder.Path("s.sort.new")))
	draft[len(draft)/2] ^= 1
	must(0, os.WriteFile(folder.Path("s.sort.new"), draft, 0o600))
	if _, err := w.Finish(); !errors.Is(err, messages.ErrUnavailable) {
		t.Fatalf("finishing gave %v", err)
	}
	w.Abandon()
	if names := must(folder.List()); len(names) > 0 {
		t.Fatalf("%v were left", names)
	}
}

func TestAStripeOfRunsReadsOnlyItsPartOfADictionary(t *testing.T) {
	const rows = 30_000
	schema := schemaOf("key TEXT")
	batch := batchOf(schema, rows, func(row int) []any {
		if row%7 == 0 || row/1024 == 3 {
			return []any{nil}
		}
		random := rand.New(rand.NewPCG(uint64(row/30), 0))
		return []any{fmt.Sprintf("%x%x", random.Uint64(), random.Uint64())}
	})
	r := open(newMemory(), plainLayout(schema), Sizes{}, batch)
	must(0, fetch(t, r, batch, count(0, rows), math.MaxInt))
	v := must(r.openStripe(rows/2, false))
	defer v.release()
	if ref := readRef(v.record, 0); ref.firstPlace == 0 || ref.dictionary.Size > 2<<10 {
		t.Fatalf("the stripe reads %d bytes of the dictionary, from place %d", ref.dictionary.Size, ref.firstPlace)
	}
}
