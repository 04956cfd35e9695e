package conformance_test

import (
	"io"
	"iter"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestRowsGoInAsStructsDynamicRowsJSONAndArrow(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		want := []rig.Event{{Account: "a", N: 1<<53 + 1, Note: new("nul\x00 \"quoted\"")}, {Account: "b", N: -1 << 63}}
		r.Write(want)
		batch := rig.Need(rig.Gather(rig.Need(r.DB.Scan(r.Ctx, "events"))(r).Batches()))(r)[0]
		record := batch.Arrow()
		defer record.Release()

		for i, rows := range []messages.Rows{
			messages.Structs([]leat.Row{
				{"account": "a", "n": want[0].N, "note": *want[0].Note},
				{"account": "b", "n": want[1].N},
			}),
			messages.JSON([]byte(`{"account":"a","n":9007199254740993,"note":"nul\u0000 \"quoted\""}` + "\n" +
				`{"account":"b","n":"-9223372036854775808"}`)),
			messages.Arrow(record),
			batch,
		} {
			receipt := rig.Need(r.DB.Append(r.Ctx, "events", rows))(r)
			rig.Same(r, "numbers", []uint64{receipt.First, receipt.Last}, []uint64{uint64(2*i + 3), uint64(2*i + 4)})
			rig.Same(r, "rows", r.Scan(leat.FromSeq(receipt.First)), want)
		}
		rig.Same(r, "rows with the first identity", len(rig.Need(r.Events.Get(r.Ctx, "a", want[0].N))(r)), 5)
	})
}

func TestABadRowRefusesItsWholeCommitAndUsesNoNumber(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		for _, bad := range []struct {
			json, column, says string
			code               error
		}{
			{`{"account":"a","n":"two"}`, "n", "BIGINT", leat.ErrInvalid},
			{`{"account":"a","n":1.5}`, "n", "1.5", leat.ErrInvalid},
			{`{"account":"a","n":9223372036854775808}`, "n", "BIGINT", leat.ErrInvalid},
			{`{"account":"a","n":2,"colour":1}`, "colour", "no such column", leat.ErrInvalid},
			{`{"account":"a"}`, "n", "missing", leat.ErrInvalid},
			{`{"account":null,"n":2}`, "account", "NULL", leat.ErrInvalid},
			{`{"account":"a","n":2,"_LEAT_id":"00"}`, "_LEAT_id", "reserved", leat.ErrInvalid},
			{`{"account":"a","n":2`, "", "JSON", leat.ErrInvalid},
			{"{\"account\":\"\xff\",\"n\":2}", "account", "UTF-8", leat.ErrInvalid},
			{`{"account":"a","n":2,"note":"` + strings.Repeat("x", 1025) + `"}`, "", "1024", leat.ErrTooLarge},
		} {
			rows := messages.JSON([]byte(`{"account":"a","n":1}` + "\n" + bad.json))
			err := r.Refused(rig.ErrorOf(r.DB.Append(r.Ctx, "events", rows)), bad.code, bad.says)
			if err.Row != 2 || bad.column != "" && err.Column != bad.column {
				r.Errorf("%v: want row 2, column %q", err, bad.column)
			}
		}
		appendTo := func(name string, rows messages.Rows) error { return rig.ErrorOf(r.DB.Append(r.Ctx, name, rows)) }
		notUTF8 := []rig.Event{{Account: "a", N: 1}, {Account: "a", N: 2, Note: new("\xc3")}}
		r.Refused(r.TryWrite(notUTF8), leat.ErrInvalid, `row 2, column "note"`, "UTF-8")
		notANumber := messages.Structs([]leat.Row{{"account": "a", "n": true}})
		r.Refused(appendTo("events", notANumber), leat.ErrInvalid, `row 1, column "n"`)
		r.Refused(appendTo("events", messages.Structs([]*rig.Event{nil})), leat.ErrInvalid, "row 1")
		r.Refused(r.TryWrite(rig.EventsOf("a", 1, 1000)), leat.ErrTooLarge, "4096")
		r.Refused(appendTo("events", nil), leat.ErrInvalid, "Rows")
		r.Refused(appendTo("absent", messages.Structs(rig.EventsOf("a", 1, 1))), leat.ErrNotFound, `"absent"`)

		r.Reopen()
		rig.Same(r, "the next number", r.Write(rig.EventsOf("b", 1, 1)).First, 1)
		rig.Same(r, "rows", r.Scan(), rig.EventsOf("b", 1, 1))
	}, leat.WithLimits(leat.Limits{Row: 1024, Commit: 4096}))
}

