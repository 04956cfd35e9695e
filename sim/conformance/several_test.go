package conformance_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// merged takes the steps of a subscription, and spells them.
type merged struct {
	rig.Follower[leat.Row]
	cursor leat.Cursor // the last given
}

func (b bank) follow(name string, options ...leat.ReadOption) *merged {
	steps := b.DB.Subscribe(b.Ctx, name, options...)
	return &merged{Follower: rig.NewFollower(b, func(yield func(leat.Commit[leat.Row], error) bool) {
		for step, err := range steps {
			var decoded leat.Commit[leat.Row]
			if err == nil {
				decoded, err = leat.DecodeCommit[leat.Row](step)
			}
			if !yield(decoded, err) {
				return
			}
		}
	})}
}

func (b bank) followBoth(options ...leat.ReadOption) *merged {
	return b.follow("events", append(options, leat.Also("balances"))...)
}

// spell takes so many steps, leaving out progress. A cursor after changes is a full stop.
func (m *merged) spell(steps int) string {
	var words []string
	for len(words) < steps {
		step := m.Next()
		word := strings.TrimSpace(string(step.Marker) + " " + step.Relation)
		for _, change := range step.Changes {
			word += fmt.Sprintf(":%s %v", change.Op, change.Row["account"])
		}
		if step.Cursor != "" {
			m.cursor = step.Cursor
		}
		if step.Marker == "" && step.Cursor != "" && !step.More {
			word += "."
		}
		if step.Marker != leat.Progress {
			words = append(words, word)
		}
	}
	return strings.Join(words, ", ")
}

// pay writes an event and a balance of an account, in one transaction.
func (b bank) pay(account string, n int) leat.Receipt {
	b.Helper()
	return rig.Need(b.DB.Commit(b.Ctx,
		b.balances.Upserting([]balance{{account, int64(n)}}), b.events.Appending(rig.EventsOf(account, n, 1))))(b)
}

const bothSchemas = "schema events, schema balances, "

func TestSeveralRelationsComeInTheStoresOrderWithEachTransactionWhole(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		first := b.pay("a", 1)
		r.OK(r.DB.Seal(r.Ctx))
		r.Write(rig.EventsOf("c", 1, 1))
		fromNow := b.followBoth()
		rig.Need(b.balances.Delete(r.Ctx, []any{"b"}))(r)

		all := b.followBoth(leat.FromStart())
		rig.Same(r, "the start", all.spell(5),
			bothSchemas+"balances:insert a:insert b., events:insert a, balances:update a.")
		const rest = "events:insert c., balances:delete b., caught_up"
		starts := []leat.ReadOption{leat.After(all.cursor), leat.After(first.Cursor), leat.Since(first.Time.Add(1))}
		for _, start := range starts {
			rig.Same(r, "what follows", b.followBoth(start).spell(5), bothSchemas+rest)
		}
		rig.Same(r, "in another order", b.follow("BALANCES", leat.Also("events"), leat.After(all.cursor)).spell(5),
			"schema balances, schema events, "+rest)
		rig.Same(r, "from now", fromNow.spell(4), bothSchemas+"balances:delete b., caught_up")
		rig.Same(r, "the rest", all.spell(3), rest)

		reconnect(r)
		rig.Need(r.DB.Alter(r.Ctx, "balances", messages.AddColumn{Column: messages.Column{
			Name: "note", Type: messages.Type{Kind: messages.KindText},
		}}))(r)
		b.pay("d", 2)
		rig.Same(r, "live", all.spell(3), "schema balances, events:insert d, balances:insert d.")
		r.Recreate()
		_, err := all.Failure()
		r.Refused(err, leat.ErrDropped, "events")
		r.Refused(b.followBoth(leat.After(all.cursor)).End(), leat.ErrDropped)
	})
}

