package conformance_test

import (
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

// markIs checks the mark of the producer "p".
func markIs(r *rig.Rig, counter uint64, receipt leat.Receipt) {
	r.Helper()
	gotCounter, gotReceipt, err := r.Events.Mark(r.Ctx, "p")
	r.OK(err)
	rig.Same(r, "the mark's counter", gotCounter, counter)
	rig.Same(r, "the mark's receipt", gotReceipt, receipt)
}

func TestARepeatReturnsTheFirstReceiptForTheLast64AndAnOlderOneIsRefused(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		write := func(i int) leat.Receipt {
			return r.Write(rig.EventsOf("a", i, 1), leat.Producer("p", uint64(i+1)), leat.IfSeq(uint64(i)))
		}
		var receipts [70]leat.Receipt
		for i := range receipts {
			receipts[i] = write(i)
		}
		for range 2 {
			for i, want := range receipts {
				if i < len(receipts)-64 {
					for _, account := range []string{"a", "other"} {
						old := leat.Producer("p", uint64(i+1))
						err := r.TryWrite(rig.EventsOf(account, i, 1), old)
						r.Refused(err, leat.ErrConflict, "too long ago", "now at 70")
					}
					continue
				}
				want.Duplicate = true
				rig.Same(r, "repeat", write(i), want)
			}
			markIs(r, 70, receipts[69])
			rig.Same(r, "rows", r.Scan(), rig.EventsOf("a", 0, 70))
			r.Reopen()
		}
	})
}

func TestARefusedWriteUsesNoCounter(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		markIs(r, 0, leat.Receipt{})
		r.Refused(r.TryWrite(rig.EventsOf("a", 1, 1), leat.Producer("p", 2)), leat.ErrOutOfOrder)
		first := r.Write(rig.EventsOf("a", 1, 2), leat.Producer("p", 1))

		r.Refused(r.TryWrite(rig.EventsOf("a", 2, 2), leat.Producer("p", 1)), leat.ErrConflict, "other rows")
		r.Refused(r.TryWrite(rig.EventsOf("a", 1, 1), leat.Producer("p", 1)), leat.ErrConflict, "other rows")
		gap := r.Refused(r.TryWrite(rig.EventsOf("a", 3, 1), leat.Producer("p", 3)), leat.ErrOutOfOrder)
		rig.Same(r, "actual", gap.Actual, 1)
		r.Refused(r.TryWrite(rig.EventsOf("a", 3, 1), leat.Producer("p", 2), leat.IfSeq(0)), leat.ErrConflict)
		r.Refused(r.TryWrite(rig.EventsOf("\xff", 3, 1), leat.Producer("p", 2)), leat.ErrInvalid)
		markIs(r, 1, first)

		second := r.Write(rig.EventsOf("b", 1, 1), leat.Producer("p", 2))
		rig.Same(r, "number", second.First, 3)
		markIs(r, 2, second)
	})
}

func TestRacingRepeatsWriteOnce(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		var receipts [32]leat.Receipt
		atOnce(len(receipts), func(i int) {
			var err error
			receipts[i], err = r.Events.Append(r.Ctx, rig.EventsOf("a", 1, 2), leat.Producer("p", 1))
			rig.Same(r, "error", err, nil)
		})
		originals := 0
		for _, receipt := range receipts {
			if !receipt.Duplicate {
				originals++
			}
			receipt.Duplicate = false
			markIs(r, 1, receipt)
		}
		rig.Same(r, "receipts that are no duplicate", originals, 1)
		rig.Same(r, "rows", r.Scan(), rig.EventsOf("a", 1, 2))
	})
}

func TestAWriteThatStoresNoRowStillUsesItsCounter(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		rows := rig.EventsOf("a", 1, 2)
		r.Write(rows)
		rig.Same(r, "receipt", r.Write(rows, leat.Producer("p", 1), leat.SkipExisting()), leat.Receipt{Skipped: 2})
		r.Write(nil, leat.Producer("p", 2))
		r.Reopen()
		markIs(r, 2, leat.Receipt{})
		repeat := r.Write(rows, leat.Producer("p", 1), leat.SkipExisting())
		rig.Same(r, "repeat", repeat, leat.Receipt{Skipped: 2, Duplicate: true})
	})
}

func TestCountersArePerProducerRelationAndGeneration(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		other := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "other"))(r)
		rows := rig.EventsOf("a", 1, 1)
		r.Write(rows, leat.Producer("p", 1))
		rig.Same(r, "another producer's number", r.Write(rows, leat.Producer("q", 1)).Last, 2)
		elsewhere := rig.Need(other.Append(r.Ctx, rows, leat.Producer("p", 1)))(r)
		rig.Same(r, "duplicate in another relation", elsewhere.Duplicate, false)
		r.Recreate()
		r.Reopen()
		markIs(r, 0, leat.Receipt{})
		rig.Same(r, "duplicate in another generation", r.Write(rows, leat.Producer("p", 1)).Duplicate, false)
	})
}

func TestARepeatAfterOtherRowsIsRefused(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		rows, first := rig.EventsOf("a", 1, 1), leat.Producer("p", 1)
		r.Write(rows, first, leat.PrecededBy(7))
		r.Reopen()
		r.Refused(r.TryWrite(rows, first, leat.PrecededBy(8)), leat.ErrConflict, "after other rows")
		rig.Same(r, "a duplicate with the same digest", r.Write(rows, first, leat.PrecededBy(7)).Duplicate, true)
		rig.Same(r, "a duplicate with none", r.Write(rows, first).Duplicate, true)
		r.Refused(r.TryWrite(rows, leat.PrecededBy(7)), leat.ErrInvalid, "producer")
	})
}
