package conformance_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// ticket has a default of each kind.
type ticket struct {
	N      int64     `leat:"n,key"`
	Status *string   `leat:"status,notnull,default='new'"`
	Rank   int64     `leat:"rank,default=5"`
	Note   *string   `leat:"note,default='it''s, empty'"`
	Token  uuid.UUID `leat:"token,identity,default=uuid()"`
	Opened time.Time `leat:"opened,default=now()"`
}

// seat is a table's row with defaults.
type seat struct {
	N      int64     `leat:"n,primary"`
	Low    *int64    `leat:"low,notnull,default=1"`
	High   *int64    `leat:"high,default=9"`
	Token  uuid.UUID `leat:"token,default=uuidv7()"`
	Opened time.Time `leat:"opened,default=now()"`
}

type bareTicket struct{ N int64 }

func jsonRows(text string) messages.Rows { return messages.JSON([]byte(text)) }

func declareTickets(r *rig.Rig) (*leat.Stream[ticket], *leat.Table[seat]) {
	return rig.Need(leat.Declare[ticket](r.Ctx, r.DB, "tickets"))(r),
		rig.Need(leat.DeclareTable[seat](r.Ctx, r.DB, "seats"))(r)
}

func bareTickets(count int) []bareTicket {
	rows := make([]bareTicket, count)
	for i := range rows {
		rows[i].N = int64(i)
	}
	return rows
}

// allHaveDefaults checks that "tickets" has so many rows, each with all the defaults, written since some time.
func allHaveDefaults(r *rig.Rig, count int, since time.Time) {
	r.Helper()
	tokens := map[uuid.UUID]bool{}
	for _, row := range rig.Need(rowsOf[ticket](r, "tickets"))(r) {
		tokens[row.Token] = true
		if *row.Status != "new" || row.Rank != 5 || *row.Note != "it's, empty" ||
			row.Token.Version() != 4 || row.Opened.Before(since) || row.Opened.After(time.Now()) {
			r.Fatalf("a row lacks a default: %+v", row)
		}
	}
	rig.Same(r, "the number of different tokens", len(tokens), count)
}

func TestAColumnThatAnyInputLacksGetsItsDefault(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		declareTickets(r)
		bare := rig.Need(leat.Use[bareTicket](r.Ctx, r.DB, "tickets"))(r)
		columns := rig.Need(messages.NewSchema(rig.Need(messages.DefinitionOf[bareTicket]("t"))(r).Columns...))(r)
		batch := rig.Need(messages.Encode(columns, messages.Limits{}.OrDefaults(), jsonRows(`{"n":1}`)))(r)
		start := time.Now()
		inputs := []messages.Rows{
			jsonRows(`{"n":1}`), messages.Structs([]leat.Row{{"n": 1}}), messages.Structs(bareTickets(1)),
			messages.Structs([]ticket{{Rank: 5}}), batch, messages.Arrow(batch.Arrow()),
		}
		for _, rows := range inputs {
			rig.Need(r.DB.Append(r.Ctx, "tickets", rows, leat.SkipExisting()))(r)
			rig.Need(r.DB.Commit(r.Ctx, leat.Appending("tickets", rows)))(r)
		}
		rig.Need(bare.Ingest(r.Ctx, rig.Each(bareTickets(rig.BulkRows))))(r)
		r.Reopen()
		allHaveDefaults(r, 2*len(inputs)+rig.BulkRows, start)
	}, rig.SmallCommits)
}

func TestAValueThatIsGivenIsNeverReplacedByTheDefault(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		tickets, _ := declareTickets(r)
		rig.Need(r.DB.Append(r.Ctx, "tickets", jsonRows(`{"n":1,"note":null}`)))(r)
		rig.Need(tickets.Append(r.Ctx, []ticket{{N: 2, Note: new("")}}))(r)
		type given struct {
			Rank int64
			Note *string
		}
		holds(r, "tickets", []given{{5, nil}, {0, new("")}})
		_, err := r.DB.Append(r.Ctx, "tickets", jsonRows(`{"n":3} {"n":4,"status":null}`))
		refusal := r.Refused(err, leat.ErrInvalid, "NOT NULL")
		rig.Same(r, "its place", []any{refusal.Row, refusal.Column}, []any{2, "status"})
	})
}

func TestAnUpsertGivesDefaultsOnlyToNewRows(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		_, seats := declareTickets(r)
		rig.Need(seats.Insert(r.Ctx, []seat{{N: 0, Low: new(int64(3))}}))(r)
		before := rig.Need(rowsOf[seat](r, "seats"))(r)[0]
		time.Sleep(time.Second)
		rig.Need(seats.Upsert(r.Ctx, []seat{{N: 0}, {N: 1}}))(r)
		bare := rig.Need(leat.UseTable[bareTicket](r.Ctx, r.DB, "seats"))(r)
		rig.Need(bare.Ingest(r.Ctx, rig.Each(bareTickets(rig.BulkRows)), leat.As(messages.UpsertRows)))(r)
		after := rig.Need(rowsOf[seat](r, "seats"))(r)
		rig.Same(r, "the row that existed", after[0], before)
		for _, row := range after[1:] {
			if *row.Low != 1 || *row.High != 9 || row.Token.Version() != 7 || !row.Opened.After(before.Opened) {
				r.Fatalf("a new row lacks a default: %+v", row)
			}
		}
		rig.Same(r, "the number of rows", len(after), rig.BulkRows)
	}, rig.SmallCommits)
}