func TestAKeyOrAFilterAppliesToEachRelation(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		f := b.followBoth(leat.Key("a"))
		rig.Same(r, "the start", f.spell(3), bothSchemas+"caught_up")
		b.pay("b", 1)
		rig.Same(r, "after a commit with no match", f.Next().Marker, leat.Progress)
		rig.Need(r.DB.Commit(r.Ctx,
			b.events.Appending(rig.EventsOf("a", 1, 1)), b.balances.Upserting([]balance{{"b", 2}})))(r)
		rig.Same(r, "a transaction whose last part has no match", f.spell(1), "events:insert a.")
		r.Refused(b.followBoth(leat.Where("n", ">", 0)).End(), leat.ErrInvalid, "balances", `"n"`)
	})
}

func TestSeveralRelationsBeginWhereNoneHasBeenTrimmed(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		b := newBank(r)
		early := b.followBoth()
		early.spell(3)
		b.pay("a", 1)
		b.pay("b", 2)
		rig.Need(r.DB.Alter(r.Ctx, "events", messages.Trim{Before: 2}))(r)
		rig.Same(r, "the beginning", b.followBoth(leat.FromStart()).spell(5),
			bothSchemas+"events:insert b, balances:update b., caught_up")
		r.Refused(b.followBoth(leat.FromSeq(1)).End(), leat.ErrTrimmed, "events")
		r.Refused(b.followBoth(leat.After(early.cursor)).End(), leat.ErrTrimmed, "events")
	})
}

func TestASubscriptionThatMakesNoSenseIsRefused(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		both := b.followBoth()
		both.spell(3)
		third := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "third"))(r)
		r.Refused(b.followBoth(leat.Named("n")).End(), leat.ErrInvalid, "named")
		r.Refused(b.follow("balances", leat.Current(), leat.Named("n")).End(), leat.ErrInvalid, "named")
		r.Refused(b.follow("events", leat.Current()).End(), leat.ErrInvalid, "no current rows")
		r.Refused(b.follow("balances", leat.Current(), leat.FromStart()).End(), leat.ErrInvalid, "one start")
		r.Refused(b.followBoth(leat.Also("Events")).End(), leat.ErrInvalid, "twice")
		r.Refused(b.followBoth(leat.Also("nothing"), leat.FromStart()).End(), leat.ErrNotFound, "nothing")
		r.Refused(b.followBoth(leat.FromSeq(2)).End(), leat.ErrInvalid, "sequence numbers")
		r.Refused(b.followBoth(leat.Also("third"), leat.After(both.cursor)).End(), leat.ErrInvalid, "other relations")
		r.Refused(b.follow("events", leat.After(both.cursor)).End(), leat.ErrInvalid, "another relation")
		r.Refused(b.followBoth(leat.Also(make([]string, 100)...), leat.FromStart()).End(), leat.ErrTooLarge, "64")
		r.Refused(rig.ErrorOf(rig.Gather(third.Scan(r.Ctx, leat.Also("events")))), leat.ErrInvalid, "subscription")
		r.Refused(rig.ErrorOf(rig.Gather(third.Scan(r.Ctx, leat.Current()))), leat.ErrInvalid, "subscription")
	})
}

func TestASubscriptionToSeveralGoesOnInsideATransactionAfterABrokenConnection(t *testing.T) {
	rig.EachClient(t, func(r *rig.Rig) {
		b := newBank(r)
		const transactions = 8
		note := strings.Repeat("x", 1200<<10) // above the window, so that credit runs out after a first part
		f := b.followBoth()
		for n := range transactions {
			rig.Need(r.DB.Commit(r.Ctx, b.balances.Upserting([]balance{{"a", int64(n)}}),
				b.events.Appending([]rig.Event{{Account: "a", N: int64(n), Note: &note}})))(r)
		}
		f.spell(2)
		for n := range int64(transactions) {
			event := f.Next()
			reconnect(r)
			update := f.Next()
			got := []any{event.Changes[0].Row["n"], event.More, update.Changes[0].Row["cents"], update.More}
			rig.Same(r, "a transaction", got, []any{n, true, n, false})
		}
	})
}

