package conformance_test

import (
	"cmp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

type balance struct {
	Account string `leat:"account,primary"`
	Cents   int64
}

// bank is the rig's stream of events, and a table in which "a" and "b" have 100 each.
type bank struct {
	*rig.Rig
	events   *leat.Stream[rig.Event]
	balances *leat.Table[balance]
}

func newBank(r *rig.Rig) bank {
	b := bank{Rig: r, events: rig.Need(leat.Use[rig.Event](r.Ctx, r.DB, "events"))(r)}
	b.balances = rig.Need(leat.DeclareTable[balance](r.Ctx, r.DB, "balances"))(r)
	rig.Need(b.balances.Insert(r.Ctx, []balance{{"a", 100}, {"b", 100}}))(r)
	return b
}

func (b bank) begin() *leat.Tx {
	tx := rig.Need(b.DB.Begin(b.Ctx))(b)
	b.Cleanup(tx.Rollback)
	return tx
}

func (b bank) cents(tx *leat.Tx, account string) int64 {
	b.Helper()
	row, _, err := b.balances.In(tx).Get(b.Ctx, account)
	b.OK(err)
	return row.Cents
}

func (b bank) overtaken(tx *leat.Tx) {
	b.Helper()
	refusal := b.Refused(rig.ErrorOf(tx.Commit(b.Ctx)), leat.ErrConflict, "run it again")
	rig.Same(b, "whether to run it again", refusal.Rerun, true)
}

func TestACommitStoresItsWritesAtOneMoment(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		receipt := rig.Need(r.DB.Commit(r.Ctx,
			b.balances.Updating([]balance{{"a", 70}}),
			b.events.Appending(rig.EventsOf("a", 1, 1), leat.IfSeq(0)),
			b.balances.Deleting([]any{"b"}),
			b.events.Appending(rig.EventsOf("a", 1, 2), leat.SkipExisting(), leat.IfKeySeq("a", 0)),
			b.balances.Inserting([]balance{{"b", 130}}),
		))(r)
		rig.Same(r, "the table's changes", [2]uint64{receipt.First, receipt.Last}, [2]uint64{3, 5})
		r.Reopen()
		holds(r, "balances", []balance{{"a", 70}, {"b", 130}})
		commits := r.Follow(leat.FromStart()).Replay()
		rig.Same(r, "the stream's rows", rig.RowsIn(commits), rig.EventsOf("a", 1, 2))
		rig.Same(r, "the time of the stream's commit", commits[0].Time, receipt.Time)
	})
}

func TestOneRefusedWriteStoresNothingOfACommit(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		good := []leat.Write{b.events.Appending(rig.EventsOf("a", 1, 1)), b.balances.Upserting([]balance{{"a", 1}})}
		for _, bad := range []struct {
			write leat.Write
			code  error
		}{
			{b.balances.Inserting([]balance{{"b", 1}}), leat.ErrConflict},
			{b.balances.Updating([]balance{{"c", 1}}), leat.ErrNotFound},
			{b.balances.Deleting([]any{messages.Key{1, 2}}), leat.ErrInvalid},
			{b.events.Appending(nil, leat.IfSeq(7)), leat.ErrConflict},
			{b.events.Appending(nil, leat.IfKeySeq("z", 7)), leat.ErrConflict},
			{leat.Appending("events", messages.JSON([]byte(`{"account":7}`))), leat.ErrInvalid},
			{leat.Appending("nothing", messages.JSON(nil)), leat.ErrNotFound},
			{nil, leat.ErrInvalid},
		} {
			refusal := r.Refused(rig.ErrorOf(r.DB.Commit(r.Ctx, append(good, bad.write)...)), bad.code)
			rig.Same(r, "whether to run it again", refusal.Rerun, false)
		}
		holds(r, "balances", []balance{{"a", 100}, {"b", 100}})
		rig.Same(r, "the number of the next row", rig.Need(r.DB.Commit(r.Ctx, good...))(r).First, 1)
	})
}