func TestARepeatIsRecognisedThoughItsGeneratedValuesDiffer(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		declareTickets(r)
		bare, one := rig.Need(leat.Use[bareTicket](r.Ctx, r.DB, "tickets"))(r), bareTickets(1)
		writes := []func(leat.WriteOption) (leat.Receipt, error){
			func(o leat.WriteOption) (leat.Receipt, error) { return bare.Append(r.Ctx, one, o) },
			func(o leat.WriteOption) (leat.Receipt, error) { return r.DB.Commit(r.Ctx, bare.Appending(one, o)) },
			func(o leat.WriteOption) (leat.Receipt, error) {
				return bare.Ingest(r.Ctx, rig.Each(bareTickets(rig.BulkRows)), o)
			},
			func(o leat.WriteOption) (leat.Receipt, error) {
				tx := rig.Need(r.DB.Begin(r.Ctx))(r)
				rig.Need(bare.In(tx).Append(r.Ctx, one, o))(r)
				return tx.Commit(r.Ctx)
			},
		}
		for i, write := range writes {
			want := rig.Need(write(leat.Producer("p", uint64(i+1))))(r)
			want.Duplicate = true
			time.Sleep(time.Second)
			rig.Same(r, "the repeat", rig.Need(write(leat.Producer("p", uint64(i+1))))(r), want)
		}
	}, rig.SmallCommits)
}

func TestATransactionHasOneTime(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		tickets, seats := declareTickets(r)
		tx := rig.Need(r.DB.Begin(r.Ctx))(r)
		rig.Need(tickets.In(tx).Append(r.Ctx, []ticket{{}}))(r)
		time.Sleep(time.Second)
		rig.Need(seats.In(tx).Insert(r.Ctx, []seat{{}}))(r)
		own, _, err := seats.In(tx).Get(r.Ctx, 0)
		r.OK(err)
		rig.Need(tx.Commit(r.Ctx))(r)
		holds(r, "seats", []seat{own})
		rig.Same(r, "the ticket's time", rig.Need(rowsOf[ticket](r, "tickets"))(r)[0].Opened, own.Opened)
	})
}

func TestATimersRowsGetTheDefaultsOfWhenItFires(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		declareTickets(r)
		rig.Need(r.DB.Alter(r.Ctx, "tickets", messages.SetDefault{Column: "rank", Default: "1"}))(r)
		rig.Need(r.DB.Alter(r.Ctx, "tickets", messages.SetDefault{Column: "note"}))(r)
		rig.Need(r.DB.Append(r.Ctx, "tickets", jsonRows(`{"n":1}`), leat.At(time.Now().Add(time.Hour/2))))(r)
		rig.Need(leat.Migrate[ticket](r.Ctx, r.DB, "tickets"))(r)
		time.Sleep(time.Hour / 2)
		synctest.Wait()
		allHaveDefaults(r, 1, time.Now())
	})
}

func TestATransformsOutputGetsItsTargetsDefaults(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		declareTickets(r)
		toTicket := func(c leat.Change[rig.Event]) ([]ticket, error) { return []ticket{{N: c.Row.N, Rank: 5}}, nil }
		toSeat := func(c leat.Change[rig.Event], edits *leat.Edits[seat]) error {
			edits.Upsert(seat{N: c.Row.N})
			return nil
		}
		r.OK(leat.DeclareTransform(r.Ctx, r.DB, "opener", "events", "tickets", toTicket))
		r.OK(leat.DeclareTableTransform(r.Ctx, r.DB, "seater", "events", "seats", toSeat))
		start := time.Now()
		r.Write(rig.EventsOf("a", 1, 2))
		allHaveDefaults(r, 2, start)
		holds(r, "seats", []struct{ N, Low int64 }{{1, 1}, {2, 1}})
	})
}

func TestADefaultIsRefusedUnlessItsColumnHoldsItExactly(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		for spelled, text := range map[string]string{
			"INTEGER": "3000000000", "BIGINT": "1.5", "DECIMAL(4,1)": "1.25", "TEXT": "new",
			"DATE":      "'2030-01-01 12:00:00'",
			"TIMESTAMP": "'2030-01-01 00:00:00.0000001'", "DOUBLE": "now()", "BLOB": "uuid()", "BOOLEAN": "'a' || 'b'",
		} {
			column := messages.Column{Name: "c", Type: rig.Need(messages.ParseType(spelled))(r), Default: text}
			_, err := r.DB.Create(r.Ctx, leat.Definition{Name: "t", Columns: []messages.Column{column}})
			rig.Same(r, "the column", r.Refused(err, leat.ErrInvalid, "default").Column, "c")
		}
		long := messages.SetDefault{Column: "note", Default: "'" + strings.Repeat("x", 5000) + "'"}
		r.Refused(rig.ErrorOf(r.DB.Alter(r.Ctx, "events", long)), leat.ErrTooLarge)
		type noted struct {
			rig.Event
			Extra *int64 `leat:"extra,default=1"`
		}
		extra := messages.Column{Name: "extra", Type: messages.Type{Kind: messages.KindBigInt}}
		rig.Need(r.DB.Alter(r.Ctx, "events", messages.AddColumn{Column: extra}))(r)
		r.Refused(rig.ErrorOf(leat.Declare[noted](r.Ctx, r.DB, "events")), leat.ErrInvalid, "no default")
	})
}
