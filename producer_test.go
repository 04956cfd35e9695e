package leat_test

import (
	"testing"

	"github.com/leatdb/leat"
)

// markIs checks the mark of the producer "p".
func (r *rig) markIs(counter uint64, receipt leat.Receipt) {
	r.Helper()
	gotCounter, gotReceipt, err := r.events.Mark(r.ctx, "p")
	r.ok(err)
	same(r, "the mark's counter", gotCounter, counter)
	same(r, "the mark's receipt", gotReceipt, receipt)
}

func TestARepeatReturnsTheFirstReceiptForTheLast64AndAnOlderOneIsRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		write := func(i int) leat.Receipt {
			return r.write(eventsOf("a", i, 1), leat.Producer("p", uint64(i+1)), leat.IfSeq(uint64(i)))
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
						r.refused(r.tryWrite(eventsOf(account, i, 1), old), leat.ErrConflict, "too long ago", "now at 70")
					}
					continue
				}
				want.Duplicate = true
				same(r, "repeat", write(i), want)
			}
			r.markIs(70, receipts[69])
			same(r, "rows", r.scan(), eventsOf("a", 0, 70))
			r.reopen()
		}
	})
}

func TestARefusedWriteUsesNoCounter(t *testing.T) {
	withRig(t, func(r *rig) {
		r.markIs(0, leat.Receipt{})
		r.refused(r.tryWrite(eventsOf("a", 1, 1), leat.Producer("p", 2)), leat.ErrOutOfOrder)
		first := r.write(eventsOf("a", 1, 2), leat.Producer("p", 1))

		r.refused(r.tryWrite(eventsOf("a", 2, 2), leat.Producer("p", 1)), leat.ErrConflict, "other rows")
		r.refused(r.tryWrite(eventsOf("a", 1, 1), leat.Producer("p", 1)), leat.ErrConflict, "other rows")
		same(r, "actual", r.refused(r.tryWrite(eventsOf("a", 3, 1), leat.Producer("p", 3)), leat.ErrOutOfOrder).Actual, 1)
		r.refused(r.tryWrite(eventsOf("a", 3, 1), leat.Producer("p", 2), leat.IfSeq(0)), leat.ErrConflict)
		r.refused(r.tryWrite(eventsOf("\xff", 3, 1), leat.Producer("p", 2)), leat.ErrInvalid)
		r.markIs(1, first)

		second := r.write(eventsOf("b", 1, 1), leat.Producer("p", 2))
		same(r, "number", second.First, 3)
		r.markIs(2, second)
	})
}

func TestRacingRepeatsWriteOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		var receipts [32]leat.Receipt
		atOnce(len(receipts), func(i int) {
			var err error
			receipts[i], err = r.events.Append(r.ctx, eventsOf("a", 1, 2), leat.Producer("p", 1))
			same(r, "error", err, nil)
		})
		originals := 0
		for _, receipt := range receipts {
			if !receipt.Duplicate {
				originals++
			}
			receipt.Duplicate = false
			r.markIs(1, receipt)
		}
		same(r, "receipts that are no duplicate", originals, 1)
		same(r, "rows", r.scan(), eventsOf("a", 1, 2))
	})
}

func TestAWriteThatStoresNoRowStillUsesItsCounter(t *testing.T) {
	withRig(t, func(r *rig) {
		rows := eventsOf("a", 1, 2)
		r.write(rows)
		same(r, "receipt", r.write(rows, leat.Producer("p", 1), leat.SkipExisting()), leat.Receipt{Skipped: 2})
		r.write(nil, leat.Producer("p", 2))
		r.reopen()
		r.markIs(2, leat.Receipt{})
		same(r, "repeat", r.write(rows, leat.Producer("p", 1), leat.SkipExisting()), leat.Receipt{Skipped: 2, Duplicate: true})
	})
}

func TestCountersArePerProducerRelationAndGeneration(t *testing.T) {
	withRig(t, func(r *rig) {
		other := need(leat.Declare[event](r.ctx, r.db, "other"))(r)
		rows := eventsOf("a", 1, 1)
		r.write(rows, leat.Producer("p", 1))
		same(r, "another producer's number", r.write(rows, leat.Producer("q", 1)).Last, 2)
		same(r, "duplicate in another relation", need(other.Append(r.ctx, rows, leat.Producer("p", 1)))(r).Duplicate, false)
		r.recreate()
		r.reopen()
		r.markIs(0, leat.Receipt{})
		same(r, "duplicate in another generation", r.write(rows, leat.Producer("p", 1)).Duplicate, false)
	})
}

func TestARepeatAfterOtherRowsIsRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		rows, first := eventsOf("a", 1, 1), leat.Producer("p", 1)
		r.write(rows, first, leat.PrecededBy(7))
		r.reopen()
		r.refused(r.tryWrite(rows, first, leat.PrecededBy(8)), leat.ErrConflict, "after other rows")
		same(r, "a duplicate with the same digest", r.write(rows, first, leat.PrecededBy(7)).Duplicate, true)
		same(r, "a duplicate with none", r.write(rows, first).Duplicate, true)
		r.refused(r.tryWrite(rows, leat.PrecededBy(7)), leat.ErrInvalid, "producer")
	})
}