func TestAProducersCounterCoversAWholeCommit(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		open := func(account string) (leat.Receipt, error) {
			return r.DB.Commit(r.Ctx, // The stream comes first among the relations, and would refuse a repeat.
				b.events.Appending(rig.EventsOf(account, 1, 1), leat.IfSeq(0)),
				b.balances.Inserting([]balance{{"c", 5}}, leat.Producer("p", 1)))
		}
		first := rig.Need(open("c"))(r)
		r.Reopen()
		first.Duplicate = true
		rig.Same(r, "the repeat's receipt", rig.Need(open("c"))(r), first)
		r.Refused(rig.ErrorOf(open("d")), leat.ErrConflict)
		rig.Same(r, "the events", r.Scan(), rig.EventsOf("c", 1, 1))
	})
}

func TestATransactionReadsOneMomentAndItsOwnWrites(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 1))
		newBank(r)
		r.Seal()
		r.Reopen() // so that the table's rows are not in memory
		b := bank{r, rig.Need(leat.Use[rig.Event](r.Ctx, r.DB, "events"))(r), nil}
		b.balances = rig.Need(leat.UseTable[balance](r.Ctx, r.DB, "balances"))(r)
		tx := b.begin()
		r.Write(rig.EventsOf("z", 1, 1))
		events, balances := b.events.In(tx), b.balances.In(tx)

		rig.Need(balances.Upsert(r.Ctx, []balance{{"a", 1}, {"c", 3}}))(r)
		rig.Need(balances.Delete(r.Ctx, []any{"b"}))(r)
		r.Refused(rig.ErrorOf(balances.Insert(r.Ctx, []balance{{"d", 4}, {"c", 3}})), leat.ErrConflict)
		skipping := rig.Need(events.Append(r.Ctx, rig.EventsOf("a", 1, 2), leat.SkipExisting()))(r)
		rig.Same(r, "the rows skipped", skipping.Skipped, 1)
		last := rig.Need(events.LastSeq(r.Ctx, "a"))(r)
		rig.Need(events.Append(r.Ctx, rig.EventsOf("a", 3, 1), leat.IfKeySeq("a", last)))(r)

		rig.Same(r, "its balances", [2]int64{b.cents(tx, "a"), b.cents(tx, "b")}, [2]int64{1, 0})
		rig.Same(r, "its events", rig.Need(rig.Gather(events.Scan(r.Ctx, leat.Key("a"))))(r), rig.EventsOf("a", 1, 3))
		rig.Same(r, "its table", rig.Need(rig.Gather(balances.Scan(r.Ctx)))(r), []balance{{"a", 1}, {"c", 3}})
		holds(r, "balances", []balance{{"a", 100}, {"b", 100}})

		rig.Need(tx.Commit(r.Ctx))(r)
		holds(r, "balances", []balance{{"a", 1}, {"c", 3}})
		rig.Same(r, "the events", r.Scan(leat.Key("a")), rig.EventsOf("a", 1, 3))
		r.Refused(rig.ErrorOf(events.Append(r.Ctx, nil)), leat.ErrClosed)
	})
}

