package conformance_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// ingestAround ingests events, and calls meanwhile once most of them are in files.
func ingestAround(
	r *rig.Rig, events []rig.Event, meanwhile func() error, options ...leat.WriteOption,
) (leat.Receipt, error) {
	return r.Events.Ingest(r.Ctx, rig.EachThen(events, meanwhile), options...)
}

func TestABulkCommitTakesItsNumbersWhenItEnds(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		live, bulk := r.FollowLive(), rig.EventsOf("a", 1, rig.BulkRows)
		receipt := rig.Need(ingestAround(r, bulk, func() error { return r.TryWrite(rig.EventsOf("b", 1, 2)) }))(r)
		rig.Same(r, "its range", []uint64{receipt.First, receipt.Last}, []uint64{3, rig.BulkRows + 2})
		want := slices.Concat(rig.EventsOf("b", 1, 2), bulk)
		rig.Same(r, "a scan", r.Scan(), want)
		delivered := live.Until(func(c leat.Commit[rig.Event]) bool { return c.Cursor == receipt.Cursor })
		rig.Same(r, "the live rows", rig.RowsIn(delivered), want)
	}, rig.SmallCommits)
}

func TestABulkCommitsConditionsSeeWritesMadeWhileItWasRead(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		bulk, rival := rig.EventsOf("a", 1, rig.BulkRows), func() error { return r.TryWrite(rig.EventsOf("b", 1, 1)) }
		conflict := r.Refused(rig.ErrorOf(ingestAround(r, bulk, rival, leat.IfSeq(0))), leat.ErrConflict)
		rig.Same(r, "the stream's number", conflict.Actual, 1)
		conflict = r.Refused(rig.ErrorOf(ingestAround(r, bulk, rival, leat.IfKeySeq("b", 1))), leat.ErrConflict)
		rig.Same(r, "the key's number", conflict.Actual, 2)
		rig.Same(r, "the files left", r.Files(), nil)
		receipt := rig.Need(ingestAround(r, bulk, rival, leat.IfKeySeq("a", 0)))(r)
		conflict = r.Refused(r.TryWrite(bulk[:1], leat.IfKeySeq("a", 0)), leat.ErrConflict)
		rig.Same(r, "a bulk key's number", conflict.Actual, receipt.Last)
		r.Write(bulk[:1], leat.IfKeySeq("a", receipt.Last))
	}, rig.SmallCommits)
}

func TestAProducerMayRepeatABulkCommit(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		bulk := rig.EventsOf("a", 1, rig.BulkRows)
		want := r.Ingest(bulk, leat.Producer("p", 1))
		r.Reopen()
		want.Duplicate = true
		rig.Same(r, "the repeat", r.Ingest(bulk, leat.Producer("p", 1)), want)
		r.Refused(rig.ErrorOf(r.Events.Ingest(r.Ctx, rig.Each(bulk[1:]), leat.Producer("p", 1))), leat.ErrConflict)
		r.Refused(rig.ErrorOf(r.Events.Ingest(r.Ctx, rig.Each(bulk), leat.Producer("p", 3))), leat.ErrOutOfOrder)
		rig.Same(r, "the rows", r.Scan(), bulk)
		rig.Same(r, "the files", len(r.Files()), 2)
	}, rig.SmallCommits)
}

func TestABulkCommitSkipsWhatIsStoredRepeatedOrWrittenMeanwhile(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		bulk := rig.EventsOf("a", 1, rig.BulkRows)
		r.Write(bulk[:2])
		r.Seal()
		r.Write(bulk[2:3])
		rival := func() error { return r.TryWrite(bulk[3:4]) }
		receipt := rig.Need(ingestAround(r, slices.Concat(bulk, bulk[10:15]), rival, leat.SkipExisting()))(r)
		rig.Same(r, "first and skipped", []uint64{receipt.First, receipt.Skipped}, []uint64{5, 9})
		rig.Same(r, "the rows", r.Scan(), bulk)
		rig.Same(r, "a second run", r.Ingest(bulk, leat.SkipExisting()), leat.Receipt{Skipped: rig.BulkRows})
		rig.Same(r, "an append", r.Write(bulk[2000:2002], leat.SkipExisting()), leat.Receipt{Skipped: 2})
	}, rig.SmallCommits)
}