func TestAWriteOfNoRowsMakesNoCommit(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		live := r.FollowLive()
		rig.Same(r, "receipt", r.Write(nil), leat.Receipt{})
		r.Refused(r.TryWrite(nil, leat.IfSeq(1)), leat.ErrConflict)
		r.Write(rig.EventsOf("a", 1, 1))
		want := []leat.Change[rig.Event]{{Seq: 1, Row: rig.Event{Account: "a", N: 1}}}
		rig.Same(r, "the first step", live.Next().Changes, want)
	})
}

// sourceOf yields some parts, and then calls end if that is set.
func sourceOf(end func() error, parts ...[]rig.Event) iter.Seq2[messages.Rows, error] {
	return func(yield func(messages.Rows, error) bool) {
		for _, part := range parts {
			if !yield(messages.Structs(part), nil) {
				return
			}
		}
		if end != nil {
			yield(nil, end())
		}
	}
}

func TestAnIngestIsOneCommit(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		a, b := rig.EventsOf("a", 1, 2), rig.EventsOf("b", 1, 3)
		create := leat.CreateIfAbsent(rig.Need(messages.DefinitionOf[rig.Event]("new"))(r))
		for _, name := range []string{"events", "new"} {
			ingest := func() leat.Receipt {
				source := sourceOf(nil, a, b, a)
				return rig.Need(r.DB.Ingest(r.Ctx, name, source, create, leat.SkipExisting(), leat.Producer("p", 1)))(r)
			}
			receipt := ingest()
			commits := subscribeTo(r, name, leat.FromStart()).Replay()
			rig.Same(r, "commits", len(commits), 1)
			rig.Same(r, "rows", rig.RowsIn(commits), slices.Concat(a, b))
			want := leat.Receipt{First: 1, Last: 5, Skipped: 2, Time: commits[0].Time, Cursor: commits[0].Cursor}
			rig.Same(r, "receipt", receipt, want)
			receipt.Duplicate = true
			rig.Same(r, "repeat", ingest(), receipt)
		}
	})
}

func TestAFailedIngestLeavesNoRowAndNoStream(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		before, good := rig.Need(r.DB.Relations(r.Ctx))(r), rig.EventsOf("a", 1, 2)
		create := leat.CreateIfAbsent(rig.Need(messages.DefinitionOf[rig.Event]("new"))(r))
		for _, name := range []string{"events", "new"} {
			ingest := func(source iter.Seq2[messages.Rows, error], options ...leat.IngestOption) error {
				return rig.ErrorOf(r.DB.Ingest(r.Ctx, name, source, append(options, create)...))
			}
			broken := ingest(sourceOf(func() error { return io.ErrClosedPipe }, good))
			r.Refused(broken, io.ErrClosedPipe)
			r.Refused(broken, leat.ErrUnavailable)
			corrupt := func() error { return leat.ErrCorrupt.Errorf("bad file") }
			r.Refused(ingest(sourceOf(corrupt, good)), leat.ErrCorrupt, "bad file")
			panics := func() error { panic("the source broke") }
			r.Refused(ingest(sourceOf(panics, good)), leat.ErrUnavailable, "nothing was written")
			exits := func() error {
				runtime.Goexit()
				return nil
			}
			r.Refused(ingest(sourceOf(exits, good)), leat.ErrUnavailable, "nothing was written")
			bad := rig.EventsOf("\xff", 1, 1)
			r.Refused(ingest(sourceOf(nil, good, bad)), leat.ErrInvalid, `row 3, column "account"`)
			r.Refused(ingest(sourceOf(nil, good), leat.IfSeq(1)), leat.ErrConflict)
			r.Refused(ingest(sourceOf(nil, good), leat.Producer("p", 2)), leat.ErrOutOfOrder)
			r.Refused(ingest(nil), leat.ErrInvalid, "Source")
		}
		rig.Same(r, "relations", rig.Need(r.DB.Relations(r.Ctx))(r), before)
	})
}