func TestATransactionConflictsOnlyWithAChangeToWhatItRead(t *testing.T) {
	type action func(bank, *leat.Tx)
	get := func(account string) action { return func(b bank, tx *leat.Tx) { b.cents(tx, account) } }
	scan := func(name string, options ...leat.ScanOption) action {
		return func(b bank, tx *leat.Tx) {
			rig.Need(leat.Collect[leat.Row](rig.Need(tx.Scan(b.Ctx, name, options...))(b)))(b)
		}
	}
	set := func(account string, cents int64) action {
		return func(b bank, _ *leat.Tx) { rig.Need(b.balances.Upsert(b.Ctx, []balance{{account, cents}}))(b) }
	}
	write := func(account string) action {
		return func(b bank, _ *leat.Tx) { b.Write(rig.EventsOf(account, 1, 1)) }
	}
	sealed := func(account string) action {
		return func(b bank, _ *leat.Tx) {
			b.Write(rig.EventsOf(account, 1, 1))
			b.Seal()
		}
	}
	lastSeq := func(b bank, tx *leat.Tx) { rig.Need(tx.LastSeq(b.Ctx, "events", "a"))(b) }
	skip := func(b bank, tx *leat.Tx) {
		rig.Need(b.events.In(tx).Append(b.Ctx, rig.EventsOf("a", 1, 1), leat.SkipExisting()))(b)
	}
	poor := scan("balances", leat.Where("cents", "<", 50))
	for name, c := range map[string]struct{ read, harmless, harmful action }{
		"a row":                {get("a"), set("b", 1), set("a", 1)},
		"an absent row":        {get("c"), set("d", 1), set("c", 1)},
		"a phantom":            {poor, set("c", 60), set("c", 40)},
		"a row that enters":    {poor, set("a", 60), set("a", 40)},
		"a row that leaves":    {scan("balances", leat.Where("cents", "=", 100)), set("c", 1), set("a", 1)},
		"a key":                {scan("events", leat.Key("a")), write("b"), write("a")},
		"a key that is sealed": {scan("events", leat.Key("a")), sealed("b"), sealed("a")},
		"a key's last number":  {lastSeq, write("b"), write("a")},
		"an identity":          {skip, write("b"), write("a")},
		"a whole stream":       {scan("events"), set("a", 1), write("b")},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Local(t, func(r *rig.Rig) {
				b := newBank(r)
				after := func(other action) *leat.Tx {
					tx := b.begin()
					c.read(b, tx)
					other(b, nil)
					rig.Need(b.balances.In(tx).Upsert(r.Ctx, []balance{{"own", 77}}))(r)
					return tx
				}
				rig.Need(after(c.harmless).Commit(r.Ctx))(r)
				b.overtaken(after(c.harmful))
			})
		})
	}
}

func TestTransactRunsAgainUntilNoUpdateIsLost(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		const clients, each = 6, 5
		var done sync.WaitGroup
		for client := range clients {
			done.Go(func() {
				for n := range each {
					err := r.DB.Transact(r.Ctx, func(tx *leat.Tx) error {
						from, _, err1 := b.balances.In(tx).Get(r.Ctx, "a")
						to, _, err2 := b.balances.In(tx).Get(r.Ctx, "b")
						return cmp.Or(err1, err2, tx.Write(r.Ctx,
							b.balances.Updating([]balance{{"a", from.Cents - 1}, {"b", to.Cents + 1}}),
							b.events.Appending(rig.EventsOf("a", client*each+n, 1))))
					})
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		done.Wait()
		holds(r, "balances", []balance{{"a", 100 - clients*each}, {"b", 100 + clients*each}})
		rig.Same(r, "the events", r.Last(), clients*each)
	})
}

func TestAFunctionsErrorRollsItsTransactionBack(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b, runs := newBank(r), 0
		err := r.DB.Transact(r.Ctx, func(tx *leat.Tx) error {
			runs++
			rig.Need(b.events.In(tx).Append(r.Ctx, rig.EventsOf("a", 1, 1)))(r)
			return rig.ErrorOf(b.balances.In(tx).Insert(r.Ctx, []balance{{"a", 1}}))
		})
		r.Refused(err, leat.ErrConflict, "already has a row")
		rig.Same(r, "the runs, and the events", [2]int{runs, int(r.Last())}, [2]int{1, 0})
	})
}

func TestATransactionHasLimitsOfTimeAndSize(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		b := newBank(r)
		tx := b.begin()
		large := []rig.Event{{Account: "a", Note: new(strings.Repeat("x", 600))}}
		rig.Need(b.events.In(tx).Append(r.Ctx, large))(r)
		r.Refused(rig.ErrorOf(b.events.In(tx).Append(r.Ctx, large)), leat.ErrTooLarge, "1000 bytes")
		half := b.events.Appending(large)
		r.Refused(rig.ErrorOf(r.DB.Commit(r.Ctx, half, half)), leat.ErrTooLarge)
		time.Sleep(9 * time.Second)
		b.cents(tx, "a")
		time.Sleep(2 * time.Second)
		r.Refused(rig.ErrorOf(tx.Commit(r.Ctx)), leat.ErrTooLarge, "10s", "rolled back")
		rig.Same(r, "the events", r.Last(), 0)
	}, leat.WithLimits(leat.Limits{Commit: 1000, TransactionTime: 10 * time.Second}))
}