func TestABulkCommitThatFailsLateLeavesNothing(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		bulk := rig.EventsOf("a", 1, rig.BulkRows)
		bulk[2500].Note = new("\xff")
		refusal := r.Refused(rig.ErrorOf(r.Events.Ingest(r.Ctx, rig.Each(bulk))), leat.ErrInvalid, "2501")
		rig.Same(r, "the row", refusal.Row, 2501)
		unplug := func() error { return errors.New("unplugged") }
		r.Refused(rig.ErrorOf(ingestAround(r, bulk[:2500], unplug)), leat.ErrUnavailable, "unplugged")
		ctx, cancel := context.WithCancel(r.Ctx)
		defer cancel()
		giveUp := func() error {
			cancel()
			return ctx.Err()
		}
		r.Refused(rig.ErrorOf(r.Events.Ingest(ctx, rig.EachThen(bulk[:2500], giveUp))), context.Canceled)
		retire := func() error { return rig.ErrorOf(r.DB.Alter(r.Ctx, "events", messages.Retire{})) }
		r.Refused(rig.ErrorOf(ingestAround(r, bulk[:2500], retire)), leat.ErrRetired)
		rig.Same(r, "the last number", r.Last(), 0)
		r.Alter(messages.Revive{})
		drop := func() error { return r.DB.Drop(r.Ctx, "events") }
		r.Refused(rig.ErrorOf(ingestAround(r, bulk[:2500], drop)), leat.ErrDropped)
		rig.Same(r, "the files left", r.Files(), nil)
	}, rig.SmallCommits)
}

func TestAnArrowReaderIsIngestedWithTheSameIdentities(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		events, definition := rig.EventsOf("a", 1, rig.BulkRows), r.Describe().Definition
		schema := rig.Need(messages.NewSchema(definition.Columns...))(r)
		record := rig.Need(messages.Encode(schema, leat.Limits{}, messages.Structs(events)))(r).Arrow()
		batches := []arrow.RecordBatch{record.NewSlice(0, 7), record.NewSlice(7, rig.BulkRows)}
		reader := rig.Need(array.NewRecordReader(record.Schema(), batches))(r)
		rig.Need(r.DB.Ingest(r.Ctx, "events", messages.ArrowReader(reader)))(r)
		rig.Same(r, "the rows", r.Scan(), events)
		rig.Same(r, "an append of two of them", r.Write(events[6:8], leat.SkipExisting()).Skipped, 2)
	}, rig.SmallCommits)
}

func TestOnlyTheLastPartOfABulkCommitHasACursor(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		live, bulk := r.FollowLive(), slices.Concat(rig.EventsOf("early", 1, 1), rig.EventsOf("a", 1, 40_000))
		receipt := r.Ingest(bulk)
		ended := func(c leat.Commit[rig.Event]) bool { return c.Cursor == receipt.Cursor }
		for _, parts := range [][]leat.Commit[rig.Event]{live.Until(ended), r.Follow(leat.FromStart()).Replay()} {
			rig.Same(r, "there are parts", len(parts) > 1, true)
			for i, part := range parts {
				more := i < len(parts)-1
				got := []any{part.More, part.Cursor == "", part.Last, part.Time}
				rig.Same(r, "a part", got, []any{more, more, receipt.Last, receipt.Time})
			}
			rig.Same(r, "the rows", rig.RowsIn(parts), bulk)
		}
		early := r.Follow(leat.FromStart(), leat.Key("early")).Replay()
		rig.Same(r, "the rows of an early key", rig.RowsIn(early), bulk[:1])
		rig.Same(r, "its cursor", early[len(early)-1].Cursor, receipt.Cursor)
	}, rig.SmallCommits)
}