func TestASubscriptionStartsWithTheCurrentRows(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		b.pay("a", 1)
		b.pay("c", 2)
		rig.Need(b.balances.Delete(r.Ctx, []any{"b"}))(r)
		rig.Need(r.DB.Alter(r.Ctx, "balances", messages.Trim{Before: 6}))(r)
		one := b.follow("balances", leat.Current())
		filtered := b.follow("balances", leat.Current(), leat.Where("cents", ">", 1))
		both := b.followBoth(leat.Current())
		rig.Same(r, "the rows", one.spell(3), "schema, :insert a:insert c, caught_up")
		rig.Same(r, "those that pass", filtered.spell(3), "schema, :insert c, caught_up")
		rig.Same(r, "beside a stream", both.spell(4), bothSchemas+"balances:insert a:insert c, caught_up")

		reconnect(r)
		b.pay("a", 3)
		rig.Same(r, "from its cursor", b.follow("balances", leat.After(one.cursor)).spell(2), "schema, :update a.")
		rig.Same(r, "the next change", one.spell(1), ":update a.")
		rig.Same(r, "a row that comes to pass", filtered.spell(1), ":insert a.")
		rig.Same(r, "the next transaction", both.spell(2), "events:insert a, balances:update a.")
	})
}

func TestCurrentRowsAreOfOneMomentAndComeAgainAfterABrokenConnection(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		var many []balance
		for i := range 2000 {
			many = append(many, balance{fmt.Sprintf("%04000d", i), 1})
		}
		rig.Need(b.balances.Insert(r.Ctx, many))(r)
		f := rig.NewFollower(r, b.balances.Subscribe(r.Ctx, leat.Current()))
		rows, resets := map[string]int64{}, 0
		fold := func(step leat.Commit[balance]) bool {
			if step.Marker == leat.Reset {
				clear(rows)
				resets++
			}
			for _, change := range step.Changes {
				if _, has := rows[change.Row.Account]; has != (change.Op == leat.Update) {
					r.Fatalf("the row of %.10s comes twice, or is missed", change.Row.Account)
				}
				rows[change.Row.Account] = change.Row.Cents
			}
			return step.Marker == leat.CaughtUp
		}
		fold(f.Next())
		synctest.Wait()
		rig.Need(b.balances.Update(r.Ctx, []balance{{"a", 7}, {many[1999].Account, 7}}))(r)
		reconnect(r)
		f.Until(fold)
		if r.Way == rig.Dialed {
			rig.Same(r, "the resets", resets, 1)
		}
		if resets == 0 {
			rig.Same(r, "the last row, as it was", rows[many[1999].Account], 1)
			fold(f.Next())
		}
		rig.Same(r, "the rows", []int64{int64(len(rows)), rows["a"], rows[many[1999].Account]}, []int64{2002, 7, 7})
	})
}

func TestSeveralRelationsWaitForATransformAndAreToldOfItsStall(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		b := newBank(r)
		broken := new(atomic.Bool)
		latest := func(c leat.Change[rig.Event]) ([]balance, error) {
			if broken.Load() {
				return nil, errors.New("out of order")
			}
			return []balance{{c.Row.Account, c.Row.N}}, nil
		}
		r.OK(leat.DeclareTransform(r.Ctx, r.Local, "copy", "events", "latest", latest))
		r.Write(rig.EventsOf("a", 1, 1))
		f := b.follow("latest", leat.Also("events"), leat.Current())
		rig.Same(r, "the start", f.spell(4), "schema latest, schema events, latest:insert a, caught_up")
		broken.Store(true)
		r.Write(rig.EventsOf("a", 2, 1))
		rig.Same(r, "the stall", f.spell(2), "events:insert a., stalled")
		reconnect(r)
		broken.Store(false)
		rig.Need(r.DB.Alter(r.Ctx, "copy", messages.Resume{}))(r)
		rig.Same(r, "its end", f.spell(2), "latest:update a., resumed")
	})
}
