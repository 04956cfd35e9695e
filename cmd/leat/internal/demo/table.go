package demo

import (
	"cmp"
	"context"
	"errors"

	"github.com/leatdb/leat"
)

const liveQuery = `STREAM SELECT owner, balance FROM accounts WHERE balance > 1000`

type account struct {
	Owner   string `leat:"owner,primary"`
	Balance int64  `leat:"balance"`
}

func (t *tour) keepTable(ctx context.Context) (err error) {
	t.say("\n6. Declare the table accounts, write to ann twice, and get her row by its primary key.")
	if t.accounts, err = leat.DeclareTable[account](ctx, t.db, "accounts"); err != nil {
		return err
	}
	want := account{"ann", 1001}
	if _, err := t.accounts.Upsert(ctx, []account{{"ann", 500}, {"bob", 20}, want}); err != nil {
		return err
	}
	got, _, err := t.accounts.Get(ctx, want.Owner)
	if err != nil || got != want {
		return cmp.Or(err, wrong("Get found %v in place of %v", got, want))
	}
	t.say("   %s has %d", got.Owner, got.Balance)
	return nil
}

func (t *tour) watchQuery(ctx context.Context) error {
	t.say("\n7. Follow a query, while ann's balance goes to 999, 1002 and 1500.\n   %s\n", liveQuery)
	balances := []int64{999, 1002, 1500}
	want := []leat.Change[account]{
		{Op: leat.Insert, Row: account{"ann", 1001}},
		{Op: leat.Delete, Row: account{"ann", 1001}},
		{Op: leat.Insert, Row: account{"ann", 1002}},
		{Op: leat.Update, Row: account{"ann", 1500}},
	}
	for step, err := range leat.Watch[account](ctx, t.db, liveQuery) {
		if errors.Is(err, leat.ErrUnsupported) {
			t.say(noSQL)
			return nil
		}
		if err != nil {
			return err
		}
		for i := 0; step.Marker == leat.CaughtUp && i < len(balances); i++ {
			if _, err := t.accounts.Update(ctx, []account{{"ann", balances[i]}}); err != nil {
				return err
			}
		}
		for _, got := range step.Changes {
			if got.Op != want[0].Op || got.Row != want[0].Row {
				return wrong("the live query gave %v in place of %v", got, want[0])
			}
			t.say("   %s  %s  %d", got.Op, got.Row.Owner, got.Row.Balance)
			want = want[1:]
			if len(want) == 0 {
				return nil
			}
		}
	}
	return cmp.Or(ctx.Err(), wrong("the live query ended before %v", want[0]))
}
