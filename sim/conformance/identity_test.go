package conformance_test

import (
	"cmp"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestGetFindsEveryRowWithAnIdentityOldestFirst(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		want := []rig.Event{{Account: "s7", N: 7, Note: new("first")}, {Account: "s7", N: 7, Note: new("again")}}
		r.Write([]rig.Event{{Account: "s7", N: 6}, want[0], {Account: "s8", N: 7}})
		r.Write(want[1:])
		id := rig.Need(identity.Parse("436e7a256b228c5e490be5d01bdee36d"))(r) // of 's7' and BIGINT 7

		rig.Same(r, "by values", rig.Need(r.Events.Get(r.Ctx, "s7", 7))(r), want)
		rig.Same(r, "by key", rig.Need(r.Events.GetID(r.Ctx, id))(r), want)
		rig.Same(r, "by filter", r.Scan(leat.Where("_LEAT_ID", "=", id)), want)
		found := rig.Need(r.DB.Get(r.Ctx, "events", leat.Row{"N": 7, "account": "s7"}))(r)
		rig.Same(r, "by name", rig.Need(messages.Decode[rig.Event](found))(r), want)
		filtered := r.Scan(leat.Where("account", "=", "s7"), leat.Where("n", "=", 7), leat.Where("note", "=", "again"))
		rig.Same(r, "with a further filter", filtered, want[1:])
		rig.Same(r, "absent values", rig.Need(r.Events.Get(r.Ctx, "s7", 8))(r), nil)
		rig.Same(r, "an absent key", rig.Need(r.Events.GetID(r.Ctx, identity.ID{}))(r), nil)

		keys := rig.Need(r.DB.Scan(r.Ctx, "events", leat.Columns("_leat_id"), leat.FromSeq(4)))(r)
		rig.Same(r, "the stored key", rig.Need(leat.Collect[identity.ID](keys))(r), []identity.ID{id})
	})
}

func TestGetNeedsAWholeIdentity(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Refused(rig.ErrorOf(r.Events.Get(r.Ctx, "a")), leat.ErrInvalid, `"account" "n"`)
		r.Refused(rig.ErrorOf(r.Events.Get(r.Ctx, "a", 1.5)), leat.ErrInvalid, `"n"`)
		r.Refused(rig.ErrorOf(r.Events.Get(r.Ctx, "a", nil)), leat.ErrInvalid, "NULL")
		matches := []leat.Row{nil, {"account": "a"}, {"account": "a", "n": 1, "note": "x"}, {"n": 1, "N": 1}}
		for _, match := range matches {
			r.Refused(rig.ErrorOf(r.DB.Get(r.Ctx, "events", match)), leat.ErrInvalid, `"account" "n"`)
		}
		ticks := rig.Need(leat.Declare[tick](r.Ctx, r.DB, "ticks"))(r)
		r.Refused(rig.ErrorOf(ticks.Get(r.Ctx, 1)), leat.ErrInvalid, "identity")
		r.Refused(rig.ErrorOf(ticks.GetID(r.Ctx, identity.ID{})), leat.ErrInvalid, "identity")
		r.Refused(rig.ErrorOf(r.DB.Scan(r.Ctx, "ticks", leat.Columns("_leat_id"))), leat.ErrInvalid, "identity")
	})
}

func TestTheIdentityKeyIsNeverDelivered(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 1))
		row := leat.Row{"account": "a", "n": int64(1), "note": nil}
		id := rig.Need(identity.Of(rig.Need(r.Events.Describe(r.Ctx))(r).Definition, "a", 1))(r)
		var markers []messages.Marker
		for step, err := range r.DB.Subscribe(r.Ctx, "events", leat.FromStart(), leat.Where("_leat_id", "=", id)) {
			r.OK(err)
			markers = append(markers, step.Marker)
			switch step.Marker {
			case messages.SchemaMarker:
				rig.Same(r, "columns in the greeting", step.Schema.Len(), len(row))
			case leat.CaughtUp:
				r.Write(rig.EventsOf("a", 1, 1))
			default:
				rig.Same(r, "delivered row", step.Rows.Row(0), row)
			}
			if step.Last == 2 {
				break
			}
		}
		rig.Same(r, "markers", markers, []messages.Marker{messages.SchemaMarker, "", leat.CaughtUp, ""})
		holds(r, "events", []leat.Row{row, row})
		rig.Same(r, "found row", rig.Need(r.DB.Get(r.Ctx, "events", leat.Row{"_leat_id": id}))(r).Row(0), row)
	})
}

func TestSkipExistingLeavesOutStoredAndRepeatedIdentities(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 2))
		rows := []rig.Event{
			{Account: "a", N: 2, Note: new("stored")},
			{Account: "a", N: 3, Note: new("new")},
			{Account: "a", N: 3, Note: new("repeated")},
			{Account: "b", N: 2},
		}
		receipt := r.Write(rows, leat.SkipExisting())
		numbers := []uint64{receipt.First, receipt.Last, receipt.Skipped}
		rig.Same(r, "first, last and skipped", numbers, []uint64{3, 4, 2})
		rig.Same(r, "all skipped", r.Write(rows, leat.SkipExisting()), leat.Receipt{Skipped: 4})
		rig.Same(r, "rows", r.Scan(), append(rig.EventsOf("a", 1, 2), rows[1], rows[3]))
		rig.Same(r, "lookup", rig.Need(r.Events.Get(r.Ctx, "b", 2))(r), rows[3:])
	})
}

func TestRacingWritersThatSkipStoreEachIdentityOnce(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		var skipped atomic.Uint64
		atOnce(16, func(i int) {
			for j := range 10 {
				receipt, err := r.Events.Append(r.Ctx, rig.EventsOf("a", (i+j)%10*10, 20), leat.SkipExisting())
				rig.Same(r, "error", err, nil)
				skipped.Add(receipt.Skipped)
			}
		})
		rows := r.Scan()
		slices.SortFunc(rows, func(a, b rig.Event) int { return cmp.Compare(a.N, b.N) })
		rig.Same(r, "rows", rows, rig.EventsOf("a", 0, 110))
		rig.Same(r, "skipped", skipped.Load(), 16*10*20-110)
	})
}
