package leat_test

import (
	"cmp"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
)

func TestGetFindsEveryRowWithAnIdentityOldestFirst(t *testing.T) {
	withRig(t, func(r *rig) {
		want := []event{{"s7", 7, new("first")}, {"s7", 7, new("again")}}
		r.write([]event{{"s7", 6, nil}, want[0], {"s8", 7, nil}})
		r.write(want[1:])
		id := need(identity.Parse("436e7a256b228c5e490be5d01bdee36d"))(r) // of 's7' and BIGINT 7

		same(r, "by values", need(r.events.Get(r.ctx, "s7", 7))(r), want)
		same(r, "by key", need(r.events.GetID(r.ctx, id))(r), want)
		same(r, "by filter", r.scan(leat.Where("_LEAT_ID", "=", id)), want)
		same(r, "by name", need(messages.Decode[event](need(r.db.Get(r.ctx, "events", leat.Row{"N": 7, "account": "s7"}))(r)))(r), want)
		same(r, "with a further filter", r.scan(leat.Where("account", "=", "s7"), leat.Where("n", "=", 7), leat.Where("note", "=", "again")), want[1:])
		same(r, "absent values", need(r.events.Get(r.ctx, "s7", 8))(r), nil)
		same(r, "an absent key", need(r.events.GetID(r.ctx, identity.ID{}))(r), nil)

		keys := need(r.db.Scan(r.ctx, "events", leat.Columns("_leat_id"), leat.FromSeq(4)))(r)
		same(r, "the stored key", need(leat.Collect[identity.ID](keys))(r), []identity.ID{id})
	})
}

func TestGetNeedsAWholeIdentity(t *testing.T) {
	withRig(t, func(r *rig) {
		r.refused(errorOf(r.events.Get(r.ctx, "a")), leat.ErrInvalid, `"account" "n"`)
		r.refused(errorOf(r.events.Get(r.ctx, "a", 1.5)), leat.ErrInvalid, `"n"`)
		r.refused(errorOf(r.events.Get(r.ctx, "a", nil)), leat.ErrInvalid, "NULL")
		for _, match := range []leat.Row{nil, {"account": "a"}, {"account": "a", "n": 1, "note": "x"}, {"n": 1, "N": 1}} {
			r.refused(errorOf(r.db.Get(r.ctx, "events", match)), leat.ErrInvalid, `"account" "n"`)
		}
		ticks := need(leat.Declare[tick](r.ctx, r.db, "ticks"))(r)
		r.refused(errorOf(ticks.Get(r.ctx, 1)), leat.ErrInvalid, "identity")
		r.refused(errorOf(ticks.GetID(r.ctx, identity.ID{})), leat.ErrInvalid, "identity")
		r.refused(errorOf(r.db.Scan(r.ctx, "ticks", leat.Columns("_leat_id"))), leat.ErrInvalid, "identity")
	})
}

func TestTheIdentityKeyIsNeverDelivered(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write(eventsOf("a", 1, 1))
		row := leat.Row{"account": "a", "n": int64(1), "note": nil}
		id := need(identity.Of(need(r.events.Describe(r.ctx))(r).Definition, "a", 1))(r)
		var markers []messages.Marker
		for step, err := range r.db.Subscribe(r.ctx, "events", leat.FromStart(), leat.Where("_leat_id", "=", id)) {
			r.ok(err)
			markers = append(markers, step.Marker)
			switch step.Marker {
			case messages.SchemaMarker:
				same(r, "columns in the greeting", step.Schema.Len(), len(row))
			case leat.CaughtUp:
				r.write(eventsOf("a", 1, 1))
			default:
				same(r, "delivered row", step.Rows.Row(0), row)
			}
			if step.Last == 2 {
				break
			}
		}
		same(r, "markers", markers, []messages.Marker{messages.SchemaMarker, "", leat.CaughtUp, ""})
		same(r, "scanned rows", need(leat.Collect[leat.Row](need(r.db.Scan(r.ctx, "events"))(r)))(r), []leat.Row{row, row})
		same(r, "found row", need(r.db.Get(r.ctx, "events", leat.Row{"_leat_id": id}))(r).Row(0), row)
	})
}

func TestSkipExistingLeavesOutStoredAndRepeatedIdentities(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write(eventsOf("a", 1, 2))
		rows := []event{{"a", 2, new("stored")}, {"a", 3, new("new")}, {"a", 3, new("repeated")}, {"b", 2, nil}}
		receipt := r.write(rows, leat.SkipExisting())
		same(r, "first, last and skipped", []uint64{receipt.First, receipt.Last, receipt.Skipped}, []uint64{3, 4, 2})
		same(r, "all skipped", r.write(rows, leat.SkipExisting()), leat.Receipt{Skipped: 4})
		same(r, "rows", r.scan(), append(eventsOf("a", 1, 2), rows[1], rows[3]))
		same(r, "lookup", need(r.events.Get(r.ctx, "b", 2))(r), rows[3:])
	})
}

func TestRacingWritersThatSkipStoreEachIdentityOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		var skipped atomic.Uint64
		atOnce(16, func(i int) {
			for j := range 10 {
				receipt, err := r.events.Append(r.ctx, eventsOf("a", (i+j)%10*10, 20), leat.SkipExisting())
				same(r, "error", err, nil)
				skipped.Add(receipt.Skipped)
			}
		})
		rows := r.scan()
		slices.SortFunc(rows, func(a, b event) int { return cmp.Compare(a.N, b.N) })
		same(r, "rows", rows, eventsOf("a", 0, 110))
		same(r, "skipped", skipped.Load(), 16*10*20-110)
	})
}
