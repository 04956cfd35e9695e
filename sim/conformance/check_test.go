package conformance_test

import (
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func addCheck(r *rig.Rig, relation, name, text string) error {
	add := messages.AddConstraint{Constraint: messages.Constraint{Name: name, Check: text}}
	return rig.ErrorOf(r.DB.Alter(r.Ctx, relation, add))
}

func TestACheckHoldsOnEveryPathIntoAStream(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.OK(addCheck(r, "events", "small", "n <> 1000 AND length(note) < 3"))
		r.Reopen()
		bad := rig.EventsOf("a", 999, 2)
		tx := rig.Need(r.DB.Begin(r.Ctx))(r)
		for _, err := range []error{
			r.TryWrite(bad),
			rig.ErrorOf(r.DB.Commit(r.Ctx, r.Events.Appending(bad))),
			rig.ErrorOf(r.Events.In(tx).Append(r.Ctx, bad)),
			rig.ErrorOf(r.Events.Ingest(r.Ctx, rig.Each(rig.EventsOf("a", 999, rig.BulkRows)))),
			rig.ErrorOf(r.Events.Ingest(r.Ctx, rig.Each(rig.EventsOf("a", 999, rig.BulkRows)), leat.Producer("p", 1))),
		} {
			rig.Same(r, "the row", r.Refused(err, leat.ErrInvalid, `"small"`, "n = 1000").Row, 2)
		}
		rig.Need(tx.Commit(r.Ctx))(r)
		r.Write(bad, leat.At(time.Now().Add(time.Minute)))
		time.Sleep(2 * time.Minute)
		if timers := rig.Need(rowsOf[timerRow](r, "leat_timers"))(r); len(timers) != 1 || timers[0].Error == nil {
			r.Errorf("the timers are %+v, want one with its error", timers)
		}
		r.Write(bad[:1]) // its note is NULL, which passes
		rig.Same(r, "the rows", r.Scan(), bad[:1])
		rig.Same(r, "the files left", r.Files(), nil)
	}, rig.SmallCommits)
}

func TestACheckSeesTheWholeRowOfAPartialUpsert(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		_, seats := declareTickets(r)
		r.OK(addCheck(r, "seats", "ordered", "low <= high"))
		rig.Need(seats.Insert(r.Ctx, []seat{{N: 1, High: new(int64(20))}, {N: 2, High: new(int64(2))}}))(r)
		rig.Need(seats.Upsert(r.Ctx, []seat{{N: 1, Low: new(int64(15))}}))(r)
		for n, high := range map[int64]string{2: "high = 2", 3: "high = 9"} {
			_, err := seats.Upsert(r.Ctx, []seat{{N: n, Low: new(int64(15))}})
			r.Refused(err, leat.ErrInvalid, `"ordered"`, high)
		}
		bulk := make([]seat, rig.BulkRows)
		for i := range bulk {
			bulk[i] = seat{N: int64(rig.BulkRows + 1 - i), Low: new(int64(3))}
		}
		_, err := seats.Ingest(r.Ctx, rig.Each(bulk), leat.As(messages.UpsertRows))
		rig.Same(r, "the row", r.Refused(err, leat.ErrInvalid, "n = 2").Row, rig.BulkRows)
		holds(r, "seats", []struct{ Low, High int64 }{{1, 2}, {15, 20}})
	}, rig.SmallCommits)
}

func TestANewCheckHoldsForOldRowsAndForWritesOnTheirWay(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		first := r.Write(rig.EventsOf("a", 1, 3), leat.Producer("p", 1))
		r.OK(r.DB.Seal(r.Ctx, "events"))
		r.Refused(addCheck(r, "events", "", "n <> 2"), leat.ErrInvalid, "events_check", "n = 2")

		meanwhile := func() error { return addCheck(r, "events", "no_7", "n <> 7") }
		_, err := ingestAround(r, rig.EventsOf("b", 1, rig.BulkRows), meanwhile)
		r.Refused(err, leat.ErrInvalid, "no_7")

		tx := rig.Need(r.DB.Begin(r.Ctx))(r)
		rig.Need(r.Events.In(tx).Append(r.Ctx, rig.EventsOf("a", 8, 1)))(r)
		r.OK(addCheck(r, "events", "no_8", "n <> 8"))
		r.Refused(rig.ErrorOf(tx.Commit(r.Ctx)), leat.ErrInvalid, "no_8")

		rig.Need(r.DB.Alter(r.Ctx, "events", messages.Trim{Before: 4}))(r)
		r.OK(addCheck(r, "events", "", "n <> 2"))
		first.Duplicate = true
		rig.Same(r, "a repeat of what it would refuse", r.Write(rig.EventsOf("a", 1, 3), leat.Producer("p", 1)), first)
	}, rig.SmallCommits)
}

func TestAnIngestThatCreatesItsRelationObeysItsChecks(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		for _, key := range [][]string{nil, {"n"}} {
			d := rig.Need(messages.DefinitionOf[bareTicket]("made"))(r)
			d.Constraints = []messages.Constraint{{Check: "n < 2"}}
			if d.PrimaryKey = key; key != nil {
				d.Kind = messages.Table
			}
			ingest := func(count int) error {
				source := func(yield func(messages.Rows, error) bool) {
					yield(messages.Structs(bareTickets(count)), nil)
				}
				return rig.ErrorOf(r.DB.Ingest(r.Ctx, "made", source, leat.CreateIfAbsent(d)))
			}
			r.Refused(ingest(3), leat.ErrInvalid, "made_check")
			r.OK(ingest(2))
			holds(r, "made", bareTickets(2))
			r.OK(r.DB.Drop(r.Ctx, "made"))
		}
	})
}
